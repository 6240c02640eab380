"""Times that differ only by rounding, as when they are one age less another."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import skgraph as sg
from skgraph.survival import Outcome, concordance, horizon_auc, horizon_brier, life_cells

N = 240
ROWS = np.arange(N)
X = pd.DataFrame({"x": ROWS * 7 % 11 / 10})
TIMES = (1 + ROWS * 13 % 25 + ROWS * 7 % 11 * 2) / 10
ENTRIES = np.floor(TIMES * (ROWS % 3) * 3) / 10
BORN = (400 + ROWS * 37 % 450) / 10


def outcomes(late=False, competing=False):
    """Return follow-up as one age less another, and the same as it was meant."""
    noisy = [(BORN + own).round(1) - BORN for own in (TIMES, ENTRIES)]
    assert len(set(noisy[0])) > 1.5 * len(set(TIMES))
    other = ROWS % 8 == 0 if competing else None
    return [
        sg.make_outcome(ROWS % 4 > 0, time, competing=other, entry=entry if late else None)
        for time, entry in (noisy, (TIMES, ENTRIES))
    ]


def test_close_times_are_tied_as_in_r():
    # aeqSurv(Surv(c(63.3 - 60.1, 75.3 - 72.1, 3.2 + 1e-6, 3.2 + 3e-6, 500), rep(1, 5)))
    time = np.array([63.3 - 60.1, 75.3 - 72.1, 3.2 + 1e-6, 3.2 + 3e-6, 500])
    found = Outcome(np.ones(5, bool), time).tied().time
    assert found.tolist() == [63.3 - 60.1] * 3 + [3.2 + 3e-6, 500]


def test_the_curve_and_the_ratio_are_rs():
    y = outcomes(late=True)[0]
    # summary(survfit(Surv(entry, time, event) ~ 1, conf.type = "log-log"), times = c(1.25, 3.25))
    expected = [[0.78789111, 0.70918708, 0.84756699], [0.23058586, 0.17412183, 0.29188548]]
    assert_allclose(1 - sg.incidence(y, [1.25, 3.25])[["risk", "upper", "lower"]], expected, 1e-6)
    # fit <- coxph(Surv(entry, time, event) ~ x); cox.zph(fit)
    model = sg.CoxModel().fit(X, y)
    assert_allclose(model.summary()[["coef", "se"]], [[-2.6203086, 0.30564529]], 1e-6)
    assert_allclose(model.check_proportional_hazards()["chi_square"], 0.093764038, 1e-6)


@pytest.mark.parametrize("fields", [(False, False), (True, False), (False, True), (True, True)])
def test_curves_weights_and_scores_ignore_rounding(fields):
    noisy, clean = outcomes(*fields)
    grid, risk = np.arange(1, 45) / 10, 1 - X["x"].to_numpy()
    assert_allclose(sg.incidence(noisy, grid), sg.incidence(clean, grid), atol=1e-12)
    for horizon in (1.2, 2.3, 3.2, 0.7 * 3):
        exact = round(horizon, 1)
        found, expected = Outcome.of(noisy), Outcome.of(clean)
        assert found.risk_by(horizon) == pytest.approx(expected.risk_by(exact), abs=1e-12)
        for method in ("event_by", "censored_before", "controls", "training_labels"):
            assert_allclose(getattr(found, method)(horizon), getattr(expected, method)(exact))
        for score in (horizon_auc, horizon_brier, concordance):
            assert score(noisy, risk, horizon) == pytest.approx(score(clean, risk, exact), 1e-12)
    assert concordance(noisy, risk) == concordance(clean, risk)
    folds = [next(sg.SurvivalKFold().split(X, y))[1] for y in (noisy, clean)]
    assert_array_equal(*folds)


@pytest.mark.parametrize(
    ("model", "fields"),
    [
        (sg.CoxModel(), (True, True)),
        (sg.SurvivalForest(3, random_state=0), (True, True)),
        (sg.SurvivalForest(3, split="histogram", random_state=0), (False, False)),
        (sg.SurvivalForest(3, split="logrank", random_state=0), (False, False)),
    ],
)
def test_models_ignore_rounding(model, fields):
    times = np.arange(1, 45) * 0.1 - 1e-13
    noisy, clean = outcomes(*fields)
    assert_allclose(
        model.fit(X, noisy).predict_survival_function(X[:11], times=times),
        model.fit(X, clean).predict_survival_function(X[:11], times=times.round(1)),
        atol=1e-9,
    )


def test_a_private_route_looks_at_each_time_alone():
    # With the second patient, R's rule would carry the third back across the end at 1.
    y = sg.make_outcome([1, 1, 1, 0], [1, 1 + 3e-6, 1 + 6e-6, 1000])
    assert len(set(Outcome.of(y).tied().time)) == 2
    assert_array_equal(Outcome.of(y).y, y)
    assert life_cells(Outcome.of(y), np.array([1.0, 2.0])).tolist() == [1, 3, 3, 4]
    curve = sg.PrivateKaplanMeier(1, times=[1.2, 2.3, 3.2], random_state=0)
    assert_array_equal(*(curve.fit(own).survival_ for own in outcomes()))


def test_follow_up_of_no_length_but_for_rounding():
    with pytest.raises(ValueError, match="never at risk"):
        sg.incidence(sg.make_outcome([1], [75.3 - 72.1], entry=[63.3 - 60.1]), [4])
    y = sg.make_outcome([1, 0], [0.3 - 0.1 - 0.2, 1])
    assert sg.incidence(y, [0])["risk"].item() == 0.5
