"""The outcome and its curves, risk at a horizon, scorers and folds."""

from ._cox import cox_effects
from ._horizon_risk import HorizonRisk, check_gives_risk, final_step, survival_risk
from ._life_table import hazard_targets, life_cells, life_table
from ._metrics import auc_influence, concordance, horizon_auc, horizon_brier, precision_recall
from ._outcome import Outcome, check_outcome, is_outcome, make_outcome
from ._scorers import concordance_scorer, horizon_auc_scorer, horizon_brier_scorer
from ._split import SurvivalKFold, repeated_labels
