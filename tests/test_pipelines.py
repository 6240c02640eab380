"""Whole pipelines, in scikit-learn's tools and on awkward tables."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.inspection import permutation_importance
from sklearn.model_selection import GridSearchCV, cross_val_predict
from sklearn.pipeline import Pipeline, make_pipeline
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import skgraph as sg

H = 1096
MODELS = ["knowledge+hinsage", "snf+graphsage", "cosine+graphsage", "survival-forest", "logistic"]
pytestmark = pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")


def pipeline(name, privacy="passthrough", quick=True):
    builder, _, model = name.rpartition("+")
    model = sg.create(model, random_state=0)
    smaller = {"max_epochs": 4, "n_estimators": 20} if quick else {}
    model.set_params(**{key: n for key, n in smaller.items() if key in model.get_params()})
    graph = sg.create(builder) if builder else sg.TableEncoder()
    risk = sg.HorizonRisk(model, horizon=H)
    return Pipeline([("privacy", clone(privacy, safe=False)), ("graph", graph), ("model", risk)])


def noise(**params):
    return sg.LaplacePrivatizer(20, domains="from_data", random_state=0, **params)


PRIVACY = {"none": "passthrough", "k": sg.KAnonymizer(5), "noise": noise(noise="fit")}


@pytest.mark.slow
@pytest.mark.parametrize("privacy", PRIVACY.values(), ids=PRIVACY)
@pytest.mark.parametrize("name", MODELS)
def test_prediction_does_not_depend_on_the_batch(name, privacy):
    X, y = sg.make_cohort(260, missing=0.1, random_state=1)
    model = pipeline(name, privacy).fit(X[:200], y[:200])
    new = X[200:]
    risk = model.predict(new)
    assert risk.std() > 0.01
    order = np.random.default_rng(0).permutation(len(new))
    alone = [model.predict(new.iloc[[row]])[0] for row in range(8)]
    assert_allclose(alone, risk[:8], atol=1e-12)
    assert_allclose(model.predict(new.iloc[order]), risk[order], atol=1e-12)
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(new), risk)
    assert_array_equal(clone(model).fit(X[:200], y[:200]).predict(new), risk)


@pytest.mark.slow
@pytest.mark.parametrize("name", [*MODELS, "random-forest", "mlp"])
def test_risks_are_calibrated_and_near_the_truth(name):
    X, y, truth = sg.make_cohort(4000, censoring=0.5, return_risk=True, random_state=2)
    risk = pipeline(name, quick=False).fit(X[:2000], y[:2000]).predict(X[2000:])
    times, survival = kaplan_meier_estimator(y["event"][:2000], y["time"][:2000])
    assert risk.mean() == pytest.approx(1 - survival[times <= H][-1], abs=0.02)
    assert np.corrcoef(risk, truth[2000:])[0, 1] > 0.9


@pytest.mark.slow
@pytest.mark.parametrize("privacy", [*PRIVACY.values(), noise()], ids=[*PRIVACY, "both"])
@pytest.mark.parametrize("name", MODELS)
def test_awkward_table(name, privacy):
    X, y = sg.make_cohort(200, missing=0.2, random_state=3)
    rng = np.random.default_rng(0)
    X = X.rename(columns={"age": "age [years]", "sex": "sex (self reported)"}).assign(
        stage=pd.Categorical(X["stage"], ["I", "II", "III", "IV", "V"], ordered=True),
        diagnosis=X["diagnosis"].astype("string"),
        nodes=pd.array(rng.choice([0, 1, 5, None], 200).tolist(), "Int64"),
        smoker=pd.array(rng.choice([True, False, None], 200).tolist(), "boolean"),
        treated=rng.random(200) < 0.5,
        complete=rng.random(200),
        site=rng.choice(["a", "b"], 200),
        empty=np.nan,
        blank=None,
    )
    train, test = X[:150], X[150:].copy()
    test.loc[150, ["stage", "diagnosis", "blank", "empty"]] = ["V", "Z99", "late", 1.0]
    test.loc[151, ["complete", "site"]] = np.nan
    before = X.copy()
    risk = pipeline(name, privacy).fit(train, y[:150]).predict(test)
    assert risk.shape == (50,)
    assert ((risk >= 0) & (risk <= 1)).all()
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_set_output_changes_nothing(name, cohort):
    X, y = cohort
    X.columns = [10, 11, 12, 13, 14, 15]
    model = pipeline(name, sg.KAnonymizer(5, quasi_identifiers=[10, 14]))
    if name == "knowledge+hinsage":
        model.set_params(graph__relations=[14])
    plain = clone(model).fit(X, y).predict(X)
    assert_allclose(clone(model).set_output(transform="pandas").fit(X, y).predict(X), plain)
    with config_context(transform_output="pandas"):
        assert_allclose(clone(model).fit(X, y).predict(X), plain)


@pytest.mark.slow
def test_grid_search_with_three_scores_in_two_processes(cohort):
    scoring = {
        "auc": sg.horizon_auc_scorer(H),
        "brier": sg.horizon_brier_scorer(H),
        "concordance": sg.concordance_scorer(),
    }
    # test_cluster.py searches over a network in other processes, where torch is already loaded.
    model = pipeline("survival-forest", sg.KAnonymizer())
    search = GridSearchCV(
        model, {"privacy__k": [3, 90]}, scoring=scoring, refit="auc", cv=sg.SurvivalKFold(3)
    )
    serial, parallel = (clone(search).set_params(n_jobs=n).fit(*cohort) for n in (None, 2))
    assert parallel.best_params_ == {"privacy__k": 3}
    for score in scoring:
        key = f"mean_test_{score}"
        assert_allclose(parallel.cv_results_[key], serial.cv_results_[key], atol=1e-4)
    assert scoring["brier"](parallel, *cohort) == scoring["brier"](
        parallel.best_estimator_, *cohort
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS[:3])
def test_memory_reuses_the_graph(name, cohort, tmp_path, monkeypatch):
    model = pipeline(name, sg.KAnonymizer()).set_params(memory=str(tmp_path))
    first = clone(model).fit(*cohort).predict(cohort[0])
    monkeypatch.setattr(type(model["graph"]), "learn", None)
    assert_array_equal(clone(model).fit(*cohort).predict(cohort[0]), first)


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_no_test_row_reaches_a_fit(name, cohort):
    X, y = cohort
    model = pipeline(name, sg.KAnonymizer())
    risk = cross_val_predict(model, X, y, cv=2)
    # The first half is one test fold. Spoil it, all but ten rows.
    X.loc[10:149, ["age", "stage"]] = [1000.0, "other"]
    y[:150] = y[:150][::-1].copy()
    assert_allclose(cross_val_predict(model, X, y, cv=2)[:10], risk[:10], atol=1e-12)


@pytest.mark.parametrize("name", ["knowledge+hinsage", "cosine+graphsage", "survival-forest"])
def test_importance_prefers_a_real_binary_column_to_many_valued_noise(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"code": rng.integers(60, size=800).astype(str), "real": rng.choice(["no", "yes"], 800)}
    )
    y = Surv.from_arrays(
        np.ones(800, bool), rng.exponential(np.where(X["real"] == "yes", 700, 3000))
    )
    model = pipeline(name).fit(X[:500], y[:500])
    result = permutation_importance(model, X[500:], y[500:], n_repeats=3, random_state=0)
    importance = pd.Series(result.importances_mean, X.columns)
    assert importance["real"] > importance["code"] + 0.1


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("kind", ["k", "noise"])
def test_pickle_holds_no_raw_value(name, kind, cohort):
    X, y = cohort
    X = X[["marker", "noise", "stage"]]
    domains = {"marker": (-5, 5), "noise": (-5, 5), "stage": ["I", "II", "III", "IV"]}
    privacy = sg.KAnonymizer(3) if kind == "k" else sg.LaplacePrivatizer(5, domains=domains)
    model = pipeline(name, privacy).fit(X, y)
    stored = pickle.dumps(model)
    values = X["marker"].to_numpy()
    assert values[0].tobytes() in pickle.dumps(X)
    # Arrays are stored little-endian and Python floats big-endian.
    assert not any(v.tobytes() in stored or v.tobytes()[::-1] in stored for v in values)
    if "+" in name:
        held = model["graph"].reference_.features["patient"][:, 0]
        assert np.corrcoef(held, values)[0, 1] < 0.999


def test_a_graph_can_be_split_inside_the_last_step(cohort):
    model = pipeline("cosine+graphsage")
    search = GridSearchCV(model["model"], {"estimator__alpha": [1, 30]}, cv=sg.SurvivalKFold(2))
    model.set_params(model=search).fit(*cohort)
    assert search.best_score_ > 0.6


def test_a_model_of_numbers_refuses_a_graph(cohort):
    model = pipeline("cosine+survival-forest")
    with pytest.raises(TypeError, match="losing its edges"):
        model.fit(*cohort)


@pytest.mark.parametrize("name", ["survival-forest", "logistic"])
def test_a_missing_encoder_is_named(name, cohort):
    with pytest.raises(ValueError, match=r"'sex', 'stage', 'diagnosis'.*TableEncoder"):
        pipeline(name).set_params(graph="passthrough").fit(*cohort)


@pytest.mark.parametrize(
    "steps",
    [
        [sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=1096)],
        [sg.HorizonRisk(make_pipeline(sg.TableEncoder(), sg.create("logistic")), horizon=1096)],
        [sg.TableEncoder(), sg.SurvivalForest(5, random_state=0)],
        [sg.KAnonymizer(3), sg.CoxModel()],
        [sg.TrainOnRelease(sg.KAnonymizer(3), sg.CoxModel())],
    ],
)
def test_a_search_scores_the_same_with_metadata_routing(steps, cohort):
    search = GridSearchCV(make_pipeline(*steps), {}, cv=sg.SurvivalKFold(2, random_state=0))
    expected = search.fit(*cohort).best_score_
    with config_context(enable_metadata_routing=True):
        assert search.fit(*cohort).best_score_ == expected
