"""Cox's proportional hazards model."""

from ._model import CoxModel
