"""Differential privacy by noise, on each patient's values or on a survival curve."""

from ._channels import GRID_STEPS
from ._kaplan_meier import PrivateKaplanMeier
from ._laplace import LaplacePrivatizer
