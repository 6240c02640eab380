"""From what a user asks for to the folds, models, privacy levels and grids to fit."""

from ._chain import suited
from ._folds import by_patient, plan_folds
from ._grids import INNER_FOLDS, Grid
from ._levels import NO_PRIVACY, Setting
from ._models import BASELINE, inner_model, name_of, plan_models
from ._plan import Plan, plan_study
from ._presets import PRESETS
from ._seeds import seeded, stream, study_seed
from ._subgroups import LEAST_PATIENTS, subgroup_members
from ._trials import GENERALISED, aligned, guarantees, privacy_record
