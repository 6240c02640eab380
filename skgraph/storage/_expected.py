"""What a fitted model expects of each column, so that new rows are read as the old ones were."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

from ..containers._encoder import TableEncoder
from ..protection._domains import Choices, Interval
from ._walk import parts

# Standard deviations from the training mean, beyond which a value is likely in another unit.
_FAR = 8


class Expected(NamedTuple):
    """A column's categories, or None for numbers; and the numbers that are no surprise."""

    categories: list[Any] | None = None
    low: float = -np.inf
    high: float = np.inf


def expected_columns(model: Any) -> dict[str, Expected]:
    """Return the columns that `model` was fitted on. Those that nothing encodes are numbers."""
    if not hasattr(model, "feature_names_in_"):
        raise ValueError(
            "This model was not fitted on a table with named columns. Use it in Python."
        )
    found: dict[Any, Expected] = {}
    # The first step to say what a column is has seen it as it was given.
    for part in parts(model):
        found = _declared(part) | found
    return {name: found.get(name, Expected()) for name in model.feature_names_in_}


def _declared(part: Any) -> dict[Any, Expected]:
    state = getattr(part, "__dict__", {})
    if isinstance(part, TableEncoder) and "_coders" in state:
        return dict(zip(state["_columns"], map(_of_coder, state["_coders"]), strict=True))
    if isinstance(part, OneHotEncoder | OrdinalEncoder) and "feature_names_in_" in state:
        pairs = zip(part.feature_names_in_, part.categories_, strict=True)
        return {name: Expected(categories.tolist()) for name, categories in pairs}
    channels = {name: channel.domain for name, channel in state.get("_channels", {}).items()}
    return {
        name: Expected(list(d.categories)) if isinstance(d, Choices) else Expected(None, *d.written)
        for name, d in (state.get("_domains") or channels).items()
        if isinstance(d, Choices | Interval)
    }


def _of_coder(coder: Any) -> Expected:
    if not hasattr(coder, "scaler"):
        return Expected(list(getattr(coder, "positions", ())))
    centre, reach = coder.scaler.mean_[0], _FAR * coder.scaler.scale_[0]
    return Expected(None, centre - reach, centre + reach)
