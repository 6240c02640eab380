"""A stored file that was cut short is refused, wherever the cut falls."""

import json
import shutil
from pathlib import Path

import pytest
from quick_study import study

import skgraph as sg

STORED = Path(__file__).parents[1] / "stored"
RELEASE = STORED / "release-0.2.0"


def cuts(path, step):
    """Cut a file to nothing, at every `step` bytes, near its end, and around each line's end."""
    whole = path.read_bytes()
    sizes = {*range(0, len(whole), step), 1, *range(len(whole) - 8, len(whole))}
    if path.suffix == ".csv":
        ends = [i for i, byte in enumerate(whole[:-1]) if byte == ord("\n")]
        sizes |= {*ends, *(end + 1 for end in ends)}
    for size in sorted(sizes):
        path.write_bytes(whole[:size])
        yield size
    path.write_bytes(whole)


@pytest.mark.parametrize("stored", ["ledger-1.sqlite", "release-0.2.0/ledger.sqlite"])
def test_a_ledger_is_neither_read_nor_started_again(stored, tmp_path):
    path = Path(shutil.copy(STORED / stored, tmp_path))
    ledger = sg.Ledger(path)
    for size in cuts(path, 64):
        for act in (ledger.totals, lambda: ledger.set_budget("generated", 20)):
            with pytest.raises(ValueError, match="damaged"):
                act()
        assert path.stat().st_size == size
    assert len(ledger.entries())


def test_a_ledger_whose_last_page_was_blanked(tmp_path):
    whole = (RELEASE / "ledger.sqlite").read_bytes()
    (tmp_path / "ledger.sqlite").write_bytes(whole[:-1024] + bytes(1024))
    with pytest.raises(ValueError, match="damaged"):
        sg.Ledger(tmp_path / "ledger.sqlite").totals()


@pytest.mark.parametrize("name", ["fit.skops", "embed.skops", "../embedding-1/model.npz"])
def test_a_model(name, tmp_path):
    path = Path(shutil.copy(RELEASE / name, tmp_path))
    for _ in cuts(path, 199):
        with pytest.raises(ValueError, match="damaged"):
            sg.load(path)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["results.csv", "study.json"])
def test_a_study(name, cohort, tmp_path, blank_pictures):
    study(*cohort, cv=3).write(tmp_path)
    for _ in cuts(tmp_path / name, 53):
        with pytest.raises(ValueError, match="damaged"):
            sg.StudyResult.read(tmp_path)
    # As Git leaves it on Windows.
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes().replace(b"\n", b"\r\n"))
    assert len(sg.StudyResult.read(tmp_path).results) == 3


@pytest.mark.parametrize("stored", ["study-1-tables", "study-1-true", "release-0.2.0/study"])
def test_a_study_that_was_stored_without_hashes(stored, tmp_path):
    folder = shutil.copytree(STORED / stored, tmp_path / "study")
    assert "files" not in json.loads((folder / "study.json").read_text())
    for _ in cuts(folder / "results.csv", 997):
        with pytest.raises(ValueError, match="damaged"):
            sg.StudyResult.read(folder)
