"""The decision preset, and what a study recommends."""

import re
import shlex
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from quick_study import K9, scores
from quick_study import study as quick_study
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main
from skgraph.cli._arguments import parser
from skgraph.registry import seeded, stream
from skgraph.study._repeat import describe_file
from skgraph.study.report._advice import advise

KINDS = {"k-anonymity": "classes", "laplace": "noise", "synthetic": "synthetic", "private": "model"}
DICTIONARY = """name,type,low,high,values
patient_id,identifier,,,
age,number,18,95,
stage,ordered,,,1=I|2=II|3=III|4=IV
days,number,,,
status,category,,,1=censored|2=relapse
"""


def result(aucs, error=1e-4, covered=("a", "b"), **settings):
    """Return a study with these AUCs by (model, method, level), each with an error of its own."""
    aucs = {("logistic", "none", np.nan): 0.8} | aucs
    rows = [(*key, fold, auc, None) for key, auc in aucs.items() for fold in range(2)]
    columns = ["model", "privacy", "level", "fold", "auc", "error"]
    methods = {method for _, method, _ in aucs} - {"none"}
    defaults = {
        "max_loss": 0.03,
        "skipped": [],
        "baseline": "logistic",
        "horizon": 3,
        "features": ["a", "b"],
        "parameters": {m: "k" if m == "k-anonymity" else "epsilon" for m in methods},
        "protected": dict.fromkeys(methods, covered),
        "methods": {m: {"kind": KINDS[m], "strengths": {}, "variants": {}} for m in methods},
    }
    study = sg.StudyResult(pd.DataFrame(rows, columns=columns), [], defaults | settings)
    keys = study._rows()[["model", "setting"]].drop_duplicates().reset_index(drop=True)
    study.tables["covariance"] = keys.assign(covariance=(error**2 * np.eye(len(keys))).tolist())
    return study


def chosen(study):
    table = study.recommendation
    return [tuple(row) for row in table[["privacy", "level", "model", "qualifies"]].to_numpy()]


def test_the_strongest_protection_within_the_limit_wins():
    aucs = {
        ("logistic", "k-anonymity", 5): 0.8,
        ("logistic", "k-anonymity", 50): 0.79,
        ("logistic", "synthetic", 4): 0.78,
        ("logistic", "synthetic", 1): 0.77,
        ("private", "private", 4): 0.79,
        ("private", "private", 1): 0.78,
    }
    table = result(aucs).recommendation
    assert list(table) == ["purpose", "privacy", "level", "model", "auc", "auc_lost", "qualifies"]
    assert table["purpose"].tolist() == ["publishing a model", "handing over rows"]
    assert table["auc_lost"].tolist() == pytest.approx([0.025, 0.025])
    assert chosen(result(aucs)) == [
        ("private", 1, "private", True),
        ("synthetic", 4, "logistic", True),
    ]
    strict = [("private", 4, "private", True), ("k-anonymity", 50, "logistic", True)]
    assert chosen(result(aucs, max_loss=0.02)) == strict
    assert chosen(result(aucs, max_loss=0.001))[0] == ("private", 4, "private", False)


def test_a_purpose_without_a_candidate_still_has_its_row():
    table = result({("logistic", "k-anonymity", 5): 0.8}).recommendation
    assert table["qualifies"].tolist() == [False, True]
    assert table.iloc[0][["privacy", "level", "model", "auc"]].isna().all()
    assert result({}).recommendation["qualifies"].tolist() == [False, False]


@pytest.mark.parametrize(("error", "model"), [(1e-4, "forest"), (3e-3, "logistic")])
def test_the_simpler_model_wins_a_tie(error, model):
    aucs = {("logistic", "k-anonymity", 5): 0.795, ("forest", "k-anonymity", 5): 0.8}
    assert chosen(result(aucs, error))[1] == ("k-anonymity", 5, model, True)


@pytest.mark.parametrize(
    ("aucs", "options", "reason"),
    [
        (
            {5: 0.78, 10: 0.78, 20: 0.78},
            {"error": 0.01},
            "margin for having picked the best of many",
        ),
        ({5: 0.7, 50: 0.8}, {}, "A weaker level of the same method failed"),
        ({5: 0.8}, {"covered": ["a"]}, "does not cover every feature"),
        ({5: 0.8}, {"error": 0.2}, "not clearly better than chance|No model is clearly better"),
        ({1: 0.8}, {}, "next to nothing"),
        ({5: 0.7}, {}, "over the limit. More patients"),
    ],
)
def test_why_nothing_qualifies(aucs, options, reason):
    study = result({("logistic", "k-anonymity", k): auc for k, auc in aucs.items()}, **options)
    advice = advise(study)[1]
    assert (advice.qualifies, advice.commands, advice.configuration) == (False, (), "")
    assert re.search(reason, " ".join(advice.reasons))


def test_luck_seldom_makes_a_costly_level_qualify():
    rng, with_allowance, without = np.random.default_rng(0), 0, 0
    for _ in range(60):
        # Each truly loses 3.75%.
        aucs = {("logistic", m, 4): 0.77 + 0.008 * rng.normal() for m in list(KINDS)[:3]}
        with_allowance += result(aucs, 0.008).recommendation["qualifies"][1]
        without += max(aucs.values()) >= 0.8 * 0.97
    assert with_allowance < 10 < 20 < without


@pytest.mark.parametrize(
    "release",
    [
        sg.KAnonymizer(20),
        sg.LaplacePrivatizer(4, domains="from_data"),
        sg.PrivateSynthesizer(4, domains="from_data", max_time=2192),
    ],
)
@pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")
def test_the_decision_preset_scores_as_train_on_release_does(release, cohort, no_answers):
    X, y = cohort
    name = {"K": "k-anonymity", "L": "laplace", "P": "synthetic"}[type(release).__name__[0]]
    params = {"k": [20]} if name == "k-anonymity" else {"epsilon": [4]}
    split = np.arange(200), np.arange(200, 300)
    study = sg.privacy_study(
        X,
        y,
        horizon=1096,
        models="logistic",
        privacy={name: params},
        cv=[split],
        random_state=0,
    )
    assert study.settings["protected"] == {name: list(X)}
    row = study.results.iloc[1]
    release = seeded(release, stream(0, 0, name, float(row["level"])), override=True)
    risk = make_pipeline(sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=1096))
    expected = sg.TrainOnRelease(release, risk).fit(X[:200], y[:200]).score(X[200:], y[200:])
    assert row["auc"] == pytest.approx(expected, abs=1e-12)


@pytest.mark.slow
def test_levels_that_the_cohort_is_too_small_for_are_left_out():
    X, y = sg.make_cohort(100, random_state=0)
    with sg.collect_notes() as notes:
        study = sg.privacy_study(X, y, horizon=1096, models="logistic", cv=2, random_state=0)
    left_out = [note.fact for note in notes if note.kind == "too small"]
    assert "Left out k-anonymity at k=50: a training fold has 50 patients" in left_out[0]
    assert set(left_out) <= set(study.notes)
    assert "synthetic epsilon=0.5" not in study.summary()
    assert {"k-anonymity k=20", "synthetic epsilon=4", "private-hinsage epsilon=4"} <= {
        *study.summary()
    }
    assert study.results["error"].isna().all()
    assert not study.recommendation["qualifies"].any()


@pytest.mark.slow
def test_the_steps_state_what_was_scored():
    X, y = sg.make_cohort(600, random_state=0)
    models = ["logistic", "private-hinsage:max_epochs=0", "private-hinsage:max_epochs=30"]
    privacy = {"k-anonymity": {"k": [10], "l_diversity": 1}}
    study = sg.privacy_study(
        X[["age", "stage"]],
        y,
        horizon=1096,
        models=models,
        privacy=privacy,
        cv=2,
        max_loss=0.9,
        random_state=0,
    )
    model, rows = advise(study)
    assert "--model private-hinsage:epsilon=1:max_epochs=30 " in model.commands[1]
    method = {"name": "k-anonymity", "k": 10, "l_diversity": 1}
    assert tomllib.loads(rows.configuration)["method"] == method


@pytest.fixture
def registry(tmp_path, monkeypatch, blank_pictures):
    monkeypatch.chdir(tmp_path)
    # How many draws a level must survive is tested in test_conclusions_in_a_study.py.
    monkeypatch.setattr("skgraph.study.run._draws.N_DRAWS", 2)
    X, y = sg.make_cohort(3000, random_state=0)
    codes = X["stage"].map({"I": 1, "II": 2, "III": 3, "IV": 4})
    table = X[["age"]].assign(
        stage=codes, days=np.ceil(y["time"]), status=y["event"] + 1, remark="x"
    )
    table.to_csv("my registry.csv", index_label="patient_id", sep=";")
    Path("dictionary.csv").write_text(DICTIONARY)
    words = "study 'my registry.csv' --time Days --event status --event-values 2 --horizon 1096"
    words += " --features age,stage --models logistic --folds 2 --jobs 1 --quiet --out a/study"
    return [*shlex.split(words), "--max-loss", "10%"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("methods", "kinds"),
    [
        (
            ["synthetic:epsilon=2.2", "private-hinsage:epsilon=1.1"],
            ["private-hinsage", "synthetic"],
        ),
        (["synthetic:epsilon=2"], ["synthetic", "synthetic"]),
        (
            ["k-anonymity:k=9:l_diversity=1", "private-hinsage:epsilon=1"],
            ["private-hinsage", "k-anonymity"],
        ),
        (["laplace:epsilon=9", "private-hinsage:epsilon=1"], ["private-hinsage", "laplace"]),
    ],
)
def test_the_recommended_commands_run(methods, kinds, registry, capsys):
    asked = [word for method in methods for word in ("--privacy", method)]
    if "laplace" in kinds:
        asked += ["--features", "stage"]  # Local noise on a number would hide its effect.
    assert main([*registry, *asked, "--dictionary", "dictionary.csv"]) == 0
    study = sg.StudyResult.read("a/study")
    assert study.recommendation.query("qualifies")["privacy"].tolist() == kinds
    for command in dict.fromkeys(line for advice in advise(study) for line in advice.commands):
        assert main(shlex.split(command)[1:]) == 0, (command, capsys.readouterr().err)
    X, y = sg.read_release("release")
    assert y["event"].mean() == pytest.approx(0.5, abs=0.12)
    patient = pd.DataFrame({"age": [60], "stage": ["I"]})[list(X)]
    assert sg.load("model.skops").predict(patient).shape == (1,)


@pytest.mark.slow
def test_a_configuration_holds_nothing_from_the_data(registry, capsys):
    assert main([*registry, "--privacy", "synthetic:epsilon=8", "--categorical", "stage"]) == 0
    text = Path("a/study/recommended.toml").read_text()
    assert tomllib.loads(text)["method"] == {"name": "synthetic", "epsilon": 8, "max_time": 2192}
    assert "First write dictionary.csv, with public ranges" in text.replace("\n#", "")
    assert "Epsilon does not cover this study" in Path("a/study/report.html").read_text("utf-8")
    # A later study that recommends nothing leaves no stale advice.
    assert main([*registry, "--privacy", "laplace:epsilon=0.01"]) == 0
    assert not Path("a/study/recommended.toml").exists()
    assert "For handing over rows: Nothing qualifies." in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:Data|No cell")
def test_python_writes_the_folder_that_the_command_does(registry):
    flags = ["--dictionary", "dictionary.csv", "--privacy", "k-anonymity:k=9", "--na-values=age=0"]
    assert main([*registry, *flags]) == 0
    Path("a/study").rename("a/by command")
    study = sg.privacy_study(
        "my registry.csv",
        event="status",
        time="Days",
        event_values=[2],
        na_values={"age": 0},
        horizon=1096,
        features=["age", "stage"],
        dictionary="dictionary.csv",
        models=["logistic"],
        privacy={"k-anonymity": {"k": [9]}},
        cv=2,
        max_loss=0.1,
        random_state=0,
    )
    study.write("a/study")
    folders = [Path("a/study"), Path("a/by command")]
    configurations = [(folder / "recommended.toml").read_text() for folder in folders]
    assert configurations[0] == configurations[1]
    assert tomllib.loads(configurations[0])["dictionary"] == "../../dictionary.csv"
    own, theirs = map(sg.StudyResult.read, folders)
    pd.testing.assert_frame_equal(scores(own), scores(theirs))
    assert [note.replace("`na_values`", "--na-values") for note in own.notes] == theirs.notes
    assert own.settings | {"command": ""} == theirs.settings | {"command": ""}
    again = eval(own.settings["command"], {"skgraph": sg})
    pd.testing.assert_frame_equal(scores(again), scores(study))


def test_a_study_records_how_to_choose_the_same_rows(tmp_path):
    file = tmp_path / "a.csv"
    file.write_text("days,status,endpoint,age\n5,1,death,60\n")
    X = pd.DataFrame({"age": [60]})
    outcome = {"time": "days", "event": "status"}
    reading = {"where": {"endpoint": ["death", "a,b"]}, "real_values": ["9"], "hidden_rows": "drop"}
    found = describe_file(file, X, outcome | reading | {"dayfirst": False})
    assert found["reading"] == reading
    again = vars(parser().parse_args(["fit", *found["flags"]]))
    assert {name: again[name] for name in reading} == reading
    assert again["dayfirst"] is False
    for flagless in ({"patient_id": None}, {"domains": {}}, {"parents": {"age": {"a": "b"}}}):
        assert describe_file(file, X, outcome | flagless) is None


def test_a_void_guarantee_is_said_beside_its_recommendation(cohort):
    X, y = cohort
    found = quick_study(X[["stage"]], y, privacy=K9, max_loss=0.9)
    assert "void" not in found.brief()
    found.tables["guarantees"]["void"] = "some classes are too small"
    assert "guarantee is void: some classes are too small" in " ".join(found.brief().split())


def test_a_protected_model_that_clearly_leads_puts_the_cost_in_doubt():
    def said(auc):
        aucs = {("private", "private", 4): auc, ("private", "private", 1): 0.81}
        return " ".join(advise(result(aucs, error=0.005, max_loss=-0.5))[0].reasons)

    assert "a gain of 6.2%" in said(0.85) and "must overfit" in said(0.85)
    assert "must overfit" not in said(0.8)
