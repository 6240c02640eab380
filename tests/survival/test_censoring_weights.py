"""Scores of follow-up in whole years, where events and censorings are tied, beside the truth."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score
from sksurv.metrics import concordance_index_censored

import skgraph as sg
from skgraph.survival import Outcome, concordance, horizon_auc, horizon_brier, precision_recall

HORIZON = 5


def whole_years(entries, competing):
    """Return patients' whole lives; and their follow-up under every censoring and entry in turn.

    Since each life meets each censoring, no chance stands between an estimate and the truth.
    """
    rng = np.random.default_rng(0)
    rate = rng.uniform(0.02, 0.4, 60)
    life, is_own = rng.geometric(rate), (rng.random(60) < 0.7) | (not competing)
    grids = np.meshgrid(np.arange(60), np.arange(1, 8), entries or [0])
    who, stay, entry = (grid.ravel() for grid in grids)
    has_ended, is_seen = life[who] <= entry + stay, life[who] > entry
    y = sg.make_outcome(
        has_ended & is_own[who],
        np.minimum(life[who], entry + stay),
        competing=has_ended & ~is_own[who] if competing else None,
        entry=entry if entries else None,
    )
    risk = 1 - (1 - rate) ** HORIZON
    return (is_own, life, risk), (y[is_seen], risk[who][is_seen])


@pytest.mark.parametrize("entries", [None, [0], [0, 1, 3]])
@pytest.mark.parametrize("competing", [False, True])
def test_scores_in_whole_years_are_those_of_complete_follow_up(entries, competing):
    (is_own, life, risk), seen = whole_years(entries, competing)
    case = is_own & (life <= HORIZON)
    assert horizon_brier(*seen, HORIZON) == pytest.approx(np.mean((case - risk) ** 2))
    assert horizon_auc(*seen, HORIZON) == pytest.approx(roc_auc_score(case, risk))
    assert precision_recall(*seen, HORIZON, rate=1)[0] == pytest.approx(case.mean())
    outcome = Outcome.of(seen[0])
    for label, weight in (outcome.training_labels(HORIZON), outcome.scoring_labels(HORIZON)):
        assert np.mean(weight * label * seen[1]) == pytest.approx(np.mean(case * risk))


@pytest.mark.parametrize("entries", [None, [0, 1, 3]])
def test_unos_concordance_in_whole_years_is_that_of_complete_follow_up(entries):
    (_, life, risk), seen = whole_years(entries, False)
    expected = concordance_index_censored(life < HORIZON, life, risk)[0]
    assert concordance(*seen, HORIZON) == pytest.approx(expected)
