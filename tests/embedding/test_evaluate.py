"""evaluate: who is scored, with what, and what it writes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pyarrow import parquet
from sklearn.metrics import roc_auc_score
from stays import SMALL, START, stays, write_shards

import skgraph as sg
from skgraph.cli import main
from skgraph.embedding.evaluation import _contenders, _scores
from skgraph.embedding.evaluation._target import Target
from skgraph.study.plan import plan_folds


@pytest.fixture(autouse=True)
def few_penalties(monkeypatch):
    monkeypatch.setattr(_contenders, "_PENALTIES", np.array([0.1, 10]))


def evaluate(*given, **options):
    with sg.collect_notes():
        return sg.evaluate(*given, **{"embedder": SMALL, "epochs": 1, "folds": 2} | options)


def test_copies_of_a_patient_do_not_narrow_an_interval():
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=200)
    risk = y + rng.normal(size=200)
    once, often = (
        _scores.aurocs(
            {(1, "a"): risk[None, rows]}, Target.of(y[rows], None, rows), 0 * rows, 0
        ).iloc[0]
        for rows in (np.arange(200), np.arange(2000) % 200)
    )
    assert_allclose(once[2:].astype(float), often[2:].astype(float))
    # Hanley and McNeil's standard error for this AUROC and size is 0.034.
    assert (once["upper"] - once["lower"]) / 3.92 == pytest.approx(0.034, abs=0.005)


@pytest.mark.slow
def test_an_outcome_that_only_names_a_patient_cannot_be_predicted():
    histories = stays(80, hours=6)
    labels = pd.DataFrame({"patient_id": range(80), "lot": np.arange(80) % 2})
    labels = pd.concat(labels.assign(index_time=START + pd.Timedelta(hours=h)) for h in (5, 6, 7))
    result = evaluate(histories, labels, outcome="LOT")
    assert (result.predictions.groupby("patient_id")["fold"].nunique() == 1).all()
    assert (result.scores["auroc"] < 0.68).all()
    often = pd.concat([result.predictions] * 2).assign(patient_id=range(480))
    assert "not clearly different from boosting" in replace(result, predictions=often).verdicts()[2]


@pytest.mark.slow
def test_the_command_scores_the_held_out_split_and_writes_meds_predictions(tmp_path, capsys):
    histories = stays(120, hours=6)
    dataset = write_shards(histories, tmp_path / "meds", ["train", "train", "tuning", "held_out"])
    task = histories.patients[["patient_id", "index_time"]].set_axis(
        ["subject_id", "prediction_time"], axis=1
    )
    task = task.assign(boolean_value=histories.patients["died"] == 1)
    task.to_parquet(path := tmp_path / "task.parquet")
    command = [
        "evaluate",
        str(dataset),
        "--format=meds",
        f"--labels={path}",
        f"--out={tmp_path / 'out'}",
    ]
    assert main([*command, "--embedder", SMALL, "--epochs=1", "--n-labels=20"]) == 0
    assert "Too few patients" in capsys.readouterr().out
    written = parquet.read_table(tmp_path / "out" / "predictions-gki.parquet")
    assert dict(zip(written.schema.names, map(str, written.schema.types), strict=True)) == {
        "subject_id": "int64",
        "prediction_time": "timestamp[us]",
        "boolean_value": "bool",
        "predicted_boolean_value": "bool",
        "predicted_boolean_probability": "float",
    }
    assert written["subject_id"].to_pylist() == list(range(3, 120, 4))
    scores = pd.read_csv(tmp_path / "out" / "scores.csv", index_col="model")
    risks = written["predicted_boolean_probability"]
    assert scores.loc["gki", "auroc"] == pytest.approx(
        roc_auc_score(written["boolean_value"], risks)
    )
    assert scores["auroc"].min() > 0.7
    assert pd.read_csv(tmp_path / "out" / "curve.csv")["labels"].unique().tolist() == [20, 60]
    assert "so these figures say little" in (tmp_path / "out" / "report.html").read_text()

    # The scored patients' outcomes play no part in their risks.
    task.loc[task["subject_id"] % 4 > 1, "boolean_value"] ^= True
    flipped = evaluate(
        dataset,
        task.rename(columns={"boolean_value": "<b>"}),
        outcome="<b>",
        format="meds",
        folds=None,
        out=tmp_path / "out",
    )
    assert_allclose(flipped.predictions["gki"], risks, atol=1e-6)
    assert "<b>" not in (tmp_path / "out" / "report.html").read_text()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table.drop(columns="index_time"), "needs an index_time"),
        (lambda table: table.assign(died=range(20)), "must be 1 or 0"),
        (lambda table: table.assign(died="no"), "No row has the outcome"),
        (lambda table: table.assign(died=table.index < 3), "3 patients have the outcome"),
        (lambda table: table.rename(columns={"died": "dead"}), "no column 'died'"),
        (lambda table: table.assign(split="Tuning "), "none is held_out"),
    ],
)
def test_what_cannot_be_scored_is_refused_before_training(change, message):
    histories = stays(20, hours=2)
    with pytest.raises(ValueError, match=message):
        evaluate(
            sg.Histories(change(histories.patients), histories.events), outcome="died", folds=None
        )


@pytest.mark.slow
def test_folds_that_are_asked_for_win_over_a_split():
    histories = stays(24, hours=2)
    split = np.array(["train", "Test", "validation", "held_out"])[np.arange(24) % 4]
    histories.patients["died"] = np.arange(24) // 4 % 2
    marked = sg.Histories(histories.patients.assign(split=split), histories.events)
    plain, asked = (evaluate(own, outcome="died", epochs=0) for own in (histories, marked))
    # Nor does the split keep anyone from the embedder's training.
    pd.testing.assert_frame_equal(asked.predictions, plain.predictions)
    default = evaluate(marked, outcome="died", epochs=0, folds=None)
    assert default.predictions["patient_id"].tolist() == list(range(1, 24, 2))
    assert default.curve["labels"].unique().tolist() == [6]


def test_another_folder_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(ValueError, match="not an earlier evaluation"):
        evaluate(stays(20), outcome="died", out=tmp_path)


@pytest.mark.slow
def test_study_follows_a_split_as_evaluate_does(tmp_path, monkeypatch):
    histories = stays(64, hours=2)
    dataset = write_shards(histories, tmp_path / "meds", ["train", "train", "tuning", "held_out"])
    died = np.arange(64) // 4 % 2
    labels = histories.patients[["patient_id", "index_time"]].assign(days=20 - 15 * died, died=died)
    labels.to_csv(path := tmp_path / "labels.csv", index=False)
    scored = []

    def noted(cohort, *given):
        folds = plan_folds(cohort, *given)
        scored.append((len(cohort.X), [cohort.X.index[test].tolist() for _, test in folds]))
        raise KeyboardInterrupt

    monkeypatch.setattr("skgraph.study._study.plan_folds", noted)
    command = f"study {dataset} --format meds --labels {path} --time days --event died --horizon 10"
    for flags in ("", "--folds 3"):
        main(f"{command} --out {tmp_path / 'study'} {flags}".split())
    result = evaluate(dataset, path, format="meds", outcome="died", folds=None, epochs=0)
    assert scored[0] == (48, [result.predictions["patient_id"].tolist()])
    n_rows, folds = scored[1]
    assert (n_rows, len(folds), sorted(np.concatenate(folds))) == (64, 3, list(range(64)))
