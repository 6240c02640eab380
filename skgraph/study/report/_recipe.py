"""The call that reproduces a study, as text that holds none of its data."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd


def python_call(**arguments: Any) -> str:
    """Return a call of ``privacy_study``. What cannot be written out stands as ``...``."""
    given = {
        name: value for name, value in arguments.items() if value is not None and value is not False
    }
    lines = [f"    {name}={_literal(value, name)}," for name, value in given.items()]
    return "\n".join(["skgraph.privacy_study(", "    X,", "    y,", *lines, ")"])


def _literal(value: Any, name: Any = None) -> str:
    value = value.item() if isinstance(value, np.generic) else value
    # These can have an entry for each patient, or for each value in the data.
    if name in ("groups", "hierarchies") or (name == "cv" and pd.api.types.is_list_like(value)):
        return "..."
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_literal(value[key], key)}" for key in value) + "}"
    if isinstance(value, list | tuple | range | np.ndarray):
        items = ", ".join(map(_literal, value))
        return f"({items},)" if isinstance(value, tuple) else f"[{items}]"
    if value is None or isinstance(value, str | Real):
        return repr(value)
    is_plain = hasattr(value, "get_params") or hasattr(value, "get_n_splits")
    if is_plain and "array(" not in repr(value) and "hierarchies" not in repr(value):
        return " ".join(repr(value).split())
    return "..."
