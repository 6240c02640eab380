"""The real patients' follow-up, with the refusals that every reader of a cohort makes."""

import pandas as pd

from ..files import first_line, parse_follow_up, parse_numbers, require_parsed
from ..readers import Rules, parse_events, usable_rows
from ._config import Config


def read_outcome(
    used: pd.DataFrame, rules: Rules, config: Config, is_made_up: bool
) -> tuple[pd.Series, pd.Series, pd.DataFrame]:
    """Return the times, what each status means, and a table of those that make a usable outcome."""
    names = config.outcome
    listed = names["event_values"], names.get("competing_values")
    statuses = parse_events(*rules.statuses(used[names["event"]], *listed))
    time, status, unparsed = parse_follow_up(used[names["time"]], statuses, rules.mark)
    require_parsed(unparsed)
    rules.require_settled_times(time, status == 0)
    if not is_made_up:
        _require_censored(time[(statuses > 0) & (status == 0)], names.get("max_time"))
    table, entry = pd.DataFrame({"time": time, "status": status}), None
    if "entry" in names:
        entry, unparsed = parse_numbers(used[names["entry"]], rules.mark)
        require_parsed(unparsed)
        rules.require_settled_times(entry, pd.Series(False, entry.index))
        table["entry"] = entry.clip(lower=0)
    usable, _ = usable_rows(status, time, rules.cells.file, entry)
    return time, statuses, table.where(pd.Series(usable, table.index), axis=0)


def _require_censored(limits: pd.Series, end: float | None) -> None:
    """Raise if the table would show an event at a time that only says "later than this"."""
    if len(limits) and (end is None or end > limits.min()):
        raise ValueError(
            f"{len(limits)} patients had an event after the limit in {limits.name!r}, first on "
            f"{first_line(limits)}. They must be released as censored there: set max_time under "
            f"[outcome] to at most {limits.min():g}, or correct their status."
        )
