"""Survival functions at the end of a pipeline, and the integrated Brier score."""

import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sksurv.metrics import as_integrated_brier_score_scorer, integrated_brier_score

import skgraph as sg

TIMES = [200.0, 500.0, 1096.0]


@pytest.fixture(scope="module")
def untied():
    X, y = sg.make_cohort(300, random_state=0)
    time = y["time"] + np.random.default_rng(0).random(len(y))
    return sg.TableEncoder().fit_transform(X), sg.make_outcome(y["event"], time)


def curve_of(name):
    return sg.RiskCurve(sg.create(name), times=TIMES)


@pytest.mark.parametrize("model", [sg.CoxModel(), curve_of("cox"), curve_of("logistic")])
def test_the_integrated_brier_score_is_scikit_survivals(untied, model):
    X, y = untied
    pipeline = make_pipeline("passthrough", model)
    theirs = as_integrated_brier_score_scorer(pipeline, TIMES).fit(X, y)
    ours = sg.integrated_brier_scorer(TIMES)(theirs.estimator_, X, y)
    assert ours == pytest.approx(theirs.score(X, y))
    values = theirs.estimator_.predict_survival_function(X, times=TIMES)
    assert ours == pytest.approx(-integrated_brier_score(y, y, values, TIMES))


def test_it_averages_the_brier_scores_with_competing_events_late_entry_and_weights(untied):
    X, y = untied
    rows = np.arange(len(y))
    competing, entry = ~y["event"] & (rows % 3 == 0), y["time"] / 2 * (rows % 2)
    y = sg.make_outcome(y["event"], y["time"], competing=competing, entry=entry)
    model, weight = sg.CoxModel().fit(X[:, :3], y), 1 + rows % 4
    a, b, c = (sg.horizon_brier_scorer(time)(model, X[:, :3], y, weight) for time in TIMES)
    scorer = pickle.loads(pickle.dumps(sg.integrated_brier_scorer(np.array(TIMES))))
    expected = (300 * (a + b) + 596 * (b + c)) / 2 / 896
    assert scorer(model, X[:, :3], y, weight) == pytest.approx(expected)


def test_an_early_time_needs_no_event(untied):
    X, y = untied
    scorer = sg.integrated_brier_scorer([y["time"].min() / 2, 1096])
    scores = cross_val_score(sg.CoxModel(), X[:, :3], y, scoring=scorer, cv=2, error_score="raise")
    assert ((scores < 0) & (scores > -0.25)).all()


def test_a_risk_curves_functions_step_at_its_times(untied):
    X, y = untied
    model = curve_of("logistic").fit(X, y)
    spared = 1 - model.predict_risk(X[:4])
    assert_allclose(model.predict_survival_function(X[:4], return_array=True), spared)
    assert_allclose(model.predict_cumulative_hazard_function(X[:4], True), -np.log(spared))
    first = model.predict_survival_function(X[:4])[0]
    assert_allclose(first([0, 199, *TIMES]), [1, 1, *spared[0]])
    with pytest.raises(ValueError, match="must be within"):
        first(1097)
    with pytest.raises(ValueError, match="by 200, 500 and 1096, not by 365"):
        model.predict_survival_function(X, times=[365, 500])


def test_a_cox_models_function_stays_level_after_the_last_event(untied):
    X, y = untied
    (curve,) = sg.CoxModel().fit(X[:, :3], y).predict_survival_function(X[:1, :3])
    assert curve(1e6) == curve.y[-1] < 1


def test_misuse_is_explained(untied):
    X, y = untied
    for times, said in [([365], "two or more"), ([5, 1], "rising"), (365, "rising")]:
        with pytest.raises(ValueError, match=said):
            sg.integrated_brier_scorer(times)
    one = sg.HorizonRisk(sg.create("logistic"), horizon=1096).fit(X, y)
    with pytest.raises(ValueError, match="the same times, with RiskCurve"):
        sg.integrated_brier_scorer(TIMES)(one, X, y)
    with pytest.raises(ValueError, match="reaches the horizon"):
        sg.integrated_brier_scorer([365, 1e6])(sg.CoxModel().fit(X[:, :3], y), X[:, :3], y)


@pytest.mark.slow
def test_a_pipeline_has_the_method_for_a_user_who_never_imports_scikit_survival():
    script = (
        "import pickle, sys; from sklearn.pipeline import Pipeline;"
        "Pipeline([('model', pickle.load(sys.stdin.buffer))]).predict_survival_function"
    )
    subprocess.run([sys.executable, "-c", script], input=pickle.dumps(curve_of("cox")), check=True)
