import numpy as np
import pandas as pd
import pytest
import torch
from follow_up import registry
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from skorch.callbacks import EpochScoring
from sksurv import metrics
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator
from torch_geometric.nn import SAGEConv

import skgraph as sg
from skgraph.models.sage._hazards import Baseline, HazardLoss
from skgraph.models.sage._ranks import Ranks
from skgraph.survival import Outcome

CPU = torch.device("cpu")


def network(**params):
    return sg.HinSAGESurvival(**{"n_members": 2, "hidden_size": 8, "random_state": 0} | params)


def unlinked(features):
    return sg.CohortGraph.from_edges(features, np.zeros((len(features),) * 2))


@pytest.fixture(scope="module")
def fitted():
    X, y = sg.make_cohort(300, missing=0.1, random_state=0)
    return make_pipeline(sg.KnowledgeGraphBuilder(), network()).fit(X, y), X, y


def in_whole_years(n, seed, competing=True, late=True):
    _, y, _ = registry(n, competing, late, seed)
    rounded = {"time": np.ceil, "entry": np.floor}
    return sg.make_outcome(**{name: rounded.get(name, np.copy)(y[name]) for name in y.dtype.names})


def test_outputs_of_zero_give_kaplan_meiers_curve_with_ties_and_late_entry():
    y = in_whole_years(200, 0, competing=False)
    times, survival = kaplan_meier_estimator(y["event"], y["time"], y["entry"])
    found = Baseline.of(Outcome.of(y)).risks(torch.zeros(3, 1).double(), times[:-3])
    assert_allclose(1 - found[0], survival[:-3])


def test_outputs_of_zero_give_aalen_and_johansens_curve():
    _, y, _ = registry(400, competing=True)
    times, risks = cumulative_incidence_competing_risks(y["event"] + 2 * y["competing"], y["time"])
    found = Baseline.of(Outcome.of(y)).risks(torch.zeros(6, 1).double(), times)
    assert_allclose(found[0], risks[1], atol=0.004)


def plain_likelihood(baseline, outputs, y):
    """Multiply each patient's chances, one time after another."""
    jumps, logs = np.diff(baseline.hazards), np.zeros(len(y))
    for i, row in enumerate(y):
        for j, time in enumerate(baseline.times):
            if row["entry"] < time <= row["time"]:
                shape = baseline.shapes[(baseline.cuts[1:] <= j).sum()]
                own = jumps[:, j] * np.exp(outputs[:, i].reshape(2, -1) @ shape)
                spared = np.exp(-own.sum())
                has_ended = time == row["time"] and (row["event"] or row["competing"])
                share = own[int(row["competing"])] / own.sum()
                logs[i] += np.log((1 - spared) * share if has_ended else spared)
    return logs


@pytest.mark.parametrize("seed", range(3))
def test_the_loss_is_the_likelihood_but_for_a_constant(seed):
    y, rng = in_whole_years(60, seed), np.random.default_rng(seed)
    baseline, weight = Baseline.of(Outcome.of(y)), rng.random(len(y))
    seen, totals = baseline.follow_up(y, CPU), []
    for outputs in rng.normal(size=(3, 6, len(y))):
        loss = HazardLoss()(torch.tensor(outputs[None]).float(), seen, torch.tensor(weight))
        totals.append(loss.item() + np.mean(weight * plain_likelihood(baseline, outputs, y)))
    assert np.ptp(totals) < 1e-5


@pytest.mark.parametrize("seed", range(5))
def test_any_outputs_give_risks_that_rise_within_0_and_1(seed):
    rng = np.random.default_rng(seed)
    y = registry(3 * 4**seed, competing=True, seed=seed)[1]
    y["event"][0], y["competing"][0] = True, False
    baseline = Baseline.of(Outcome.of(y))
    outputs = torch.tensor(rng.normal(size=(baseline.n_outputs, 50)) * np.geomspace(0.1, 1e3, 50))
    risks = baseline.risks(outputs, np.linspace(-1, 40, 200))
    assert (np.diff(risks) > -1e-12).all()
    assert not risks[:, 0].any()
    assert 0.9 < risks.max() <= 1


@pytest.mark.slow
def test_risks_are_the_true_ones_with_competing_events_and_late_entry():
    X, y, _ = registry(5000, competing=True, late=True)
    new, _, truth = registry(1000, competing=True, seed=1)
    model = make_pipeline(sg.KnowledgeGraphBuilder(), sg.RiskCurve(network(), times=[3, 10]))
    risks = 1 - model.fit(X, y).predict_survival_function(new, return_array=True)
    errors = risks - np.c_[truth(3), truth(10)]
    assert (abs(errors.mean(axis=0)) < 0.015).all()
    assert (abs(errors).mean(axis=0) < [0.015, 0.025]).all()


def test_mean_risks_are_kaplan_meiers_however_roughly_training_ends():
    X, y, _ = registry(1500)
    graph = sg.KnowledgeGraphBuilder().fit_transform(X)
    for seed in range(3):
        rough = network(learning_rate=0.1, max_epochs=1, batch_size=64, random_state=seed)
        risks = 1 - rough.fit(graph, y).predict_survival_function(graph, times=[3, 10, 20])
        assert_allclose(risks.mean(axis=0), sg.incidence(y, [3, 10, 20])["risk"], atol=0.012)


def test_it_learns_curves_that_cross():
    rng = np.random.default_rng(0)
    group = rng.integers(2, size=800)
    y = sg.make_outcome(np.ones(800, bool), rng.weibull(np.where(group, 3, 0.6)))
    graph = unlinked(np.eye(2)[group])
    curves = network().fit(graph, y).predict_survival_function(graph, times=[0.4, 1.5])
    found = [curves[group == own].mean(axis=0) for own in (0, 1)]
    assert_allclose(found, np.exp(-(np.array([0.4, 1.5]) ** np.array([[0.6], [3]]))), atol=0.08)


def test_scikit_survivals_scorers_take_the_pipeline(fitted):
    model, X, y = fitted
    y = sg.make_outcome(y["event"], y["time"] + np.random.default_rng(0).random(len(y)))
    model, times = clone(model).set_params(hinsagesurvival__max_epochs=3), [365, 730, 1096]
    for wrapper, scorer in [
        (metrics.as_integrated_brier_score_scorer(model, times), sg.integrated_brier_scorer(times)),
        (metrics.as_cumulative_dynamic_auc_scorer(model, [730]), sg.horizon_auc_scorer(730)),
    ]:
        assert wrapper.fit(X, y).score(X, y) == pytest.approx(scorer(wrapper.estimator_, X, y))
    theirs = metrics.concordance_index_censored(y["event"], y["time"], wrapper.predict(X))[0]
    assert wrapper.estimator_.score(X, y) == pytest.approx(theirs)
    assert theirs > 0.65


def test_every_form_of_a_curve_agrees_and_needs_no_other_patient(fitted):
    model, X, y = fitted
    times = model[-1].unique_times_
    assert_array_equal(times, np.unique(y["time"][y["event"]]))
    values = model.predict_survival_function(X[:5], return_array=True)
    functions = model.predict_survival_function(X[:5])
    assert_allclose([curve(times) for curve in functions], values)
    assert_allclose(functions[0]([0, 1e9]), [1, values[0, -1]])
    assert_allclose(np.exp(-model.predict_cumulative_hazard_function(X[3:4])[0](times)), values[3])
    assert_allclose(model.predict_survival_function(X, times=times[[9, 2]])[:5], values[:, [9, 2]])


def test_ten_horizons_take_one_fit(fitted, monkeypatch):
    model, X, y = fitted
    fits, fit = [], sg.HinSAGESurvival._fit
    monkeypatch.setattr(sg.HinSAGESurvival, "_fit", lambda *given: fits.append(1) or fit(*given))
    times = np.linspace(100, 1000, 10)
    curve = make_pipeline(sg.KnowledgeGraphBuilder(), sg.RiskCurve(network(), times=times))
    found = curve.fit(X, y).predict_survival_function(X, return_array=True)
    assert_allclose(found, model.predict_survival_function(X, times=times))
    assert fits == [1]


def test_vectors_are_named_and_hold_the_risk(fitted):
    model, X, _ = fitted
    vectors = model.transform(X)
    assert vectors.shape == (300, 3 + 2 * 8) == (300, len(model[-1].get_feature_names_out()))
    assert_allclose(model.transform(X[7:8]), vectors[7:8])
    assert pd.Series(vectors[:, 0]).corr(pd.Series(model.predict(X)), method="spearman") > 0.95
    assert vectors[:, 3:].std(axis=0).max() > 0


def test_the_unit_of_time_and_rows_of_weight_zero_change_nothing(fitted):
    model, X, y = fitted
    graph, weight = model[0].transform(X), np.arange(300) % 3 / 7
    first = network(max_epochs=2).fit(graph, y, weight)
    other = sg.make_outcome(y["event"] | (weight == 0), np.where(weight, y["time"] / 365, 0.1))
    second = network(max_epochs=2).fit(graph, other, weight * 10)
    assert_allclose(second.predict(graph), first.predict(graph), atol=1e-6)


def test_ranks_undo_any_skew_and_leave_categories_alone():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=2000)
    raw = np.c_[np.exp(2 * normal), rng.integers(3, size=2000), rng.random(2000)]
    ranks = Ranks.of(raw)
    found = ranks.features(raw)
    assert np.corrcoef(found[:, 0], normal)[0, 1] > 0.98
    assert_array_equal(found[:, 1:3], raw[:, 1:])
    assert found.shape[1] == 3 + ranks.n_added == 5
    assert ranks.features(np.array([[1e30, 0, 0]]))[0, 0] == found[:, 0].max()


def test_ranks_help_with_a_skewed_measurement():
    rng = np.random.default_rng(0)
    normal = rng.normal(size=(400, 1))
    y = sg.make_outcome(np.ones(400, bool), rng.exponential(np.exp(-normal[:, 0])))
    graph, scorer = unlinked(np.exp(3 * normal) / 90), sg.horizon_brier_scorer(1)
    scores = [scorer(network(ranks=own).fit(graph, y), graph, y) for own in (True, False)]
    assert scores[0] > scores[1] + 0.02


@pytest.mark.parametrize("use_caching", [True, False])
def test_a_callback_scores_held_out_rows_with_their_censoring(fitted, use_caching):
    model, X, y = fitted
    graph, seen = model[0].transform(X), []

    def scorer(net, X, y):
        seen.append(y)
        return sg.concordance_scorer()(net, X, y)

    watch = EpochScoring(scorer, name="c", use_caching=use_caching)
    found = network(n_members=5, max_epochs=3, conv=SAGEConv, n_layers=1, callbacks=[watch])
    assert found.fit(graph, y).history_[-1]["c"] > 0.6
    assert_array_equal(seen[0], y)


def test_training_goes_on_with_patients_whose_times_are_new(fitted):
    model, X, y = fitted
    graph, early = model[0].transform(X), np.arange(100)
    going = network(max_epochs=2, early_stopping=False).partial_fit(graph[early], y[early])
    before, times = going.score(graph, y), going.unique_times_
    going.set_params(max_epochs=8).partial_fit(graph[100:], y[100:])
    assert going.score(graph, y) > before
    assert len(going.history_) == 10
    assert_array_equal(going.unique_times_, times)
    with pytest.raises(ValueError, match="no competing event"):
        going.partial_fit(graph, sg.make_outcome(y["event"], y["time"], competing=~y["event"]))
    with pytest.raises(ValueError, match="ranks cannot change"):
        going.set_params(ranks=False).partial_fit(graph, y)


def test_a_saved_model_gives_the_same_curves(fitted, tmp_path):
    model, X, _ = fitted
    with pytest.warns(sg.PrivacyWarning):
        sg.save(model, tmp_path / "model.skops")
    opened = sg.load(tmp_path / "model.skops")
    assert_array_equal(opened.transform(X), model.transform(X))
    assert_array_equal(opened.predict(X), model.predict(X))


def test_misuse_is_explained(fitted):
    model, X, y = fitted
    graph = model[0].transform(X)
    with pytest.raises(ValueError, match="make_outcome"):
        network().fit(graph, y["event"])
    with pytest.raises(ValueError, match="No patient has the event"):
        network().fit(graph, y, ~y["event"])
    with pytest.raises(ValueError, match="inconsistent numbers"):
        network().fit(graph, y[1:])
    with pytest.raises(TypeError, match="Use HinSAGESurvival"):
        sg.GraphSAGESurvival().fit(graph, y)
    with pytest.raises(TypeError, match="graph builder before it"):
        network().fit(X, y)
    with pytest.raises(ValueError, match="not fitted"):
        network().predict_survival_function(graph)
