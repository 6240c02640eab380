"""Programs as a user of a release wrote them, with public names and commands only.

Adapt one to a later release only by a step in the changelog. Each is seeded, may write in the
working directory, and returns its results by name.
"""

import contextlib
import io
import json
import shlex
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import NearestNeighbors
from sklearn.pipeline import make_pipeline

import skgraph as sg
from skgraph.cli import main

H = 1096
DOMAINS = {"age": (18, 95), "sex": ["female", "male"]}
OUTCOME = f"--time days --event status --horizon {H}"
# A weak penalty lets the links count. Under early stopping, rounding could change the last epoch.
NETWORK = {
    "hidden_size": 4,
    "n_members": 1,
    "alpha": 0.1,
    "max_epochs": 15,
    "early_stopping": False,
    "device": "cpu",
    "random_state": 0,
}
GKI = "gki:hidden_size=4:n_landmarks=3:n_layers=1"
PROGRAMS = {}


def program(function):
    PROGRAMS[function.__name__] = function
    return function


def plain(value):
    """Return `value` as JSON holds it: a table as its columns, and a missing cell as None."""
    if isinstance(value, dict | pd.DataFrame):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | np.ndarray | pd.Series | pd.Index):
        return [plain(item) for item in value]
    if pd.isna(value):
        return None
    value = value.item() if isinstance(value, np.generic) else value
    return float(f"{value:.7g}") if isinstance(value, float) else value


def differences(old, new, tolerance, path=""):
    """Yield where `new` departs from `old`. It may have more keys, as a table more columns."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in old:
            if key in new:
                yield from differences(old[key], new[key], tolerance, f"{path}/{key}")
            else:
                yield f"{path}/{key} is gone"
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for i, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, tolerance, f"{path}[{i}]")
    elif isinstance(old, float) and isinstance(new, int | float):
        if not abs(new - old) <= tolerance * max(1, abs(old)):
            yield f"{path}: {old} became {new}"
    elif old != new:
        yield f"{path}: {old!r} became {new!r}"


def run(line, status=0):
    """Run a command, and return what it printed."""
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        assert main(shlex.split(line)) == status, line
    return printed.getvalue()


def printed_table(line):
    return pd.read_csv(io.StringIO(run(line)))


def cohort(n_patients=160):
    return sg.make_cohort(n_patients, missing=0.05, random_state=1)


def registry():
    """Return the cohort as a file has it, with 999 for an unknown age."""
    X, y = cohort()
    event, time = sg.check_outcome(y)
    table = X.assign(age=X["age"].fillna(999), days=time, status=np.where(event, "dead", "alive"))
    return table.rename_axis("patient_id").reset_index().round(3)


def write_histories(n_patients, seed, prefix=""):
    histories, _ = sg.make_histories(n_patients, n_events=8, random_state=seed)
    # As ICD codes, so that rolling up changes them.
    codes = histories.events["code"].astype(str).str.replace("metabolic ", "E11.")
    histories.events.assign(code=codes).to_csv(f"{prefix}events.csv", index=False)
    histories.patients.to_csv(f"{prefix}patients.csv", index=False)
    return f"{prefix}events.csv --patients {prefix}patients.csv"


def scored(*steps):
    X, y = cohort()
    model = make_pipeline(*steps[:-1], sg.HorizonRisk(steps[-1], horizon=H)).fit(X[:140], y[:140])
    return {"risks": model.predict(X[140:])}


@program
def k_anonymity_knowledge_graph_hinsage():
    builder = sg.KnowledgeGraphBuilder(relations=["diagnosis", "stage"])
    return scored(sg.KAnonymizer(5), builder, sg.HinSAGEClassifier(**NETWORK))


@program
def laplace_cosine_graphsage():
    with warnings.catch_warnings(action="ignore", category=sg.PrivacyWarning):  # For the seed.
        noise = sg.LaplacePrivatizer(
            8, domains=DOMAINS, columns=list(DOMAINS), nullable=list(DOMAINS), random_state=0
        )
        return scored(noise, sg.CosineGraphBuilder(0.5), sg.GraphSAGEClassifier(**NETWORK))


@program
def k_anonymity_forest():
    return scored(sg.KAnonymizer(3), sg.TableEncoder(), sg.SurvivalForest(5, random_state=0))


@program
def grid_search():
    X, y = cohort()
    risk = sg.HorizonRisk(sg.create("logistic"), horizon=H)
    scoring = {
        "auc": sg.horizon_auc_scorer(H),
        "brier": sg.horizon_brier_scorer(H),
        "concordance": sg.concordance_scorer(),
    }
    search = GridSearchCV(
        make_pipeline(sg.KAnonymizer(), sg.TableEncoder(), risk),
        {"kanonymizer__k": [3, 20]},
        scoring=scoring,
        refit="auc",
        cv=sg.SurvivalKFold(2),
    ).fit(X, y)
    return {name: search.cv_results_[f"mean_test_{name}"] for name in scoring} | search.best_params_


def studied(**options):
    X, y = cohort(240)
    study = sg.privacy_study(X, y, horizon=H, models=["logistic"], cv=2, random_state=0, **options)
    return study, {
        "results": study.results.drop(columns="fit_seconds"),
        "summary": study.summary("auc"),
        "brier": study.summary("brier"),
        "answer": study.answer().reset_index(),
    }


@program
def study():
    return studied(privacy={"k-anonymity": {"k": [3, 20]}, "laplace": {"epsilon": [2]}})[1]


@program
def tuned_study():
    study, results = studied(privacy={"k-anonymity": {"k": [5]}}, tune=True)
    return results | {"tuning": study.tables["tuning"]}


@program
def check_cohort():
    X, y = cohort(400)
    event, time = sg.check_outcome(y)
    X = X.assign(patient_id=np.arange(400), died=event & (time <= H), follow_up=time)
    return {"findings": sg.check_cohort(X, y, horizon=H).drop(columns="message")}


@program
def describe():
    X = cohort(40)[0][["age", "sex", "stage"]]
    stages = {"I": "early", "II": "early", "III": "late", "IV": "late"}
    anonymizer = sg.KAnonymizer(5, hierarchies={"stage": stages}).fit(X)
    return {"table": anonymizer.describe(X), "sizes": anonymizer.class_sizes_}


@program
def audit():
    found = sg.audit(registry(), ["sex", "stage"], sensitive=["status", "days"])
    return found.as_dict() | {"class_sizes": found.class_sizes[:20]}


@program
def release():
    registry()[["patient_id", "age", "sex", "stage", "status"]][:60].to_csv("raw.csv", index=False)
    config = {
        "cohort": "generated",
        "ledger": "ledger.sqlite",
        "roles": {
            "identifier": ["patient_id"],
            "protected": ["age", "sex", "stage"],
            "sensitive": ["status"],
        },
        "method": {"name": "k-anonymity", "k": 6, "l_diversity": 2},
        # The changelog's step for a placeholder, which keeps the release's result.
        "reading": {"real_values": ["age=999"]},
    }
    done = sg.release("raw.csv", config, "out", new_ledger=True)
    header, *rows = Path(done.table).read_text(encoding="utf-8").splitlines()
    return {
        "header": header,
        "rows": sorted(rows),
        "audit": done.record["audit"],
        "k": done.record["guarantee"]["k"],
    }


class AgeBands(sg.BasePrivatizer):
    """Replace an age by the mean of a band that at least k patients share."""

    def __init__(self, k=10):
        self.k = k

    def learn(self, table, y):
        protected, unprotected = self.split_columns(["age"])
        ages = np.sort(table["age"].to_numpy())
        self.edges_ = ages[2 * self.k : -2 * self.k : 2 * self.k]
        self.means_ = pd.Series(ages).groupby(np.digitize(ages, self.edges_)).mean().to_numpy()
        return sg.Guarantee(
            claim=f"At least {self.k} rows share each age.",
            protected=protected,
            unprotected=unprotected,
            k=self.k,
        )

    def protect(self, table):
        return {"age": self.means_[np.digitize(table["age"], self.edges_)]}


@program
def own_privatizer():
    X, _ = sg.make_cohort(100, random_state=1)
    bands = AgeBands()
    table, guarantee = bands.fit_transform(X), bands.guarantee_
    return {
        "table": table[:12],
        "new": bands.transform(X[:3].assign(age=[18, 60, 99]))["age"],
        "guarantee": [guarantee.k, guarantee.protected, guarantee.unprotected, guarantee.void],
        "k": sg.audit(table, ["age"]).k,
    }


class NearestBuilder(sg.BaseGraphBuilder):
    takes, gives = "numbers", "patient graph"

    def __init__(self, n_neighbors=1):
        self.n_neighbors = n_neighbors

    def fit_transform(self, X, y=None):
        X = sg.check_table(self, X, reset=True).to_numpy(float)
        self.search_ = NearestNeighbors(n_neighbors=self.n_neighbors).fit(X)
        self.graph_ = sg.CohortGraph.from_edges(X, self.search_.kneighbors_graph())
        return self.graph_

    def transform(self, X):
        X = sg.check_table(self, X, reset=False).to_numpy(float)
        return self.graph_.link(X, self.search_.kneighbors_graph(X))


@program
def own_graph_builder():
    return scored(sg.TableEncoder(), NearestBuilder(4), sg.GraphSAGEClassifier(**NETWORK))


@program
def fit_and_predict_commands():
    registry()[:140].to_csv("registry.csv", index=False)
    registry()[140:].drop(columns=["days", "status"]).to_csv("new.csv", index=False)
    run(f"fit registry.csv {OUTCOME} --na-values 999 --privacy k-anonymity:k=5 --out model.skops")
    run("predict model.skops new.csv --out risks.csv")
    return {"risks": pd.read_csv("risks.csv")[["patient_id", "risk"]]}


@program
def audit_command():
    registry().to_csv("registry.csv", index=False)
    flags = "--quasi-identifiers sex,stage --sensitive status --json --require-k 50"
    return json.loads(run(f"audit registry.csv {flags}", status=1))


@program
def embed_and_similar_commands():
    training, later = write_histories(40, 0), write_histories(6, 1, "later-")
    run(f"embed {training} --embedder {GKI} --epochs 2 --device cpu --save-model x.npz --out a.csv")
    run(f"embed {training} --model x.npz --device cpu --out again.csv")
    run(f"embed {later} --model x.npz --device cpu --out later.csv")
    tables = {name: pd.read_csv(f"{name}.csv", index_col=0) for name in ("a", "again", "later")}
    # Inner products are what a search uses, and they do not depend on an eigenvector's sign.
    return {
        **{name: (table[:6] @ tables["a"][:6].T).to_numpy() for name, table in tables.items()},
        "columns": tables["a"].columns,
        "similar": printed_table("similar a.csv --patient 3 -k 3"),
    }
