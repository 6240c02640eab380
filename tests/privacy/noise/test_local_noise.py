"""Weights, sampling and the piecewise mechanism."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline

import skgraph as sg

N = 60_000
DOMAINS = {"a": (0, 100), "b": (0, 100), "c": ["x", "y", "z"]}
SAME = pd.DataFrame({"a": 20.0, "b": 90.0, "c": "x"}, index=range(N))


def noise(epsilon, **params):
    return sg.LaplacePrivatizer(epsilon, domains=DOMAINS, random_state=0, **params)


def test_weights_split_the_budget():
    privatizer = noise(2, weights={"a": 2})
    out = privatizer.fit_transform(SAME)
    assert privatizer.guarantee_.column_epsilon == {"a": 1, "b": 0.5, "c": 0.5}
    assert_allclose(100 / (out[["a", "b"]] - SAME[["a", "b"]]).abs().mean(), [1, 0.5], rtol=0.03)


@pytest.mark.parametrize(("epsilon", "asked", "count"), [(1, "auto", 1), (5, "auto", 2), (3, 9, 3)])
def test_each_patient_reports_a_sample_that_shares_the_budget(epsilon, asked, count):
    out = noise(epsilon, n_sampled=asked).fit_transform(SAME)
    assert set(out.notna().sum(axis=1)) == {count}
    assert_allclose(out.notna().mean(), count / 3, atol=0.01)
    assert 100 / (out["a"] - 20).abs().mean() == pytest.approx(epsilon / count, rel=0.03)


def test_weights_steer_the_sample_and_values_do_not():
    privatizer = noise(1, n_sampled=1, weights={"c": 6})
    asked = privatizer.fit_transform(SAME).notna()
    assert_allclose(asked.mean(), [1 / 8, 1 / 8, 6 / 8], atol=0.01)
    assert asked.equals(privatizer.fit_transform(SAME.assign(a=99.0, c="z")).notna())


@pytest.mark.parametrize("epsilon", [0.5, 2, 5])
def test_piecewise_has_the_mean_variance_and_bounds_of_wang_and_others(epsilon):
    out = noise(epsilon, mechanism="piecewise", columns="a").fit_transform(SAME)["a"] / 50 - 1
    half, true = np.exp(epsilon / 2), -0.6
    variance = true**2 / (half - 1) + (half + 3) / (3 * (half - 1) ** 2)
    assert out.mean() == pytest.approx(true, abs=4 * (variance / N) ** 0.5)
    assert out.var() == pytest.approx(variance, rel=0.04)
    assert out.abs().max() == pytest.approx((half + 1) / (half - 1), rel=0.01)
    assert out.nunique() <= 2000


def test_together_they_beat_the_even_split():
    X, y = sg.make_cohort(6000, random_state=0)

    def auc(**params):
        step = sg.LaplacePrivatizer(4, domains="from_data", random_state=0, **params)
        model = make_pipeline(
            step, sg.TableEncoder(), sg.HorizonRisk(sg.create("logistic"), horizon=1096)
        )
        with pytest.warns(sg.PrivacyWarning):
            return model.fit(X[:4000], y[:4000]).score(X[4000:], y[4000:])

    assert auc(n_sampled="auto", mechanism="piecewise") > auc() + 0.03


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"weights": {"A": 1}}, "Did you mean 'a'"),
        ({"weights": {"a": 0}}, "above 0"),
        ({"weights": [1, 2, 3]}, "must be a dict"),
        ({"weights": {"a": 1e-9}}, "at least 1e-06"),
        ({"n_sampled": 0}, "whole number"),
        ({"mechanism": "picewise"}, "Did you mean 'piecewise'"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        noise(1, **params).fit(SAME[:5])
