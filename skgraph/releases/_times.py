"""What noise does to follow-up: times that must stay possible, and curves that are lost."""

import re
from typing import Any

import pandas as pd

from ..containers import is_numeric
from ..privacy import GRID_STEPS
from ..utils import Note, listing, tell
from ._config import RELEASED, Config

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
    named = [n for n in config.columns(*RELEASED) if _TIME.search(n) and not _AGE.search(n)]
    for name in config.columns("protected"):
        domain: Any = config.params.get("domains", {}).get(name, (0, None))
        if not isinstance(domain, tuple) or name == config.outcome.get("event"):
            continue
        low, high = domain
        # If nothing says which is the time, it could be any number that counts from the start.
        is_unknown = not (config.outcome or named) and high is not None and low <= 1
        if name == config.outcome.get("time") or (low >= 0 and (name in named or is_unknown)):
            limits[name] = low if low > 0 else (high or 0) / GRID_STEPS, high
    return limits


def with_possible_times(noised: pd.DataFrame, config: Config) -> tuple[pd.DataFrame, list[str]]:
    """Move noised times into their limits, which costs no privacy. Return what to tell readers."""
    limits = {name: ends for name, ends in time_limits(config).items() if is_numeric(noised[name])}
    noised = noised.assign(**{name: noised[name].clip(*limits[name]) for name in limits})
    ends = config.ends
    caveats = [
        "A noised number can be far from the true one, and outside its domain. A noised category, "
        "or being missing, may have been swapped at random, which evens out the shares."
    ]
    if lost := [name for name in ends if config.roles[name] == "protected"]:
        caveats.append(f"With noise in {listing(lost)}, this table {_NO_CURVE}")
    elif limits or not ends:
        caveats.append(f"If a noised column is a time or a status, this table {_NO_CURVE}")
    for name, (low, high) in limits.items():
        caveats.append(
            f"As it may be a time, noised values of {name!r} were moved to at least {low:g}"
            + (f" and at most {high:g}" if high else "")
            + ". A value at a limit is mostly noise, and the column's mean is not the true mean."
        )
    if limits and not ends:
        advice = "Name the time and the event under [outcome] to be sure."
        tell(Note("times", f"Took {listing(limits)} for times.", advice, columns=(*limits,)))
    return noised, caveats
