"""What earlier releases stored still opens. Never write these files again."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from models_to_save import output
from numpy.testing import assert_allclose

import skgraph as sg
from skgraph.cli import main

STORED = Path(__file__).parents[1] / "stored"
OUTPUTS = json.loads((STORED / "model-1" / "outputs.json").read_text())


@pytest.mark.slow
@pytest.mark.parametrize("name", OUTPUTS)
def test_a_model_gives_what_it_gave(name):
    model = sg.load(STORED / "model-1" / f"{name}.skops")
    assert_allclose(output(name, model)[:12], OUTPUTS[name], atol=1e-5)


def test_the_command_gives_the_risks_it_gave(capsys):
    folder = STORED / "model-1"
    assert main(["predict", str(folder / "fit.skops"), str(folder / "patients.csv")]) == 0
    assert capsys.readouterr().out == (folder / "risks.csv").read_text()


@pytest.mark.slow
def test_a_study_without_tables(tmp_path):
    study = sg.StudyResult.read(STORED / "study-1")
    assert study.results.shape == (24, 13)
    summary, answer = study.summary("auc_protected"), study.answer(test_rows="protected")
    assert summary.index.tolist() == ["logistic", "=forest"]
    assert answer["auc"].tolist() == summary.max().tolist()
    assert answer["auc_low"].isna().all()
    study.write(tmp_path)
    written, stored = (pd.read_csv(path / "results.csv") for path in (tmp_path, STORED / "study-1"))
    scores = ["auc", "brier", "concordance", "precision", "recall"]
    stored = stored.rename(columns={score: f"{score}_protected" for score in scores})
    pd.testing.assert_frame_equal(written, stored, rtol=1e-14, atol=1e-15, check_like=True)
    assert "Run the study again" in (tmp_path / "report.html").read_text()
    with pytest.raises(ValueError, match="stored without its calibration"):
        sg.plot_calibration(study)


@pytest.mark.slow
def test_a_study_from_before_leakage_was_measured(tmp_path, blank_pictures):
    shutil.copy(STORED / "study-1/study.json", tmp_path)
    results = pd.read_csv(STORED / "study-1/results.csv").drop(columns="membership_auc")
    results.to_csv(tmp_path / "results.csv", index=False)
    assert 'id="leakage"' not in sg.StudyResult.read(tmp_path).to_html()


@pytest.mark.slow
def test_a_study_with_tables():
    study = sg.StudyResult.read(STORED / "study-1-tables")
    assert study.answer(test_rows="protected").loc["k=9", ["auc_low", "auc_high"]].notna().all()
    assert 'id="calibration"' in study.to_html()


def test_a_damaged_or_newer_study(tmp_path):
    shutil.copytree(STORED / "study-1", tmp_path, dirs_exist_ok=True)
    results, record = tmp_path / "results.csv", tmp_path / "study.json"
    results.write_text(results.read_text()[:-250])
    with pytest.raises(ValueError, match="damaged"):
        sg.StudyResult.read(tmp_path)
    record.write_text('{"format_version": 99}')
    with pytest.raises(ValueError, match="has format 99"):
        sg.StudyResult.read(tmp_path)


def test_a_release_keeps_every_key_of_its_record(tmp_path):
    def keys(record):
        inner = {
            (key, *path)
            for key in record
            if isinstance(record[key], dict)
            for path in keys(record[key])
        }
        return inner | {(key,) for key in record}

    folder = shutil.copytree(STORED / "release-1", tmp_path / "old")
    sg.release(folder / "raw.csv", folder / "release.toml", tmp_path / "new", new_ledger=True)
    old, new = (
        json.loads((at / "record.json").read_text()) for at in (folder, tmp_path / "new/public")
    )
    # The record lists the method's own parameters, and this served only cuts guided by the outcome.
    assert keys(old) - keys(new) == {("method", "parameters", "score_cuts")}
    assert (old["audit"], old["guarantee"]["k"]) == (new["audit"], new["guarantee"]["k"])


def test_a_guided_anonymizer_whose_terms_rest_on_k_patients():
    model = sg.load(STORED / "model-1" / "guided-terms.skops")
    new = pd.DataFrame({"age": [20, 60, 99], "marker": [3, 0, -3], "stage": ["rare", "II", "IV"]})
    assert_allclose(model._score(new), [0.255072138, -0.285532705, 0.608478391])
    assert_allclose(model.transform(new)["age"], [55.6, 67.125, 69.0], atol=1e-4)
    assert len(model.guarantee_.exposes) == 2


def test_a_model_of_histories_keeps_its_risks_and_its_reading(few_draws):
    folder = STORED / "model-2-histories"
    model, events, labels = (
        sg.load(folder / "fit.skops"),
        folder / "events.csv",
        folder / "labels.csv",
    )
    with sg.collect_notes() as notes:
        risks = sg.predict(model, events, labels=labels)["risk"]
        about = sg.validate(model, events, labels=labels, subgroups=[]).about
    assert_allclose(risks, pd.read_csv(folder / "risks.csv")["risk"], atol=1e-6)
    assert "`dayfirst`" in notes[0].fact
    assert (about["events"], about["is_training"]) == ({180: 8}, True)
