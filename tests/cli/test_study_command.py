import json

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main

pytestmark = pytest.mark.usefixtures("blank_pictures")
FILE = "registry.csv --time days --event dead --horizon 1096"


@pytest.fixture
def run(tmp_path, monkeypatch, capsys, cohort):
    monkeypatch.chdir(tmp_path)
    X, y = cohort
    table = X.assign(days=y["time"], dead=y["event"], hospital=np.arange(300) % 9)
    table.to_csv("registry.csv", index_label="patient_id")

    def run(arguments, *more):
        quick = "study --jobs 1 --folds 2 --models logistic --out out"
        status = main([*quick.split(), *arguments.split(), *more])
        out, err = capsys.readouterr()
        return status, " ".join(out.split()), err

    return run


@pytest.mark.slow
def test_the_papers_grid_on_the_default_cohort(run):
    status, out, err = run("--preset paper")
    results = pd.read_csv("out/results.csv")
    assert (status, len(results)) == (0, 16)
    assert f"logistic {results['auc'][:2].mean():.3f}" in out
    assert "simulation" in out
    assert "laplace: Protected columns: 'age', 'estrec', 'pnodes', 'progrec', 'tsize'." in out
    assert "16/16" in err


@pytest.mark.slow
def test_a_file_gives_what_the_function_gives(run, cohort):
    features = ",".join(cohort[0])
    assert run(f"{FILE} --features {features} --privacy k-anonymity:k=3,9 --seed 4")[0] == 0
    privacy = {"k-anonymity": {"k": [3, 9]}}
    expected = sg.privacy_study(
        *cohort, horizon=1096, models=["logistic"], privacy=privacy, cv=2, random_state=4
    )
    assert pd.read_csv("out/results.csv")["auc"].tolist() == pytest.approx(expected.results["auc"])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--noise-columns AGE,stage", "laplace: Protected columns: 'age', 'stage'."),
        (
            "--noise-columns all",
            "'hospital'. Not protected: the outcome, the row index and order. E",
        ),
        ("--noise fit", "added to training rows only"),
        (
            "--groups hospital",
            "at baseline: 'age', 'marker', 'noise', 'sex', 'stage', 'diagnosis'.",
        ),
        ("--groups hospital --features age", "at baseline: 'age'."),
        ("--repeats 2", "mean of 4 folds"),
    ],
)
def test_flags(flags, said, run):
    status, out, _ = run(f"{FILE} --privacy laplace:epsilon=1 {flags}")
    assert status == 0
    assert said in out


@pytest.mark.slow
@pytest.mark.parametrize("name", ["patient_id", "study_id"])
def test_a_repeated_patient_needs_groups(name, run):
    table = pd.read_csv("registry.csv").rename(columns={"patient_id": name})
    visits = pd.concat([table, table.assign(age=table["age"] + 1)], ignore_index=True)
    visits.to_csv("registry.csv", index_label="visit_id")
    status, _, err = run(FILE)
    assert status == 2
    assert "--groups" in err
    status, out, _ = run(f"{FILE} --privacy none --groups {name}")
    assert status == 0
    assert "at baseline: 'age', 'marker', 'noise', 'sex', 'stage', 'diagnosis', 'hospital'." in out


def test_a_closed_pipe_does_not_lose_the_results(run, monkeypatch):
    def closed(*text):
        raise BrokenPipeError

    monkeypatch.setattr("skgraph.cli._study.print", closed, raising=False)
    run("--privacy none")
    assert len(pd.read_csv("out/results.csv")) == 2


@pytest.mark.slow
def test_a_gdc_file_needs_no_flags(run, tables):
    status, out, _ = run("--privacy none", str(tables / "gdc-brca-2025.tsv"))
    assert status == 0
    assert "'year_of_diagnosis', 'ajcc_staging_system_edition' are left out" in out
    with open("out/study.json") as file:
        assert any("Left out 21 of 1098" in note for note in json.load(file)["notes"])
    _, out, _ = run("--privacy none --keep-censoring-predictors", str(tables / "gdc-brca-2025.tsv"))
    assert "flatter the scores: 'year_of_diagnosis'" in out


@pytest.mark.slow
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("absent.csv", "absent.csv: No such file"),
        (".", "Is a directory"),
        ("registry.csv --time days", "needs --event and --horizon. Its columns are 'patient_id'"),
        ("--time days", "--time describes a file, but none was given"),
        (f"{FILE} --time day", "Did you mean 'days'"),
        (f"{FILE} --event stage", "--event-values"),
        (f"{FILE} --horizon -1", "horizon must be"),
        (f"{FILE} --horizon nan", "horizon must be"),
        (f"{FILE} --horizon 99999", "earlier horizon"),
        (f"{FILE} --models forest", "no model named 'forest'"),
        (f"{FILE} --noise-columns weight", "no column 'weight'"),
        (f"{FILE} --privacy laplace:epsilon=0", "epsilon must be"),
        (f"{FILE} --privacy none --noise fit", "need --privacy laplace"),
        (f"{FILE} --jobs 0", "--jobs must be"),
        (f"{FILE} --groups hospital --features hospital", "no feature is left"),
        (f"{FILE} --folds 1", "--folds must be"),
        (f"{FILE} --out registry.csv", "registry.csv"),
    ],
)
def test_bad_input_gets_a_message_and_no_results(arguments, message, run, tmp_path):
    status, out, err = run(arguments)
    assert (status, out) == (2, "")
    assert message in err.splitlines()[-1]
    assert not list(tmp_path.glob("out/*"))


def test_a_mistyped_view_is_said_to_be_no_file_either(capsys):
    assert main(["study", "--view", "expresion.csv"]) == 2
    error = capsys.readouterr().err
    assert "There is no file expresion.csv" in error
    assert "has no column" in error
