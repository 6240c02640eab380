"""Figures that overflow or rounding would spoil in a very large cohort."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import roc_auc_score

import skgraph as sg
from skgraph.survival import Outcome, horizon_auc


@pytest.mark.parametrize("n", [10**7, 4 * 10**9])
@pytest.mark.parametrize("competing", [0, 1])
def test_the_error_is_binomial_when_nobody_is_censored_early(n, competing):
    y = sg.make_outcome([1, 1, 0, 0], [1, 2, 2, 3], competing=[0, 0, competing, 0])
    counts = np.array([1, n // 5, competing * n // 10, 0])
    counts[-1] = n - counts.sum()
    table = Outcome.of(y).risk_table(counts)
    table = table._replace(at_risk=table.at_risk.astype(int))
    risk = counts[:2].cumsum() / n
    assert_allclose(table.error(np.array([1, 2])), np.sqrt(risk * (1 - risk) / n), 1e-6)


@pytest.mark.slow
def test_the_interval_of_millions_of_patients_is_greenwoods():
    n = 2_500_000
    event = np.arange(n) < n // 5
    found = sg.incidence(sg.make_outcome(event, 2 - event), [1]).iloc[0]
    assert found["upper"] - found["lower"] == pytest.approx(3.92 * np.sqrt(0.16 / n), 1e-4)


def test_risks_that_crowd_together_are_not_all_tied():
    rng = np.random.default_rng(0)
    share = rng.random(20_000)
    event = rng.random(20_000) < share
    found = horizon_auc(sg.make_outcome(event, 2 - event), 1e-5 * share, 1.5)
    assert found == pytest.approx(roc_auc_score(event, share), abs=1e-3)


def test_times_that_crowd_together_are_not_all_tied():
    time = np.linspace(0, 1e-4, 20_000)
    found = sg.incidence(sg.make_outcome(np.ones(20_000), time), [5e-5])
    assert found["risk"].item() == pytest.approx(0.5, abs=0.002)


def test_a_large_leaf_keeps_its_curve():
    n = 300_000
    event = np.arange(n) % 10 == 0
    forest = sg.SurvivalForest(1, linear_index=False, random_state=0)
    forest.fit(np.zeros((n, 1)), sg.make_outcome(event, 2 - event))
    assert forest._forest.histograms.sum() == pytest.approx(1, abs=1e-6)
    assert forest.predict_survival_function([[0]], times=[1]).item() == pytest.approx(0.9, 0.002)
