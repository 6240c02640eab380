"""The conformance suite finds what a private component keeps of one patient without noise."""

import numpy as np
import pandas as pd
import pytest
from sklearn.base import BaseEstimator, ClassifierMixin

import skgraph as sg
from skgraph.testing._suite import _checks

pytestmark = pytest.mark.slow

X, Y = sg.make_cohort(60, random_state=0)
X = X[["age", "sex"]]


def learnt(fault, X, y, rng):
    """Return something that is sound, or that is broken in a usual way."""
    age = X["age"].astype(float)
    return {
        None: lambda: age.clip(18, 95).sum() + rng.laplace(0, 95),
        "a bound": age.max,
        "a mean that is not clipped": lambda: age.mean() + rng.laplace(),
        "the categories": lambda: dict.fromkeys(X["sex"].dropna(), rng.laplace()),
        "the first spelling": lambda: X["sex"].dropna().iloc[0],
        "whether any is missing": lambda: bool(age.hasnans),
        "a value among noise": lambda: np.sort(np.r_[age[:1], rng.laplace(0, 1e10, 9)]),
        "the longest time": lambda: y["time"].max(),
        "the number of patients": lambda: len(X),
    }[fault]()


class Central(BaseEstimator):
    def __init__(self, epsilon=1.0, fault=None, horizon=None, random_state=None):
        self.epsilon = epsilon
        self.fault = fault
        self.horizon = horizon
        self.random_state = random_state

    def fit(self, X, y):
        self.kept_ = learnt(self.fault, X, y, np.random.default_rng(self.random_state))
        scope = {"protected": tuple(X), "unprotected": (), "covers_outcome": True}
        self.guarantee_ = sg.Guarantee(claim="DP", epsilon=1, relation="add-remove", **scope)
        return self


class Synthesizer(Central):
    def sample(self, n=1):
        return pd.DataFrame({"age": [50.0] * n, "sex": "male"}), sg.make_outcome([1] * n, [9] * n)


class Model(ClassifierMixin, Central):
    def predict_proba(self, X):
        return np.full((len(X), 2), 0.5)

    def __sklearn_tags__(self):
        return sg.with_flow(super().__sklearn_tags__(), takes="table", private=True)


class Privatizer(sg.BasePrivatizer):
    def __init__(self, epsilon=1.0, fault=None, random_state=None):
        self.epsilon = epsilon
        self.fault = fault
        self.random_state = random_state

    def learn(self, table, y):
        self.kept_ = learnt(self.fault, table, y, np.random.default_rng(self.random_state))
        return sg.Guarantee(claim="DP", protected=tuple(table), unprotected=(), epsilon=1)

    def protect(self, table):
        return table.assign(age=50.0, sex="male")


class ListsWhatOccurs(Privatizer):
    def protect(self, table):
        categories = sorted({"male", *table["sex"].dropna()})
        return table.assign(age=50.0, sex=pd.Categorical(["male"] * len(table), categories))


def check(component):
    (found,) = (c for c in _checks(component, X, Y) if c.name == "check_one_patient_changed")
    found()


OF_FEATURES = [
    "a bound",
    "a mean that is not clipped",
    "the categories",
    "the first spelling",
    "whether any is missing",
    "a value among noise",
]
OF_ROWS = ["the longest time", "the number of patients"]


@pytest.mark.parametrize(
    ("kind", "fault"),
    [
        *((Synthesizer, fault) for fault in OF_FEATURES + OF_ROWS),
        (Model, "a bound"),
        (Model, "the longest time"),
        (Privatizer, "a bound"),
        (Privatizer, "the categories"),
    ],
)
def test_what_is_kept_without_noise_is_named(kind, fault):
    with pytest.raises(AssertionError, match=r"no noise hides the change: '(fitted.kept_|a value)"):
        check(kind(fault=fault))


def test_a_leak_in_the_other_patients_output_is_found():
    with pytest.raises(AssertionError, match=r"unknown categories.*output\['sex'\].categories"):
        check(ListsWhatOccurs())


@pytest.mark.parametrize(
    "component",
    # A privatizer hides neither who is in the table nor their outcome.
    [Synthesizer(), Model(), Privatizer(), *(Privatizer(fault=fault) for fault in OF_ROWS)],
    ids=str,
)
def test_what_is_noised_or_not_covered_passes(component):
    check(component)
