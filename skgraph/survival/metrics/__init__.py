"""Every measure of predicted risks against a censored outcome, and its interval.

Censoring is estimated from the rows that are scored. An event weighs by the censoring just before
it (Gerds and Schumacher, 2006). Unless an event is tied with a censoring, the figures are
scikit-survival's.

A new metric goes beside its kind. A line in `_scorecard` then gives it a bootstrap interval and a
row in every validation.
"""

from ._auc import auc_influence, horizon_auc, weighted_auc
from ._bootstrap import bootstrap_errors, limits, share_limits
from ._calibration import calibration, calibration_of, horizon_brier, integrated_brier, risk_groups
from ._concordance import concordance
from ._scorecard import scorecard
from ._scored import LEAST_EVENTS, Scored, n_patients
from ._simultaneous import SimultaneousIntervals, influence_covariance
from ._thresholds import net_benefit, precision_recall
