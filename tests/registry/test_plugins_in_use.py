"""A plugin's components in a study and on the command line."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main
from skgraph.readers.vectors._vectors import read_vectors

pytestmark = pytest.mark.usefixtures("blank_pictures", "no_answers")
PLUGIN = """
import numpy as np, pandas as pd
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import FunctionTransformer
from sklearn.svm import LinearSVC

class Nearest(sg.BaseGraphBuilder):
    takes = "numbers"
    def __init__(self, n=5):
        self.n = n
    def fit_transform(self, X, y=None):
        self.search_ = NearestNeighbors(n_neighbors=self.n).fit(X)
        self.graph_ = sg.CohortGraph.from_edges(X, self.search_.kneighbors_graph())
        return self.graph_
    def transform(self, X):
        return self.graph_.link(X, self.search_.kneighbors_graph(X))

class Stages(sg.BaseGraphBuilder):
    gives = "graph set"
    def fit_transform(self, X, y=None):
        self.fitted_ = True
        return self.transform(X)
    def transform(self, X):
        codes = pd.Index(["I", "II", "III", "IV"]).get_indexer(X["stage"])
        return sg.GraphSet(np.ones(len(X)), np.zeros(len(X)), [], codes=codes)

class Counting(Stages):
    takes = "histories"
    def transform(self, X):
        n = X.events["patient_id"].value_counts().reindex(X.patients["patient_id"], fill_value=0)
        return sg.GraphSet(np.ones(len(X)), np.zeros(len(X)), [], codes=n)

class Blank(sg.BasePrivatizer):
    def __init__(self, columns="age"):
        self.columns = columns
    def learn(self, table, y):
        protected, others = self.split_columns(self.columns)
        return sg.Guarantee(claim="Blank.", protected=protected, unprotected=others)
    def protect(self, table):
        return {name: np.zeros(len(table)) for name in self.guarantee_.protected}

class First(Blank):
    def __init__(self, n=1):
        self.n = n
    def learn(self, table, y):
        protected, others = self.split_columns(list(table)[: self.n])
        return sg.Guarantee(claim="Blank.", protected=protected, unprotected=others)

class FitOnly(Blank):
    def __init__(self, epsilon=1, low=0, bounds=(0, 1)):
        self.epsilon, self.low, self.bounds = epsilon, low, bounds
    def learn(self, table, y):
        protected, others = self.split_columns(["age"])
        scope = dict(protected=protected, unprotected=others)
        return sg.Guarantee(claim="", epsilon=self.epsilon, void_reasons=("a toy",), **scope)
    def fit_transform(self, X, y=None):
        return self.fit(X) and super().transform(X)
    def transform(self, X):
        return X

def read_some(path, features=("age",)):
    X, y = read_generated(path, 300)
    return X[list(features)], y

def read_generated(path, n=100):
    return sg.make_cohort(n, random_state=int(path.read_text()))

def read_lives(path):
    histories = sg.make_histories(20, random_state=0)[0]
    start = histories.events["time"].min()
    events = histories.events[histories.events["time"] > start].sample(frac=0.5, random_state=0)
    return sg.Histories(histories.patients.assign(index_time=start), events)

@sg.hookimpl
def skgraph_graph_builders():
    return dict(nearest=Nearest, stages=Stages, counting=Counting, untagged=FunctionTransformer)

@sg.hookimpl
def skgraph_models():
    return {"svm": LinearSVC}

@sg.hookimpl
def skgraph_privatizers():
    return {
        "blank": Blank,
        "first": First,
        "fit-only": FitOnly,
        "suppress": lambda: FunctionTransformer(lambda X: X[1:]),
        "shuffle": lambda: FunctionTransformer(lambda X: X[::-1]),
    }

@sg.hookimpl
def skgraph_readers():
    return {"generated": read_generated, "lives": read_lives, "some": read_some}
"""


@pytest.fixture(autouse=True)
def plugin(install, tmp_path, monkeypatch):
    install("several", PLUGIN)
    monkeypatch.chdir(tmp_path)
    Path("seed.txt").write_text("0")


def study(cohort, models=("logistic",), privacy=None, **options):
    options |= {"models": models, "privacy": privacy or {}, "cv": sg.SurvivalKFold(2)}
    return sg.privacy_study(*cohort, horizon=1096, **options)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "steps"),
    [
        (
            "nearest:n=3+graphsage:max_epochs=3:random_state=0",
            lambda: [
                sg.TableEncoder(),
                sg.create("nearest", n=3),
                sg.GraphSAGEClassifier(max_epochs=3, random_state=0),
            ],
        ),
        (
            "stages+wl+logistic:C=9",
            lambda: [sg.create("stages"), sg.create("wl"), sg.create("logistic", C=9)],
        ),
    ],
)
def test_any_builder_meets_any_model_that_takes_its_container(name, steps, cohort):
    *first, last = steps()
    pipe = make_pipeline(*first, sg.HorizonRisk(last, horizon=1096))
    scoring = sg.horizon_brier_scorer(1096)
    expected = -cross_val_score(pipe, *cohort, cv=sg.SurvivalKFold(2), scoring=scoring)
    assert study(cohort, [name]).results["brier"].tolist() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("request_", "said"),
    [
        ({"models": ["stages+graphsage"]}, "gives a graph set, but the model takes: patient graph"),
        (
            {"models": ["nearest+xgboost-cox"]},
            "gives a patient graph, but the model takes: numbers",
        ),
        ({"models": ["untagged+graphsage"]}, "its tags must say so"),
        ({"models": ["stages+wl"]}, "gives no risk"),
        ({"models": ["svm"]}, "no predict_proba"),
        ({"privacy": {"suppress": {}}}, "suppress .* the same rows"),
        ({"privacy": {"shuffle": {}}}, "shuffle .* the same rows"),
    ],
)
def test_a_mismatch_is_explained_before_any_fit(request_, said, cohort, monkeypatch):
    monkeypatch.setattr("skgraph.study._study.execute", None)
    with pytest.raises(ValueError, match=said):
        study(cohort, **request_)


@pytest.mark.slow
def test_a_privatizer_without_levels_runs_once(cohort):
    result = study(cohort, privacy={"blank": {"columns": ["age", "stage"]}, "mdav": {}})
    assert result.summary().columns.tolist() == ["none", "blank", "k=5"]
    without = study((cohort[0].drop(columns=["age", "stage"]), cohort[1])).summary()
    assert result.summary().iloc[0, 1] == pytest.approx(without.iloc[0, 0], abs=1e-3)
    assert result.plot().axes[0].get_title() == "blank on 2 of 6 columns:\nage, stage"


@pytest.mark.slow
@pytest.mark.parametrize("levels", [[1, 2], [2, 1]])
def test_each_level_says_what_it_protects(levels, cohort):
    result = study(cohort, privacy={"first": {"n": levels}})
    notes = dict(note.split(": ", 1) for note in result.notes if note.startswith("first"))
    assert notes["first n=1"].startswith("Protected columns: 'age'. ")
    assert notes["first n=2"].startswith("Protected columns: 'age', 'marker'. ")
    assert result.settings["protected"] == {"first": ["age"]}


def test_a_study_records_epsilon_a_void_guarantee_and_raw_test_rows(cohort):
    result = study(cohort, privacy={"fit-only": {"low": 20, "bounds": (20, 90)}}, preset="paper")
    assert result.summary().columns.tolist() == ["none", "epsilon=1"]
    assert (
        "void: a toy. Its transform changes nothing, so test rows are scored raw"
        in (result.notes[-1])
    )
    result.write("out")
    record = json.loads(Path("out/study.json").read_text())
    assert record["settings"]["fixed_parameters"]["fit-only"] == {"bounds": "(20, 90)", "low": "20"}
    assert "several" in record["versions"]


STUDY = "study seed.txt --horizon 1096 --jobs 1 --folds 2 --quiet --out out"


@pytest.mark.slow
def test_flags_reach_every_components_parameters(cohort):
    models = ["logistic:C=0.01", "knowledge:relations=[stage,sex]+hinsage:max_epochs=1"]
    flags = (
        f"--format generated:n=300 --features age,sex,stage --models {','.join(models)} --privacy "
        "mdav:k=3,9:quasi_identifiers=age,sex --privacy k-anonymity:k=3 --privacy "
        "laplace:epsilon=1:columns=age:domains={age:(18,95)}:noise=fit"
    )
    assert main(f"{STUDY} {flags}".split()) == 0
    privacy = {
        "mdav": {"k": [3, 9], "quasi_identifiers": ["age", "sex"]},
        "k-anonymity": {"k": [3]},
        "laplace": {"epsilon": 1, "columns": "age", "domains": {"age": (18, 95)}, "noise": "fit"},
    }
    X, y = cohort[0][["age", "sex", "stage"]], cohort[1]
    expected = sg.privacy_study(
        X, y, horizon=1096, models=models, privacy=privacy, cv=2, random_state=0
    )
    found = pd.read_csv("out/results.csv")
    assert found["brier"].tolist() == pytest.approx(expected.results["brier"])
    assert set(found["mean_degree"].dropna().round()) >= {2}
    assert " / ".join(expected.summary()) == (
        "none / mdav k=3 / mdav k=9 / k-anonymity k=3 / laplace epsilon=1"
    )
    settings = json.loads(Path("out/study.json").read_text())["settings"]
    assert settings["protected"]["mdav"] == ["age", "sex"]


def test_features_reach_a_reader_that_takes_them():
    command = f"{STUDY} --format some --features sex,stage --models logistic --privacy none"
    assert main(command.split()) == 0
    assert json.loads(Path("out/study.json").read_text())["settings"]["features"] == [
        "sex",
        "stage",
    ]


def test_a_broken_plugin_is_not_a_note_of_the_study(install, capsys):
    install("bad", "1 / 0")
    assert main(f"{STUDY} --format generated --models logistic --privacy none".split()) == 0
    assert capsys.readouterr().err.count("The plugin bad") == 1
    assert "plugin" not in Path("out/study.json").read_text()


def test_embed_takes_a_plugins_embedder():
    command = ["embed", "--builder", "ehr:min_patients=9"]
    for _ in range(2):
        assert main([*command, "--embedder", "wl:max_features=40"]) == 0
    pipe = make_pipeline(sg.EHRGraphBuilder(min_patients=9), sg.create("wl", max_features=40))
    expected = pipe.fit_transform(sg.make_histories(500, random_state=0)[0])
    np.testing.assert_allclose(read_vectors(Path("skgraph-vectors.csv")), expected, atol=1e-6)
    assert main(["similar", "skgraph-vectors.csv", "--patient", "0"]) == 0


def test_embed_hides_later_events_from_a_plugins_builder():
    command = "embed seed.txt --format lives --builder counting --embedder wl"
    assert main(command.split()) == 0
    # Every event is later, so every patient has the same count: none.
    assert len(read_vectors(Path("skgraph-vectors.csv")).drop_duplicates()) == 1


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (f"{STUDY} --format lives", "the reader lives returned Histories"),
        (f"{STUDY} --format generate", "Did you mean 'generated'"),
        (f"{STUDY} --format generated:m=3", "generated has no parameter 'm'"),
        (f"{STUDY} --format generated --time days", "--time does not apply to --format generated"),
        (f"{STUDY} --format table:time=days", "so it needs --event"),
        (f"{STUDY} --format generated --privacy laplace:noise=fit --noise both", "both set noise"),
        (f"{STUDY} --format some --features nope", "The reader some did not find"),
        ("study seed.txt --format generated", "needs --horizon"),
        ("study --format generated", "--format describes a file, but none was given"),
        ("embed seed.txt --format generated", "does not return Histories"),
        ("embed seed.txt --format lives --dayfirst", "dayfirst does not apply"),
        ("embed --embedder logistic", "gives no vectors"),
        ("embed --builder cosine", "does not take histories"),
        ("embed --embedder wl --epochs 3", "--epochs applies to neither ehr nor wl"),
        ("embed --embedder gki:max_epochs=1 --epochs 3", "Give it once"),
    ],
)
def test_bad_flags(arguments, said, capsys):
    assert main(arguments.split()) == 2
    assert said in capsys.readouterr().err.splitlines()[-1]
