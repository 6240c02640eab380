"""What a study writes for each method, and for private answers, runs as it stands."""

import json
import shlex
import tomllib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cli import main
from skgraph.registry import plan_models
from skgraph.study.report._advice import advise
from skgraph.study.report._decision import MODEL
from skgraph.study.report._steps import Steps

DICTIONARY = "name,type,low,high,values\nage,number,0,120,\nstage,ordered,,,I|II|III|IV\n"
STUDY = "study a.csv --time days --event dead --entry joined --horizon 1096 --dictionary d.csv"
STUDY += " --models logistic --folds 2 --jobs 1 --quiet --out study --max-loss 0"


@pytest.mark.slow
def test_every_file_runs_on_one_ledger_and_says_how_epsilon_was_chosen(
    tmp_path, monkeypatch, blank_pictures
):
    monkeypatch.chdir(tmp_path)
    X, y = sg.make_cohort(500, random_state=0)
    days = y["time"].round() + 2
    joined = np.where(np.arange(500) % 3, 0, np.minimum(days // 2, 300))
    table = X[["age", "stage"]].assign(days=days, dead=y["event"].astype(int), joined=joined)
    table.to_csv("a.csv", index_label="patient_id")
    # The outcome has no row, which a study does not need, and so nor may its release.
    Path("d.csv").write_text(DICTIONARY)
    methods = "--privacy k-anonymity:k=20 --privacy laplace --privacy synthetic"
    assert main(f"{STUDY} {methods} --epsilon 1".split()) == 0
    files = sorted(Path("study").glob("tried-*"))
    assert [file.stem for file in files] == [
        "tried-k-anonymity",
        "tried-laplace",
        "tried-synthetic",
    ]
    configs = [tomllib.loads(file.read_text()) for file in files]
    assert {(own["ledger"], own["cohort"]) for own in configs} == {("../ledger.sqlite", "a")}
    assert [own.get("level_chosen") for own in configs] == [None, "in-advance", "in-advance"]
    for file in files:
        assert "DOES NOT QUALIFY" in file.read_text()
        file.write_text(f"replicates = false\n{file.read_text()}")
        with sg.collect_notes():
            assert sg.release("a.csv", file, "out", dry_run=True).record["outcome"]["entry"]
    for command in advise(sg.StudyResult.read("study"))[-1].commands:
        assert main(shlex.split(command)[1:]) == 0
    assert sg.Ledger("ledger.sqlite").totals()["epsilon_spent"].tolist() == [1]
    (record,) = Path("answers").glob("*.json")
    assert "epsilon was fixed before" in json.dumps(json.loads(record.read_text()))


def steps_of(methods, **settings):
    settings |= {"horizon": 5, "features": ["age"]}
    settings["methods"] = {name: {"variants": {}} for name in methods}
    settings["parameters"] = dict.fromkeys(methods, "epsilon")
    chosen = [[MODEL, "a", "model", 0.5, True]]
    columns = ["purpose", "setting", "kind", "strength", "qualifies"]
    return Steps(settings, pd.DataFrame(chosen, columns=columns))


def row_of(level=1.0, model="logistic", privacy="synthetic"):
    names = {"purpose": MODEL, "kind": "synthetic", "setting": "b", "misleads": False}
    return SimpleNamespace(level=level, strength=level, model=model, privacy=privacy, **names)


@pytest.mark.parametrize(("level", "budget"), [(0.25, 0.5), (4.0, 4)])
def test_the_budget_is_the_recommendations_unless_a_level_needs_more(level, budget):
    config = tomllib.loads(steps_of(["synthetic"]).configuration(row_of(level)))
    assert (config["budget"], config["level_chosen"]) == (budget, "from-data")


def test_no_two_methods_share_a_file():
    methods = ["laplace:a=1.5", "laplace:a=1-5", "../Synthetic"]
    names = [steps_of(methods).config_name(row_of(privacy=name)) for name in methods]
    assert names == [
        "tried-laplace-a-1-5-1.toml",
        "tried-laplace-a-1-5-2.toml",
        "tried-synthetic.toml",
    ]


@pytest.mark.slow
@pytest.mark.parametrize("model", ["snf+graphsage", "snf:n_neighbors=5+graphsage"])
def test_the_fit_of_a_fused_graph_has_the_studys_views(model):
    views = [["age", "2020"], ["a, b+c", "[x]"]]
    steps = steps_of(["synthetic"], views=views)
    words = shlex.split(steps.commands(row_of(model=model))[-1])
    (pipeline,) = plan_models([words[words.index("--model") + 1]], 5).values()
    assert pipeline[0].views == views
    assert "--model logistic " in steps.commands(row_of())[-1]


def test_the_fit_of_a_presets_model_is_the_one_that_was_scored():
    steps = steps_of(["synthetic"], meant={"snf+graphsage": "paper-snf+paper-graphsage"})
    assert "--model paper-snf+paper-graphsage " in steps.commands(row_of(model="snf+graphsage"))[-1]
