"""The private survival curve."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sksurv.nonparametric import kaplan_meier_estimator
from sksurv.util import Surv

import skgraph as sg


def test_with_little_noise_the_curve_is_scikit_survivals():
    _, y = sg.make_cohort(5000, random_state=0)
    steps, survival = kaplan_meier_estimator(y["event"], y["time"])
    times = np.arange(1, 13) * 150
    expected = survival[steps.searchsorted(times, side="right") - 1]
    for epsilon, tolerance in ((100, 0.002), (1, 0.01)):
        curve = sg.PrivateKaplanMeier(epsilon, times=times, random_state=0).fit(y)
        assert_allclose(curve.predict(times), expected, atol=tolerance)


def test_on_the_grid_ties_are_treated_as_kaplan_and_meier_do():
    y = Surv.from_arrays([True, False, True, True, False], [1, 1, 2, 3, 3])
    curve = sg.PrivateKaplanMeier(100, times=[0, 1], random_state=0).fit(y)
    assert curve.survival_.tolist() == [1, 0.8]
    assert np.isnan(curve.predict([1.5])).all()


def test_under_heavy_noise_it_is_still_a_survival_curve(cohort):
    for seed in range(50):
        curve = sg.PrivateKaplanMeier(0.02, times=np.arange(1, 30) * 200, random_state=seed)
        survival = curve.fit(cohort[1]).survival_
        assert (np.diff(survival) <= 0).all()
        assert survival[0] == 1 >= survival[-1] >= 0
    assert curve.guarantee_.void


@pytest.mark.parametrize("times", [None, [], [2, 1], [-1, 1], [1, np.inf], 5, ["a"]])
def test_the_curves_times_must_be_given(cohort, times):
    with pytest.raises(ValueError, match="times must list"):
        sg.PrivateKaplanMeier(times=times).fit(cohort[1])
