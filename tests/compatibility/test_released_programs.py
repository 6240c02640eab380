"""Programs written for the release give the results that they gave with it."""

import json
from functools import partialmethod
from pathlib import Path

import pytest
from released_programs import PROGRAMS, differences, plain

import skgraph as sg

RELEASE = Path(__file__).parents[1] / "stored" / "release-0.1.0"
OLD = json.loads((RELEASE / "programs.json").read_text())
# Training in single precision, or until a solver's tolerance is met, varies with the CPU.
TOLERANCE = 1e-3
# A new SNF graph has another kernel. The stored models hold a saved one to the release's.
del OLD["snf_graphsage"]


@pytest.mark.slow
@pytest.mark.parametrize("name", OLD)
def test_a_program_gives_what_it_gave(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # A deliberate change: answer() now scores on true records. This asks for the release's figures.
    answer = partialmethod(sg.StudyResult.answer, test_rows="protected")
    monkeypatch.setattr(sg.StudyResult, "answer", answer)
    assert list(differences(OLD[name], plain(PROGRAMS[name]()), TOLERANCE)) == []
