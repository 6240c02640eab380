import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main

pytestmark = pytest.mark.usefixtures("blank_pictures")
FILE = "registry.csv --time days --event dead --horizon 1096"
FUSED = "snf+graphsage-survival"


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
def test_the_papers_grid_on_the_default_cohort(run, no_answers):
    status, out, err = run("--preset paper --verbose")
    results = pd.read_csv("out/results.csv")
    assert (status, len(results)) == (0, 16)
    assert f"logistic {results['auc'][:2].mean():.3f}" in out
    assert "simulation" in out
    assert "laplace: Protected columns: 'age', 'estrec', 'pnodes', 'progrec', 'tsize'." in out
    assert "23/23" in err  # The fits, and the draws of each release.


@pytest.fixture
def plan(run, monkeypatch):
    """Return what the command would fit, without trying or fitting any of it."""
    plans = []

    def stop(plan, *given):
        plans.append(plan)
        raise KeyboardInterrupt

    monkeypatch.setattr("skgraph.study._study.execute", stop)
    monkeypatch.setattr("skgraph.study.plan._plan.try_settings", lambda *given: {})

    def plan(flags):
        assert main(f"study {FILE} {flags}".split()) == 130
        return plans.pop()

    return plan


def levels(plan):
    return [(setting.privacy, setting.level) for setting in plan.settings[1:]]


def noise(plan, parameter):
    noised = [setting.privatizer for setting in plan.settings if setting.privacy == "laplace"]
    return getattr(noised[0], parameter)


def test_the_paper_preset_has_the_papers_models_unless_others_are_named(plan):
    def settings(flags):
        found = plan(f"--preset paper --privacy none {flags}").pipelines["snf+graphsage"]
        return found[0].n_iter, found[0].weighted, found[-1].estimator.n_members

    assert settings("") == (0, False, 1)
    assert settings("--models snf+graphsage") == (5, True, 5)


@pytest.mark.slow
@pytest.mark.parametrize(("preset", "chosen"), [("decision", ""), ("paper", "--preset paper")])
def test_a_flag_changes_just_what_it_names(preset, chosen, plan):
    def described(flags):
        found = plan(f"{chosen} {flags}")
        return {
            "preset": found.preset.name,
            "models": [name for name in found.pipelines if name not in found.added],
            "levels": levels(found),
            "columns": noise(found, "columns"),
            "noise": noise(found, "noise"),
            "folds": len(found.folds),
        }

    usual = described("")
    numeric = ["age", "marker", "noise", "hospital"]
    assert (usual["preset"], usual["columns"]) == (preset, numeric if chosen else None)
    fused = [] if preset == "paper" else [FUSED]
    changes = {
        "--privacy laplace:epsilon=3": {"levels": [("laplace", 3)]},
        "--models cox": {"models": ["cox"]},
        "--noise-columns AGE,stage": {"columns": ["age", "stage"]},
        "--noise-columns all": {"columns": None},
        "--view age --view stage": {"models": usual["models"] + fused},
        "--repeats 2": {"folds": 10},
    }
    if preset == "paper":
        changes["--noise fit"] = {"noise": "fit"}
    for flags, change in changes.items():
        assert described(flags) == usual | change, flags


def test_views_reach_each_graph_that_has_none(plan):
    own = "snf:views=[[age],[sex]]+graphsage"
    found = plan(f"--view AGE,marker --view stage --models {FUSED},{own}").pipelines
    assert found[FUSED][0].views == [["age", "marker"], ["stage"]]
    assert found[own][0].views == [["age"], ["sex"]]


def test_the_groups_are_no_feature(plan):
    assert "hospital" not in plan("--groups hospital").cohort.X
    assert list(plan("--groups hospital --features age").cohort.X) == ["age"]


@pytest.mark.slow
@pytest.mark.parametrize("methods", [("synthetic:epsilon=2", "private-hinsage:epsilon=1"), ()])
def test_the_answer_fits_one_screen(methods, run, capsys):
    asked = [f"--privacy={method}" for method in methods or ["none"]]
    quick = "--models logistic --folds 2 --jobs 1 --max-loss 60% --out out"
    assert main([*f"study {FILE} {quick}".split(), *asked]) == 0
    # The notes and the progress bar came before the fits.
    out = capsys.readouterr().out
    lines = out.splitlines()
    assert len(lines) <= 24
    assert max(map(len, lines)) <= 100
    said = " ".join(out.split())
    assert "Caution: Every other column is taken to be known at baseline." in said
    assert f"The report is {Path('out/report.html')}" in said
    assert ("For publishing a model: A private model" in said) == bool(methods)
    assert ("Its rows would mislead a researcher in 3 of 3 simulations" in said) == bool(methods)
    assert ("the best model is logistic" in said) != bool(methods)


@pytest.mark.slow
def test_nothing_grave_is_left_to_the_report(run):
    table = pd.read_csv("registry.csv")
    table = table.assign(
        days=table["days"].mask(table.index < 40),
        cause=table["dead"].map({True: "relapse", False: "none"}),
        later=table["dead"].map({True: "yes", False: "no"}),
    )
    table.to_csv("registry.csv", index=False)
    flags = f"{FILE} --features age,cause,later --keep later --privacy none"
    status, out, err = run(flags, "--models", "logistic,logistic:C=-1")
    assert status == 1
    assert "Caution: 40 patients, over a tenth, were left out" in out
    assert "Caution: These columns nearly give away who had the event: 'later'" in out
    assert "Caution: 2 of 4 fits failed" in out
    said = " ".join(out.split())
    assert "Left out for giving away the outcome: cause. To keep one, name it in --keep." in said
    assert "Note: Left out 40" in err


def test_codes_that_are_used_as_numbers_are_a_caution(run):
    table = pd.read_csv("registry.csv")
    table.assign(site=table.index % 4 + 1).to_csv("registry.csv", index=False)
    _, out, _ = run(f"{FILE} --features age,site --privacy none")
    assert "Caution: These columns are used as numbers, but look like codes: 'site'" in out


def test_notes_come_before_the_fits(run, monkeypatch, capsys):
    fit = sg.HorizonRisk.fit
    before = []

    def warning_fit(self, X, y):
        before.append(capsys.readouterr().err)
        warnings.warn("It did not converge.", stacklevel=1)
        return fit(self, X, y)

    monkeypatch.setattr(sg.HorizonRisk, "fit", warning_fit)
    assert run(f"{FILE} --privacy none --quiet --na-values=zz")[2] == "Note: It did not converge.\n"
    assert "Check the spelling in --na-values" in before[0]
    assert "look like codes: 'hospital'" in before[0]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["patient_id", "study_id"])
def test_a_repeated_patient_needs_groups(name, run):
    table = pd.read_csv("registry.csv").rename(columns={"patient_id": name})
    visits = pd.concat([table, table.assign(age=table["age"] + 1)], ignore_index=True)
    visits.to_csv("registry.csv", index_label="visit_id")
    status, _, err = run(FILE)
    assert status == 2
    assert "--groups" in err
    status, out, _ = run(f"{FILE} --privacy none --groups {name} --verbose")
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
        (f"{FILE} --privacy none --noise fit --preset paper", "need --privacy laplace"),
        (f"{FILE} --privacy synthetic --noise-columns age", "need --privacy laplace"),
        (f"{FILE} --privacy laplace:columns=[age] --noise-columns age", "both set columns"),
        (f"{FILE} --noise fit", "set --preset to paper"),
        (
            f"{FILE} --view age",
            "--view is for the SNF graph. Add snf+graphsage-survival to --models.",
        ),
        (f"{FILE} --repeats 0", "--repeats must be"),
        (f"{FILE} --seed -1", "--seed must be"),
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
    assert not (tmp_path / "out").exists()


def test_a_mistyped_view_is_said_to_be_no_file_either(run):
    status, _, error = run("--view expresion.csv")
    assert status == 2
    assert "There is no file expresion.csv" in error
    assert "has no column" in error
