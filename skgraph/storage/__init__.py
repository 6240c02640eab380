"""Fitted models in files that run no code when they are opened."""

from ._file import dumps, is_from_fit, is_protected, load, save, takes_histories, was_saved_beside
from ._guarantee import guarantee_of, guarantee_text, protectors
from ._old_folders import require_whole_evaluation, upgrade_release, upgrade_validation
from ._old_studies import upgrade_study
from ._walk import parts
