"""The private model on vectors learns the right risks, and refuses what it cannot learn from."""

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import normalize

import skgraph as sg
from skgraph.models.private._network import PatientLoss
from skgraph.models.private_vectors._descent import Cause
from skgraph.models.private_vectors._directions import allotted


def cohort(n, width=6, seed=0):
    """Return vectors of length one whose columns fall in spread, their scores, and a generator."""
    rng = np.random.default_rng(seed)
    X = normalize(rng.normal(size=(n, width)) / np.arange(1, width + 1) ** 0.5)
    score = X[:, 0] - X[:, 2] + X[:, 5]
    return X, score / score.std(), rng


def labelled(n, **options):
    X, score, rng = cohort(n, **options)
    risk = expit(score - 2)
    return X, (rng.random(n) < risk).astype(int), risk


def model(epsilon=1, **params):
    return sg.PrivateVectorModel(epsilon, random_state=0, **params)


def error(found, truth):
    return np.sqrt(np.mean((found - truth) ** 2))


def test_it_becomes_logistic_regression_as_epsilon_grows():
    X, y, _ = labelled(1000)
    X = 0.7 * X + 0.1
    plain = LogisticRegression(C=np.inf, tol=1e-8).fit(X, y).predict_proba(X)
    errors = [error(model(epsilon).fit(X, y).predict_proba(X), plain) for epsilon in (1, 30, 1e5)]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < 0.001


def test_the_risks_are_near_the_truth_at_epsilon_one():
    X, y, risk = labelled(4000, width=60)
    found = model().fit(X, y).predict_proba(X)[:, 1]
    assert found.mean() == pytest.approx(risk.mean(), abs=0.015)
    assert error(found, risk) < 0.45 * risk.std()


def test_public_vectors_give_the_directions_and_the_length():
    X, y, risk = labelled(3000, width=40)
    # One common factor and an offset hide the signal, in a unit that is far from one.
    rng = np.random.default_rng(1)
    X = 100 * (X + 2 * rng.normal(size=(len(X), 1)) + 3)
    errors = [
        error(model(public=public).fit(X[500:], y[500:]).predict_proba(X)[:, 1], risk)
        for public in (X[:500], None)
    ]
    assert errors[0] < 0.8 * errors[1]


def test_narrow_columns_that_add_up_to_a_wide_direction_are_not_left_out():
    rng = np.random.default_rng(0)
    score = rng.normal(size=1500)
    X = np.c_[rng.normal(size=(1500, 100)) / 11, np.outer(score, np.full(100, 0.04))]
    found = model().fit(X, rng.random(1500) < expit(score - 1)).predict_proba(X)[:, 1]
    assert np.corrcoef(found, score)[0, 1] > 0.85


def test_vectors_that_tell_nothing_give_everyone_the_event_rate():
    X, y = np.full((200, 4), 0.5), np.arange(200) < 60
    for seed in range(3):
        fitted = sg.PrivateVectorModel(1e3, random_state=seed).fit(X, y)
        assert_allclose(fitted.predict_proba(X)[:, 1], 0.3, atol=0.005)


def test_it_gives_the_true_incidence_with_competing_events_and_late_entry():
    X, score, rng = cohort(5000)
    hazards = np.c_[0.25 * np.exp(0.8 * score), 0.3 * np.exp(X[:, 1]), np.full(len(X), 0.3)]
    ends = rng.exponential(1 / hazards)
    entry = rng.uniform(0, 0.8, len(X)) * (rng.random(len(X)) < 0.6)
    seen = entry < ends.min(axis=1)
    way = ends[seen].argmin(axis=1)
    y = sg.make_outcome(way == 0, ends[seen].min(axis=1), competing=way == 1, entry=entry[seen])
    times = np.array([0.4, 1])
    both = hazards[:, :2].sum(axis=1, keepdims=True)
    truth = hazards[:, :1] / both * -np.expm1(-both * times)
    found = sg.RiskCurve(model(5), times=times.tolist()).fit(X[seen], y).predict_risk(X)
    assert_allclose(found.mean(axis=0), truth.mean(axis=0), atol=0.015)
    assert error(found, truth) < 0.035


def test_alone_it_gives_what_it_does_under_horizon_risk():
    X, y, _ = labelled(100)
    y, groups = sg.make_outcome(y == 1, 1 + X[:, 1]), np.arange(100) // 2
    alone = model(horizon=1).fit(X, y, groups).predict_proba(X)[:, 1]
    assert_allclose(sg.HorizonRisk(model(), horizon=1).fit(X, y, groups=groups).predict(X), alone)
    with pytest.raises(ValueError, match="give a horizon"):
        model().fit(X, y)


def test_risks_are_those_of_rows_when_each_event_brings_another_row():
    # As with readmissions. To average each patient's rows would give about half the risk.
    rng = np.random.default_rng(0)
    n_rows = rng.geometric(0.65, 3000)
    groups = np.repeat(np.arange(3000), n_rows)
    y = np.r_[groups[1:] == groups[:-1], False]
    X = cohort(len(y))[0]
    assert model(3).fit(X, y, groups).predict_proba(X)[:, 1].mean() == pytest.approx(0.35, abs=0.02)


def test_the_residuals_are_the_slopes_of_the_other_private_models_loss():
    rng = np.random.default_rng(0)
    cause = Cause(rng.random((50, 3)) < 0.4, rng.random((50, 3)), rng.uniform(1e-6, 1, (50, 3)))
    log_odds = torch.tensor(rng.normal(size=(50, 3)) * 5, requires_grad=True)
    PatientLoss()(log_odds, *map(torch.tensor, cause)).sum().backward()
    assert_allclose(cause.residuals(log_odds.detach().numpy()), log_odds.grad, atol=1e-9)


@pytest.mark.parametrize("privacy", [1e-4, 0.01, 1])
def test_no_other_shares_of_the_budget_learn_more(privacy):
    priors = np.array([0.1, 0.6, 0.01, 0.25, 0.04])

    def unlearnt(shares):
        return -np.sum(priors**2 * shares / ((priors + 0.02) * shares + privacy))

    whole = {"type": "eq", "fun": lambda shares: shares.sum() - 1}
    best = minimize(unlearnt, np.full(5, 0.2), bounds=[(0, 1)] * 5, constraints=whole, tol=1e-14)
    assert_allclose(allotted(priors, 0.02, privacy), best.x, atol=1e-4)


X, Y, _ = labelled(40)
NAMED = pd.DataFrame(X).add_prefix("v")
PAIRS = pd.Index(np.arange(40) // 2, name="patient_id")


@pytest.mark.parametrize(
    ("params", "data", "text"),
    [
        ({"epsilon": 0}, (X, Y), "epsilon"),
        ({"delta": 1}, (X, Y), "delta"),
        ({"public": X[:, :3]}, (X, Y), "public has 3 columns, and X has 6"),
        ({"public": np.ones((5, 6))}, (X, Y), "all the same"),
        ({"public": np.full((5, 6), np.nan)}, (X, Y), "public contains NaN"),
        ({"public": X.astype(np.float32)[:30]}, (X.astype(np.float32), Y), "30 of the vectors"),
        ({"public": NAMED.iloc[:, ::-1]}, (NAMED, Y), "in the same order"),
        ({}, (X, np.arange(40) % 3), "Only binary"),
        ({}, (X, Y, np.arange(39)), "40 rows, but groups has 39"),
        ({}, (X, Y, [None, *range(39)]), "some are missing"),
        ({}, (pd.DataFrame(X, PAIRS), Y), "belong to 20 patients.*as groups"),
        ({}, (pd.DataFrame(X, PAIRS), Y, np.arange(40)), "parts the rows of one patient"),
    ],
)
def test_bad_input_is_refused_and_leaves_no_guarantee(params, data, text):
    fitted = model().fit(X, Y).set_params(**params)
    with pytest.raises(ValueError, match=text):
        fitted.fit(*data)
    assert sg.guarantee_of(fitted) is None


def test_labels_from_the_data_void_the_guarantee():
    with pytest.warns(sg.PrivacyWarning, match="Give y as 0 and 1"):
        fitted = sg.PrivateVectorModel().fit(X, np.where(Y, "dead", "alive"))
    assert fitted.guarantee_.void
    assert not sg.PrivateVectorModel().fit(X, Y == 1).guarantee_.void
