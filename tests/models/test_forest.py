import pickle
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sksurv.ensemble import RandomSurvivalForest
from sksurv.nonparametric import kaplan_meier_estimator, nelson_aalen_estimator
from sksurv.util import Surv

import skgraph as sg


def encoded(n):
    X, y = sg.make_cohort(n, random_state=0)
    return sg.TableEncoder().fit_transform(X), y


def test_logrank_is_scikit_survivals_forest():
    X, y = encoded(200)
    ours = sg.SurvivalForest(10, split="logrank", random_state=0).fit(X, y)
    theirs = RandomSurvivalForest(10, min_samples_leaf=15, random_state=0).fit(X, y)
    for method in ("predict_survival_function", "predict_cumulative_hazard_function"):
        assert_array_equal(getattr(ours, method)(X, True), getattr(theirs, method)(X, True))
    assert_array_equal(ours.predict(X), theirs.predict(X))
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


def test_the_default_ranks_as_well_as_logrank():
    X, y = encoded(2600)
    quick, exact = (
        sg.SurvivalForest(40, split=split, random_state=0)
        .fit(X[:600], y[:600])
        .score(X[600:], y[600:])
        for split in ("scores", "logrank")
    )
    assert quick > exact - 0.01 > 0.65


def test_a_leaf_gives_the_kaplan_meier_curve_of_its_sample():
    rng = np.random.default_rng(0)
    X, y = np.zeros((200, 1)), Surv.from_arrays(rng.random(200) < 0.6, rng.integers(1, 30, 200))
    forest = sg.SurvivalForest(1, random_state=0).fit(X, y)
    sample = y[forest._forest.trees.forest.estimators_samples_[0]]
    times, survival = kaplan_meier_estimator(sample["event"], sample["time"])
    _, hazard = nelson_aalen_estimator(sample["event"], sample["time"])
    assert_allclose(forest.predict_survival_function(X[:1], times=times)[0], survival, atol=1e-6)
    assert_allclose(forest.predict_cumulative_hazard_function(X[:1], times=times)[0], hazard, 1e-5)


@pytest.mark.parametrize("split", ["scores", "logrank"])
def test_step_functions_agree_with_chosen_times(split):
    X, y = encoded(500)
    forest = sg.SurvivalForest(5, split=split, random_state=0).fit(X, y)
    times = [2000, 365, y["time"].max()]
    expected = [curve(times) for curve in forest.predict_survival_function(X[:4])]
    assert_allclose(forest.predict_survival_function(X[:4], times=times), expected)
    assert_array_equal(forest.predict_survival_function(X[:4], times=[0]), 1)


@pytest.mark.slow
def test_size_and_memory_are_linear_with_all_distinct_times():
    X, y = encoded(20_000)
    forest = sg.SurvivalForest(5, random_state=0)
    model = sg.HorizonRisk(forest, horizon=1096).fit(X, y)
    assert len(pickle.dumps(model)) < 20 * 20_000 * 5
    many = np.tile(X, (5, 1))
    tracemalloc.start()
    risk = model.predict(many)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert risk.mean() == pytest.approx(model.event_rate_, abs=0.01)
    assert peak < 60e6


def test_the_linear_index_adds_up_small_effects_at_any_scale_and_with_gaps():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1500, 40))
    y = Surv.from_arrays(np.ones(1500, bool), rng.exponential(np.exp(0.25 * X.sum(axis=1))))
    X = np.where(rng.random(X.shape) < 0.05, np.nan, X * np.logspace(-3, 3, 40))
    plain, indexed = (
        sg.SurvivalForest(30, linear_index=on, random_state=0).fit(X[:700], y[:700])
        for on in (False, True)
    )
    assert indexed.score(X[700:], y[700:]) > plain.score(X[700:], y[700:]) + 0.04
