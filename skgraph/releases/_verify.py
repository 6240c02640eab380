"""The audit of a released table, from its bytes alone."""

import io
from collections.abc import Mapping
from typing import Any

import pandas as pd

from ..containers import is_numeric
from ..files import inert
from ..privacy import MISSING, TOLERANCE, Audit, measure
from ._config import Config
from ._protect import Protected
from ._read import numbers_in


def verify(content: bytes, protected: Protected, config: Config) -> Audit:
    """Audit the file as its reader will see it, and raise unless it is what the record claims."""
    table = pd.read_csv(io.BytesIO(content), dtype=str, keep_default_na=False, na_values=[MISSING])
    expected = protected.cells
    if list(table) != list(map(inert, expected)) or len(table) != len(expected):
        raise ValueError("The table as written lacks the intended rows or columns.")
    table.columns = expected.columns
    for name in config.columns("sensitive"):
        if is_numeric(protected.values[name]):
            table[name] = numbers_in(table[name])
    # A class that is all * is promised k, l and t like any other.
    found = measure(table, config.columns("protected"), config.columns("sensitive"))
    k, faults = protected.guarantee.k, []
    if k is not None and found.k < k:
        faults.append(f"k is {found.k}, not {k}")
    for name in config.columns("sensitive"):
        if found.known_diversity[name] < _level(config, "l_diversity", name, 0):
            faults.append(f"l is {found.known_diversity[name]} in {name!r}")
        if found.closeness[name] > _level(config, "t_closeness", name, 1) + 2 * TOLERANCE:
            faults.append(f"t is {found.closeness[name]:.3f} in {name!r}")
    for name, domain in config.params.get("domains", {}).items():
        if isinstance(domain, list) and not (protected.has_own_outcome and name in config.ends):
            listed = {text for value in domain for text in (str(value), inert(str(value)))}
            if not set(table[name].dropna()) <= listed:
                faults.append(f"{name!r} has a value outside its domain")
    if faults:
        raise ValueError(f"The table as written fails its audit: {'; '.join(faults)}.")
    return found


def _level(config: Config, parameter: str, name: str, default: float) -> Any:
    level = config.params.get(parameter, default)
    return level.get(name, default) if isinstance(level, Mapping) else level
