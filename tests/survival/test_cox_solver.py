import numpy as np
import pytest
from scipy import linalg, optimize
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skgraph as sg
from skgraph.survival import Outcome, cox_effects, cox_ratios, make_outcome


def test_effects_are_scikit_survivals_with_ties():
    X, y = sg.load_gbsg2()
    terms, y = X[["age", "pnodes", "tsize"]].to_numpy(), make_outcome(y["event"], y["time"] // 90)
    expected = CoxPHSurvivalAnalysis(alpha=1 / 9, ties="efron").fit(terms, y).coef_
    assert cox_effects(terms, Outcome.of(y))[0] == pytest.approx(expected, abs=1e-6)


def test_errors_are_the_spread_over_cohorts():
    rng, found = np.random.default_rng(0), []
    for _ in range(300):
        terms = rng.normal(size=(200, 1))
        time = rng.exponential(np.exp(-0.5 * terms[:, 0]))
        found.append(np.ravel(cox_effects(terms, Outcome(time < 1, time.clip(max=1)))))
    effects, errors = np.transpose(found)
    assert errors.mean() == pytest.approx(effects.std(), rel=0.12)


def has_estimate(terms, y):
    """Tell by linear programming which terms the likelihood pins down, earlier repeats first."""
    cases = np.flatnonzero(y.event)
    gaps = [terms[i] - terms[(y.start < y.time[i]) & (y.time >= y.time[i])] for i in cases]
    gaps = np.unique(np.vstack(gaps), axis=0)
    ranks = [np.linalg.matrix_rank(gaps[:, : j + 1], 1e-9) for j in range(terms.shape[1])]
    found = np.diff(ranks, prepend=0) > 0
    gaps = gaps[:, found]
    n_pairs, n_terms = gaps.shape
    # Find the direction that orders the most pairs strictly, and none wrongly.
    is_ordered = optimize.linprog(
        np.r_[np.zeros(n_terms), -np.ones(n_pairs)],
        np.c_[-gaps, np.eye(n_pairs)],
        np.zeros(n_pairs),
        bounds=[(None, None)] * n_terms + [(0, 1)] * n_pairs,
    ).x[n_terms:]
    free = linalg.null_space(gaps[is_ordered < 0.5], 1e-9)
    found[found] = np.linalg.norm(free, axis=1) < 1e-7
    return found


def test_a_ratio_is_given_exactly_when_it_exists():
    rng, n, kinds = np.random.default_rng(0), 16, set()
    for _ in range(40):
        terms = np.c_[rng.normal(size=n), rng.random((n, 3)) < [0.5, 0.15, 0.9]]
        terms = np.c_[terms, terms[:, 1] - terms[:, 2], terms[:, 2] * rng.lognormal(size=n)]
        time = rng.integers(1, 12, n).astype(float)
        entry = time * rng.random(n) * (rng.random(n) < rng.choice([0, 0.6]))
        y = Outcome(np.arange(n) < rng.integers(3, 14), time, entry=entry)
        effects, errors = cox_ratios(terms, y)
        expected = has_estimate(terms, y).tolist()
        assert np.isfinite(effects).tolist() == np.isfinite(errors).tolist() == expected
        kinds.add(sum(expected))
    assert kinds == {1, 2, 3, 4, 5}


def test_rows_with_a_gap_are_left_out():
    X, y = sg.load_gbsg2()
    terms, y = X[["age", "pnodes"]].to_numpy(float, copy=True), Outcome.of(y)
    expected = cox_ratios(terms[50:], y[50:])
    terms[:50, 0] = np.nan
    np.testing.assert_allclose(cox_ratios(terms, y), expected)
