import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis

import skgraph as sg
from skgraph.survival import Outcome, cox_effects, make_outcome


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
