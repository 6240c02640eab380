"""The models that the release wrote open, and give what they gave."""

import importlib
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from released_models import named_types, output, trust_flag
from released_programs import differences, plain, printed_table, run

import skgraph as sg

STORED = Path(__file__).parents[1] / "stored"
RELEASE = STORED / "release-0.1.0"
MODELS = json.loads((RELEASE / "models.json").read_text())
SAVED, FITTED = MODELS["saved"], MODELS["fitted"]
FOREIGN = [name for name in SAVED if SAVED[name]["trusted"]]


@pytest.fixture
def in_a_copy(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASE, tmp_path / "copy"))


def exported(path):
    """Return the type that was stored under `path`, as a user would import it."""
    parts = path.split(".")
    return getattr(importlib.import_module(parts[0]), parts[-1])


def changes(name, trusted):
    model = sg.load(RELEASE / f"{name}.skops", trusted=trusted)
    return list(differences(SAVED[name]["output"], plain(output(name, model)), 1e-5))


@pytest.mark.slow
@pytest.mark.parametrize("name", SAVED)
def test_a_model_opens_with_the_paths_that_the_release_asked_to_trust(name):
    assert changes(name, SAVED[name]["trusted"]) == []


@pytest.mark.parametrize("name", FOREIGN)
def test_a_model_opens_with_its_types_trusted(name):
    assert changes(name, [exported(path) for path in SAVED[name]["trusted"]]) == []


@pytest.mark.parametrize("name", FOREIGN)
def test_a_model_is_refused_while_one_of_its_types_is_not_trusted(name):
    first, *rest = SAVED[name]["trusted"]
    with pytest.raises(ValueError, match=rf"\.{exported(first).__name__}\b.*trusted"):
        sg.load(RELEASE / f"{name}.skops", trusted=rest)


@pytest.mark.usefixtures("in_a_copy")
@pytest.mark.parametrize("name", FITTED)
def test_predict_gives_the_risks_it_gave(name):
    trust = trust_flag(FITTED[name]["trusted"])
    new = printed_table(f"predict {name}.skops new-patients.csv {trust}")
    old = pd.read_csv(f"{name}.csv")
    assert new["patient_id"].tolist() == old["patient_id"].tolist()
    assert new["risk"].tolist() == pytest.approx(old["risk"].tolist(), abs=1e-5)
    assert new["note"].isna().tolist() == old["note"].isna().tolist()


@pytest.mark.usefixtures("in_a_copy")
def test_embed_gives_the_vectors_it_gave():
    run("embed events.csv --patients patients.csv --model embedding.npz --out today.csv")
    pd.testing.assert_frame_equal(pd.read_csv("today.csv"), pd.read_csv("vectors.csv"), atol=1e-4)


def test_the_stored_models_name_every_estimator_of_the_release():
    modules = json.loads((RELEASE / "interface.json").read_text())["modules"]
    estimators = {
        (module, name)
        for module, names in modules.items()
        for name in names
        if names[name]["kind"] == "estimator"
    }
    paths = [name.split(".") for file in STORED.rglob("*.skops") for name in named_types(file)]
    assert len(estimators) == 20
    assert estimators - {(path[0], path[-1]) for path in paths} == set()
