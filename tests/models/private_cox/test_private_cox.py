"""The private Cox model gives Cox's answers, and intervals that allow for its noise."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal

import skgraph as sg
from skgraph.guarantees import Allowance, Noise
from skgraph.models.private_cox._census import Clock
from skgraph.models.private_cox._sums import TIME_WEIGHT, Guess, Patients
from skgraph.survival import Outcome

DOMAINS = {"age": (0, 120), "arm": ["a", "b", "c"], "idle": (-50, 50)}
TRUTH = np.array([0.04, -0.5, 0.3, 0])
END = 10
NO_NOISE = 1e4


def cohort(n, seed=0, kind="plain"):
    rng = np.random.default_rng(seed)
    age, arm = rng.normal(60, 10, n), rng.integers(3, size=n)
    X = pd.DataFrame({"age": age, "arm": np.array(DOMAINS["arm"])[arm]})
    X["idle"] = age / 20 + rng.normal(size=n)
    time = rng.exponential(8 * np.exp(-np.c_[age - 60, arm == 1, arm == 2] @ TRUTH[:3]))
    if kind == "drift":
        time = np.where(arm == 2, time**2 / 4, time)
    other = rng.exponential(15 * np.exp(X["idle"] / 2 - 1.5)) if kind == "competing" else np.inf
    stop = np.minimum(np.minimum(time, other), rng.uniform(3, 14, n))
    if kind == "competing":
        return X, sg.make_outcome(time == stop, stop, competing=np.asarray(other == stop))
    if kind == "entry":
        entry = rng.uniform(-1, 2 + 2 * arm).clip(0)
        seen = entry < stop - 1e-3
        return X[seen], sg.make_outcome((time == stop)[seen], stop[seen], entry=entry[seen])
    return X, sg.make_outcome(time == stop, stop)


def private(epsilon=1.0, **params):
    params = {"domains": DOMAINS, "max_time": END, "random_state": 0} | params
    return sg.PrivateCoxModel(epsilon, **params)


@pytest.mark.parametrize("kind", ["plain", "drift", "entry", "competing"])
def test_without_noise_it_is_cox_censored_at_max_time(kind):
    X, y = cohort(2500, kind=kind)
    model = private(NO_NOISE).fit(X, y)
    plain = sg.CoxModel(reference={"arm": "a"}).fit(X, Outcome.of(y).until(END).y)
    for cause in ["event", "competing"] if kind == "competing" else ["event"]:
        own, exact = model.summary(cause), plain.summary(cause)
        assert own.index.equals(exact.index)
        assert own.columns.equals(exact.columns)
        assert (abs(own["coef"] - exact["coef"]) < 0.2 * exact["se"]).all()
        assert_allclose(own["se"], exact["se"], rtol=0.07)
    curves = [own.predict_survival_function(X[:50], times=[0, 2, 5, END]) for own in (model, plain)]
    assert_allclose(*curves, atol=0.025)


def exact_sums(terms, outcome):
    allowance = Allowance(1, 1e-6, Noise(0))
    allowance.measure = lambda sums, share: sums
    return Patients(terms, outcome, allowance)


def test_the_sums_are_those_of_their_equations():
    rng = np.random.default_rng(0)
    edges, hazards = np.linspace(0, 1, 41), rng.uniform(0.01, 0.05, 40)
    shapes = np.c_[np.ones(40), np.linspace(-1, 1, 40)]
    effects, levels, means, basis = (rng.normal(size=size) / 2 for size in (3, 2, (2, 3), (3, 3)))
    guess = Guess(
        Clock(edges, hazards, edges[1:], 1), shapes, effects, levels, means, basis, np.ones(5)
    )
    terms, time, event = rng.normal(size=(60, 3)), rng.uniform(0.3, 1, 60), rng.random(60) < 0.5
    entry = rng.uniform(-0.3, 0.3, 60).clip(0)
    score, information = np.zeros(5), np.zeros((5, 5))
    for z, start, stop, is_event in zip(terms, entry, time, event, strict=True):
        for low, high, hazard, b in zip(edges, edges[1:], hazards, shapes, strict=False):
            x = np.r_[basis.T @ (z - b @ means), TIME_WEIGHT * b]
            followed = max(min(stop, high) - max(start, low), 0) / (high - low)
            expected = followed * hazard * np.exp(z @ effects + b @ levels)
            observed = is_event and low < stop <= high
            score += x * (observed - expected)
            information += np.outer(x, x) * (0.3 * observed + 0.7 * expected)
    patients = exact_sums(terms, Outcome(event, time, entry=entry))
    assert_allclose(patients.score(guess, 1e6, 1), score)
    matrix, lost = patients.information(guess, 1e6, 0.3, 1e6, 1, 1)
    assert_allclose(matrix, information, atol=0.01 * information.max())
    assert lost == 0


def test_a_tight_bound_leaves_the_true_effect_the_root():
    rng, n = np.random.default_rng(0), 100_000
    terms = rng.exponential(size=(n, 1)) - 1
    time = rng.exponential(np.exp(-0.5 * terms[:, 0]))
    clock = Clock(np.array([0.0, 2]), np.array([2.0]), np.array([0.5]), n)
    guess = Guess(
        clock,
        np.ones((1, 1)),
        np.array([0.5]),
        np.zeros(1),
        np.zeros((1, 1)),
        np.eye(1),
        np.ones(2),
    )
    score = exact_sums(terms, Outcome(time < 2, time.clip(max=2))).score(guess, 1.2, 1)
    assert abs(score).max() < 3 * n**0.5
    clipped = (terms[:, 0] * ((time < 2) - time.clip(max=2) * np.exp(0.5 * terms[:, 0]))).clip(
        -1.2, 1.2
    )
    assert abs(clipped.sum()) > 10 * n**0.5


@pytest.mark.slow
def test_the_errors_are_as_large_as_they_are_said_to_be():
    fits = [private(random_state=seed).fit(*cohort(600, seed)).summary() for seed in range(50)]
    coef, se = (np.array([fit[name] for fit in fits]) for name in ("coef", "se"))
    assert 0.75 < np.sqrt(np.mean(((coef - TRUTH) / se) ** 2)) < 1.1
    plain = sg.CoxModel(reference={"arm": "a"}).fit(*cohort(600)).summary()["se"].to_numpy()
    assert 1.3 < np.median(se / plain) < 2


@pytest.mark.parametrize(("n", "epsilon"), [(1, 1), (40, 1), (2000, 0.01)])
def test_where_the_noise_swamps_a_term_nothing_is_claimed(n, epsilon):
    X, y = cohort(n)
    model = private(epsilon).fit(X, y)
    with sg.collect_notes() as notes:
        ratios = model.summary()
        model.plot()
    assert ratios[["lower", "upper", "p"]].to_numpy().tolist() == [[0, np.inf, 1]] * 4
    assert "nothing known of 'age', 'arm: b vs a'" in notes[0].fact
    assert np.isfinite(model.predict_survival_function(X, return_array=True)).all()


def test_a_category_that_nobody_has_and_a_repeated_column_get_no_tight_interval():
    X, y = cohort(5000)
    domains = DOMAINS | {"arm": ["a", "b", "c", "d"], "again": (0, 120)}
    with sg.collect_notes():
        errors = private(domains=domains).fit(X.assign(again=X["age"]), y).summary()["se"]
    assert errors["arm: d vs a"] > 1
    assert errors[["age", "again"]].min() > 0.05
    assert errors["arm: b vs a"] < 0.2


def test_the_terms_follow_the_columns_and_the_reference():
    X, y = cohort(2000)
    model = private(NO_NOISE, reference={"arm": "B"}).fit(X[["idle", "arm"]], y)
    assert list(model.summary().index) == ["idle", "arm: a vs b", "arm: c vs b"]
    assert model.references_ == {"arm": "b"}
    assert model.summary().loc["arm: a vs b", "coef"] == pytest.approx(0.5, abs=0.15)


def test_patients_with_a_gap_are_left_out_and_counted():
    X, y = cohort(3000)
    X.loc[:599, "age"] = np.nan
    with pytest.warns(sg.PrivacyWarning, match="leaves out 600 of 3000"):
        model = private().fit(X, y)
    with sg.collect_notes() as notes:
        model.summary()
    assert [(note.kind, note.count) for note in notes] == [("complete cases", model.n_complete_)]
    assert 0 < abs(model.n_complete_ - 2400) < 250
    assert np.isfinite(model.predict(X)).all()


def test_a_skewed_number_is_named():
    X, y = cohort(5000)
    model = private(domains=DOMAINS | {"idle": (0, 1e6)}).fit(X.assign(idle=np.exp(X["idle"])), y)
    with sg.collect_notes() as notes:
        model.summary()
    assert [note.fact.split(".")[0] for note in notes] == ["Skewed: 'idle'"]


def test_an_interval_allows_for_the_few_extreme_patients_who_decide_a_ratio():
    rng = np.random.default_rng(0)
    value = np.exp(0.6 * rng.normal(size=8000))
    time = rng.exponential(np.exp(-0.3 * value))
    # One patient in a thousand has an extreme value and an ordinary risk.
    value[:8] = 15
    X, y = pd.DataFrame({"value": value}), sg.make_outcome(time < 1, time.clip(max=1))
    exact = sg.CoxModel().fit(X, y).summary().loc["value"]
    model = sg.PrivateCoxModel(domains={"value": (0, 30)}, max_time=1, random_state=0).fit(X, y)
    with sg.collect_notes():
        found = model.summary().loc["value"]
    assert found["coef"] - 2 * found["se"] > exact["coef"]
    assert 0 < np.log(found["lower"]) < exact["coef"]


def test_a_risk_is_learnt_though_nobody_is_complete():
    X, y = cohort(3000)
    model = sg.HorizonRisk(private(), horizon=5).fit(X.assign(idle=np.nan), y)
    assert model.score(X, y) > 0.62
    with sg.collect_notes() as notes:
        model.estimator_.summary()
    assert "biases the hazard ratios" in notes[0].fact


def test_risks_and_curves_agree_and_end_at_max_time():
    X, y = cohort(3000)
    curve = sg.RiskCurve(private(max_time=None), times=[2, 5]).fit(X, y)
    model, risks = curve.estimator_, curve.predict_risk(X)
    assert model.max_time_ == 5
    assert_array_equal(risks, model.predict_risk(X))
    assert_allclose(risks.mean(axis=0), [Outcome.of(y).risk_by(time) for time in (2, 5)], atol=0.05)
    steps = model.predict_survival_function(X[:3])
    assert_allclose([step([0, 5]) for step in steps], np.c_[np.ones(3), 1 - risks[:3, 1]])
    with pytest.raises(ValueError, match="after max_time = 5"):
        model.predict_survival_function(X, times=[6])


def test_it_is_saved_whole(tmp_path):
    X, y = cohort(3000, kind="competing")
    model = private(4, random_state=None).fit(X, y)
    sg.save(model, tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops")
    assert_frame_equal(loaded.summary("competing"), model.summary("competing"))
    assert_array_equal(*(own.predict_survival_function(X[:5], True) for own in (model, loaded)))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"max_time": None}, "needs max_time"),
        ({"max_time": -1}, "max_time must be"),
        ({"horizon": 11}, "after max_time = 10"),
        ({"domains": None}, "domains has no entry"),
        ({"epsilon": 0}, "epsilon must be"),
        ({"delta": 1}, "delta must be"),
        ({"reference": {"arm": "z"}}, "has no category 'z'"),
        ({"reference": {"age": 60}}, "has no reference"),
        ({"reference": {"sex": "F"}}, "the table does not have"),
        ({"reference": "a"}, "must be a dict"),
        ({"domains": DOMAINS | {"arm": list(range(600))}}, "limit of 500 terms"),
        ({"domains": {name: ["a"] for name in DOMAINS}}, "there is no ratio"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        private(**params).fit(*cohort(20))


def test_weights_are_refused():
    with pytest.raises(TypeError, match="takes no 'sample_weight'"):
        private().fit(*cohort(20), sample_weight=np.ones(20))
