import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import clone
from sklearn.utils import get_tags

import skgraph as sg
from skgraph.guarantees._diffprivlib import import_diffprivlib
from skgraph.guarantees._noise import Noise

N = 100_000


def release(value, domain, n=N, epsilon=1.0, seed=0, **params):
    privatizer = sg.LaplacePrivatizer(epsilon, domains={"x": domain}, random_state=seed, **params)
    return privatizer.fit_transform(pd.DataFrame({"x": [value] * n}))["x"]


@pytest.mark.parametrize("name", ["Laplace", "Geometric"])
def test_default_noise_is_distributed_as_diffprivlibs(name):
    mechanism = getattr(import_diffprivlib().mechanisms, name)
    oracle = mechanism(epsilon=0.5, sensitivity=1000, random_state=1)
    expected = [oracle.randomise(300) for _ in range(10_000)]
    assert stats.ks_2samp(release(300, (0, 1000), epsilon=0.5), expected).pvalue > 0.01
    assert stats.ks_2samp(release(300, (0, 1000), epsilon=0.6), expected).pvalue < 0.001


def test_discrete_noise_has_the_exact_probabilities():
    draws = Noise(0).discrete_laplace(0.7, 400_000)
    values = np.arange(-4, 5)
    assert_allclose(
        [(draws == z).mean() for z in values], stats.dlaplace.pmf(values, 0.7), rtol=0.03
    )


def test_the_tail_is_not_cut_off(monkeypatch):
    draws = iter([0.0] * 20 + [0.5])
    monkeypatch.setattr(Noise, "uniform", lambda self, size: np.array([next(draws)]))
    assert Noise(0).exponential(1)[0] == pytest.approx(161 * np.log(2))


def test_neighbouring_inputs_land_on_one_grid():
    for value in (0, 1, 0.123456):
        steps = release(value, (0, 1), n=1000, seed=None) * 1000
        assert_allclose(steps, steps.round(), atol=1e-6)
    near_zero, near_one = (
        set(release(value, (0, 1)).loc[lambda x: x.between(0, 1)]) for value in (0, 1)
    )
    assert near_zero == near_one


def test_the_budgets_of_the_columns_add_up():
    X = pd.DataFrame({"a": 50.0, "b": -50.0, "c": "x"}, index=range(N))
    domains = {"a": (0, 100), "b": (-100, 1), "c": ["x", "y", "z"]}
    privatizer = sg.LaplacePrivatizer(1.5, domains=domains, random_state=0)
    out = privatizer.fit_transform(X)
    measured = [
        100 / (out["a"] - 50).abs().mean(),
        101 / (out["b"] + 50).abs().mean(),
        np.log((out["c"] == "x").mean() / (out["c"] == "y").mean()),
    ]
    assert_allclose(measured, 0.5, rtol=0.04)
    assert sum(privatizer.guarantee_.column_epsilon.values()) == 1.5
    assert abs(np.corrcoef(out["a"], out["b"])[0, 1]) < 0.02


@pytest.mark.parametrize(
    ("domain", "inputs"), [((0, 1), [0.0, 1.0, np.nan]), (["a", "b"], ["a", "b", None])]
)
def test_being_missing_is_protected_within_the_budget(domain, inputs):
    counts = []
    for seed, value in enumerate(inputs):
        out = release(value, domain, seed=seed, nullable=["x"])
        if isinstance(domain, tuple):
            out = pd.cut(out, [-np.inf, 0, 1, np.inf])
        counts.append(np.bincount(out.cat.codes + 1))
    loss = np.ptp(np.log(counts), axis=0)
    assert 0.6 < loss.max() < 1.03


@pytest.mark.parametrize(
    ("value", "domain", "mapped"),
    [(117, (0, 100), 100), (np.nan, (0, 100), 50), ("z", ["a", "b"], "a"), (None, ["a", "b"], "a")],
)
def test_a_value_outside_the_domain_is_mapped_by_a_fixed_rule(value, domain, mapped):
    with pytest.warns(sg.PrivacyWarning, match="20 in column 'x'"):
        out = release(value, domain, n=20)
    pd.testing.assert_series_equal(out, release(mapped, domain, n=20))


def test_nothing_fitted_depends_on_the_rows():
    privatizer = sg.LaplacePrivatizer(domains={"age": (0, 100), "sex": ["f", "m"]})
    X = pd.DataFrame({"age": [40.0, 50.0, 117.0], "sex": ["f", "f", "x"]})
    assert pickle.dumps(clone(privatizer).fit(X[:2])) == pickle.dumps(clone(privatizer).fit(X))


@pytest.mark.parametrize("seed", [None, 0])
def test_every_call_draws_fresh_noise(seed):
    X = pd.DataFrame({"x": np.zeros(50)}, index=np.arange(50)[::-1])
    privatizer = sg.LaplacePrivatizer(domains={"x": (0, 1)}, random_state=seed)
    outputs = [privatizer.fit_transform(X), privatizer.transform(X), privatizer.transform(X)]
    assert len({tuple(out["x"]) for out in outputs}) == 3
    assert outputs[0].index.equals(X.index)
    assert get_tags(privatizer).non_deterministic
    assert privatizer.guarantee_.void == (seed is not None)
    assert clone(privatizer).fit_transform(X).equals(outputs[0]) == (seed is not None)


def test_unseeded_noise_ignores_numpys_seed_and_survives_pickling():
    X = pd.DataFrame({"x": np.zeros(50)})
    stored = pickle.dumps(sg.LaplacePrivatizer(domains={"x": (0, 1)}).fit(X))
    outputs = []
    for _ in range(2):
        np.random.seed(0)  # noqa: NPY002
        outputs.append(pickle.loads(stored).transform(X))
    assert not outputs[0].equals(outputs[1])


def test_noise_at_fit_only(cohort):
    X, _ = cohort
    privatizer = sg.LaplacePrivatizer(domains={"age": (0, 100)}, columns=["age"], noise="fit")
    out = privatizer.fit_transform(X)
    assert (out["age"] != X["age"]).mean() > 0.9
    assert_frame_equal(out.drop(columns="age"), X.drop(columns="age"))
    assert_frame_equal(privatizer.transform(X), X)
    assert "transform returns true values" in str(privatizer.guarantee_)


def test_domains_from_the_data_void_the_guarantee(cohort):
    with pytest.warns(sg.PrivacyWarning, match="void"):
        privatizer = sg.LaplacePrivatizer(domains="from_data").fit(cohort[0])
    assert str(privatizer.guarantee_).startswith("VOID: the domains come from the data")
    assert privatizer.domains_["sex"] == ["female", "male"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("mechanism", "bounded"),
    [
        ("laplace", False),
        ("laplace-truncated", True),
        ("LaplaceFolded", True),
        ("laplace_bounded_domain", True),
        ("Snapping", True),
        ("Staircase", False),
        ("Geometric", False),
        ("GeometricTruncated", True),
        ("GeometricFolded", True),
    ],
)
@pytest.mark.parametrize("seed", [0, None])
def test_diffprivlibs_mechanisms(mechanism, bounded, seed):
    out = release(10, (-10, 10), n=1000, epsilon=4, seed=seed, mechanism=mechanism)
    assert out.between(-10, 10).all() == bounded
    assert 1 < (out - 10).abs().mean() < 8


def test_importing_diffprivlib_leaves_scikit_learn_as_it_was():
    from sklearn.tree import _tree

    import_diffprivlib()
    assert not hasattr(_tree, "DOUBLE")


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"domains": None}, "no entry for the columns 'x'"),
        ({"domains": {"x": (1, 1)}}, "column 'x' must be a tuple"),
        ({"domains": {"x": (0, np.inf)}}, "column 'x' must be a tuple"),
        ({"domains": {"x": ["a", None]}}, "nullable"),
        ({"columns": []}, "no column to protect"),
        ({"nullable": ["y"]}, "nullable names the column 'y'"),
        ({"epsilon": 0}, "epsilon"),
        ({"epsilon": np.inf}, "epsilon"),
        ({"epsilon": np.nan}, "epsilon"),
        ({"mechanism": "snaping"}, "Did you mean 'Snapping'"),
        ({"noise": "never"}, "'both', 'fit'"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        sg.LaplacePrivatizer(**{"domains": {"x": (0, 1)}} | params).fit(pd.DataFrame({"x": [0.5]}))
