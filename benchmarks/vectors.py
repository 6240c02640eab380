"""What the benchmarks on histories share: the baseline, the controls and the linear model."""

import warnings

import numpy as np
import pandas as pd
from cohorts import data
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    RepeatedStratifiedKFold,
    cross_validate,
)
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer, Normalizer, StandardScaler

import skgraph as sg


def read_eicu():
    """Return the eICU demo's histories."""
    folder = data("ehr", "eicu-demo")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*end before they start")
        return sg.read_events(folder / "events.csv.gz", folder / "patients.csv")


def without(histories, left_out):
    """Return the histories less some events."""
    return sg.Histories(histories.patients, histories.events[~left_out])


def is_admission_entry(events):
    """Mark eICU's admission diagnosis, with its organ system and its yes-or-no answers."""
    return (events["kind"] == "diagnosis") & ~events["code"].str.contains("|", regex=False)


def gki(builder=None, **params):
    """Return a pipeline from histories to GKI's vectors. `builder` holds the builder's settings."""
    embedder = sg.GKIEmbedder(**{"random_state": 0} | params)
    return make_pipeline(sg.EHRGraphBuilder(**builder or {}), embedder)


def papers_gki(**params):
    """Return that pipeline as the paper has it."""
    return make_pipeline(sg.create("paper-ehr"), sg.create("paper-gki", random_state=0, **params))


def _codes_and_age(histories):
    known = histories.known()
    names = known.events["kind"].astype(str) + ": " + known.events["code"].astype(str)
    codes = names.astype(object).groupby(known.events["patient_id"]).agg(list).to_dict()
    return known.patients.assign(codes=[codes.get(key, []) for key in known.patients["patient_id"]])


def baseline(codes=True, age=True):
    """Return a pipeline from histories to TF-IDF of the codes known by index_time, and age."""
    parts = [(TfidfVectorizer(analyzer=list, min_df=3), "codes")] * codes
    parts += [(make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["age"])] * age
    columns = make_column_transformer(*parts, sparse_threshold=0)
    return make_pipeline(FunctionTransformer(_codes_and_age), columns)


def with_controls(**params):
    """Return GKI, its controls and the baseline."""
    return {
        "GKI": gki(**params),
        "GKI, untrained": gki(**params | {"max_epochs": 0}),
        "GKI, no edges": gki(**params | {"n_layers": 0}),
        "TF-IDF and age": baseline(),
    }


def rivals():
    """Return the embedders of skgraph-baselines, also beside age, which GKI's vectors hold."""

    def on_graphs(name, **params):
        return make_pipeline(sg.EHRGraphBuilder(), sg.create(name, **params))

    def and_age(model):
        return make_pipeline(make_union(model, baseline(codes=False)))

    def infograph(**params):
        # Its sums grow with a history's length; GKI's and WL's vectors have length one.
        steps = on_graphs("infograph", random_state=0, **params)
        return make_pipeline(*steps, StandardScaler(), Normalizer())

    return {
        "InfoGraph": infograph(),
        "InfoGraph, untrained": infograph(max_epochs=0),
        "InfoGraph and age": and_age(infograph()),
        "WL and age": and_age(on_graphs("wl")),
        "WL": on_graphs("wl"),
    }


def logistic(**params):
    """Return logistic regression that chooses its penalty in inner folds."""
    model = LogisticRegression(max_iter=1000, **params)
    return GridSearchCV(model, {"C": np.logspace(-2, 2, 9)}, scoring="roc_auc", cv=5)


def standardised(vectors):
    """Scale the columns alike, to the mean squared length of one that `logistic` expects."""
    return StandardScaler().fit_transform(vectors) / vectors.shape[1] ** 0.5


def prediction_scores(vectors, y, n_repeats, n_folds=10):
    """Return AUROC and macro F1. Classes are balanced, or nobody would be called positive."""
    folds = RepeatedStratifiedKFold(n_splits=n_folds, n_repeats=n_repeats, random_state=0)
    model = logistic(class_weight="balanced")
    scores = cross_validate(
        model, vectors, y, cv=folds, scoring=["roc_auc", "f1_macro"], error_score="raise"
    )
    return {"AUROC": scores["test_roc_auc"].mean(), "macro F1": scores["test_f1_macro"].mean()}


def search_scores(vectors, labels, metric="cosine"):
    """Return the precision of each labelled patient's nearest among the other labelled ones."""
    has_label = pd.notna(labels).to_numpy()
    search = sg.PatientSearch(metric=metric).fit(vectors[has_label], labels[has_label])
    return {f"P@{k}": search.precision_at_k(k=k) for k in (1, 10) if k < has_label.sum()}
