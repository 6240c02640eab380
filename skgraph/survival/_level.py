"""A step function that goes on past its last step."""

from typing import Any

import numpy as np
from sksurv.functions import StepFunction


class LevelStepFunction(StepFunction):
    """scikit-survival's own fails past its last step, whatever its domain."""

    def __call__(self, x: Any) -> Any:
        return super().__call__(np.minimum(x, self.x[-1]))
