"""What noise does to follow-up: times that must stay possible, and curves that are lost."""

import re
from typing import Any

import pandas as pd

from .._validation import listing
from ..containers._table import is_numeric
from ..privacy._channels import GRID_STEPS
from ._config import Config

_TIME = re.compile(r"time|duration|days?(?![a-z])|weeks|months|years|follow|surviv", re.IGNORECASE)
_AGE = re.compile(r"(?<![a-z])age", re.IGNORECASE)
_NO_CURVE = (
    "gives no usable survival curve, and no usable risk or hazard ratio: they can be wrong by tens "
    "of percentage points. Ask the holder for a curve by skgraph.PrivateKaplanMeier."
)


def time_limits(config: Config) -> dict[str, tuple[float, float | None]]:
    """Return the least and greatest possible value of each protected column that may be a time.

    It is decided from the configuration alone. Other numbers keep their unbiased noise.
    """
    limits: dict[str, tuple[float, float | None]] = {}
    for name in config.columns("protected"):
        domain: Any = config.params.get("domains", {}).get(name, (0, None))
        if not isinstance(domain, tuple) or name == config.outcome.get("event"):
            continue
        low, high = domain
        is_named = _TIME.search(name) and not _AGE.search(name)
        # With no [outcome] to say, any number that counts from the start could be the time.
        is_unknown = not config.outcome and high is not None and low <= 1
        if name == config.outcome.get("time") or (low >= 0 and (is_named or is_unknown)):
            limits[name] = low if low > 0 else (high or 0) / GRID_STEPS, high
    return limits


def with_possible_times(noised: pd.DataFrame, config: Config) -> tuple[pd.DataFrame, list[str]]:
    """Move noised times into their limits, which costs no privacy. Return what to tell readers."""
    limits = {name: ends for name, ends in time_limits(config).items() if is_numeric(noised[name])}
    noised = noised.assign(**{name: noised[name].clip(*limits[name]) for name in limits})
    ends = [config.outcome[key] for key in ("time", "event") if config.outcome]
    caveats = []
    if lost := [name for name in ends if config.roles[name] == "protected"]:
        caveats.append(f"With noise in {listing(lost)}, this table {_NO_CURVE}")
    elif limits or not ends:
        caveats.append(f"If a noised column is a time or a status, this table {_NO_CURVE}")
    if limits:
        caveats.append(
            f"To keep times possible, noised values of {listing(limits, len(limits))} were moved "
            "into the domain, and above zero. Many lie at its ends, and their mean is not the "
            "true mean."
        )
    return noised, caveats
