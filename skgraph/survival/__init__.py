"""The outcome and its curves, risk at a horizon, metrics, Cox's solver, and folds."""

from ._cox import PRIOR_PENALTY, CoxFit, RiskSets, cox_effects
from ._cox_ratios import CoxEstimate, cox_ratios, direction
from ._curves import Z
from ._fields import (
    COMPETING,
    ENTRY,
    check_follow_up,
    check_outcome,
    is_outcome,
    make_outcome,
    never_at_risk,
)
from ._functions import SurvivalFunctions
from ._horizon_risk import HorizonRisk, check_gives_risk, survival_risks
from ._incidence import check_times, incidence, time_list
from ._life_table import (
    ENTRY_GRAIN,
    by_way,
    entering,
    hazard_targets,
    incidence_of,
    late_counts,
    life_cells,
    life_table,
    n_life_cells,
)
from ._outcome import Outcome, without_weightless
from ._purpose import is_only_to_predict, only_to_predict
from ._risk_curve import RiskCurve, as_horizons, horizons_of, risks_of
from ._rounding import margin, snapped
from ._scorers import (
    concordance_scorer,
    horizon_auc_scorer,
    horizon_brier_scorer,
    integrated_brier_scorer,
)
from ._split import SurvivalKFold
from ._wrappers import final_step, parts_of, steps_of, transformed
from .metrics import (
    LEAST_EVENTS,
    Scored,
    SimultaneousIntervals,
    auc_influence,
    bootstrap_errors,
    calibration,
    calibration_of,
    concordance,
    horizon_auc,
    horizon_brier,
    influence_covariance,
    limits,
    n_patients,
    net_benefit,
    precision_recall,
    risk_groups,
    scorecard,
    share_limits,
    weighted_auc,
)
