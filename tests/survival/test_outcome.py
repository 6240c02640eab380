import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sksurv.nonparametric import kaplan_meier_estimator

from skgraph.survival import Outcome


def test_an_event_at_the_horizon_counts_and_so_does_reaching_it():
    outcome = Outcome(np.array([1, 1, 1, 0, 0, 0], bool), np.array([4.0, 5, 6, 4, 5, 6]))
    assert outcome.event_by(5).tolist() == [1, 1, 0, 0, 0, 0]
    assert outcome.censored_before(5).tolist() == [0, 0, 0, 1, 0, 0]
    assert outcome.reached(5).tolist() == [0, 0, 1, 0, 1, 1]
    assert outcome.followed_past(5).tolist() == [0, 0, 1, 0, 0, 1]


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 9)), min_size=2))
def test_the_risk_is_scikit_survivals_with_any_ties(rows):
    event, time = np.array(rows).T
    outcome = Outcome(event.astype(bool), time.astype(float))
    times, free = kaplan_meier_estimator(outcome.event, outcome.time)
    np.testing.assert_allclose([outcome.risk_by(at) for at in times], 1 - free, atol=1e-12)
