"""The survival forest."""

from ._forest import SurvivalForest
