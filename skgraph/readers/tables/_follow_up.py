"""The time and status of each patient, from a duration or from dates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from ...files import (
    Cells,
    bare_cells,
    find_columns,
    parse_follow_up,
    parse_numbers,
    parse_times,
    plain,
    require_parsed,
)
from ...utils import Note, argument, as_list, listing, tell, worded
from ._rules import Rules
from ._status import parse_events

# Nobody is followed for longer.
_LONGEST_DAYS = 120 * 365
# What databases and statistics programs write for a date that they lack.
_NO_DATES = ["1753-01-01", "1800-01-01", "1899-12-30", "1899-12-31", "1900-01-01", "1900-01-02"]
_NO_DATES += ["1900-12-31", "1901-01-01", "1904-01-01", "1960-01-01", "1969-12-31", "1970-01-01"]
# Rules of thumb. Such a date is a placeholder if it is so long before all the others.
_APART = pd.Timedelta(days=5 * 365)
# So is a future date that so many patients share.
_LEAST_SHARED = 5
# A column dates the event if its being filled agrees with the status so often.
_NEARLY_ALL = 0.95
# A number from here on is more likely a date, such as 201401, than a count of days.
_LEAST_DATE = 10**5
# Subtraction leaves noise beyond this, so that 63.3 - 60.1 would differ from 75.3 - 72.1.
DECIMALS = 9
# In the column of the event's date, these do not say that there was none.
_UNKNOWN = ("unknown", "missing", "not available")


def named_entry(entry: str | None) -> str | None:
    """Return the column of late entry, or None if the user wrote none for it."""
    return None if entry is None or plain(entry) == "none" else entry


class FollowUp(NamedTuple):
    """The columns of the outcome, and how to read them: a status, and a time or some dates.

    With a status alone, the outcome is yes or no.
    """

    event: str
    time: str | None
    start: str | None = None
    ends: Sequence[str] = ()
    entry: str | None = None
    # Whether to "refuse", "tell" of or "ignore" another column that looks like late entry.
    unnamed_entry: str = "tell"
    event_values: list[Any] | None = None
    # None if nobody has said whether there are any.
    competing_values: Sequence[Any] | None = ()
    dayfirst: bool | None = None

    @classmethod
    def named(
        cls,
        event: str,
        time: str | None = None,
        start: str | None = None,
        end: Any = None,
        entry: str | None = None,
        event_values: Any = None,
        competing_values: Any = None,
    ) -> "FollowUp":
        """Check what a user said of the outcome, in the arguments of `read_table`."""
        outcome = cls(
            event,
            time,
            start,
            ends=[] if end is None else as_list(end),
            entry=named_entry(entry),
            unnamed_entry="refuse" if entry is None else "ignore",
            event_values=None if event_values is None else as_list(event_values),
            competing_values=None if competing_values is None else as_list(competing_values),
        )
        outcome.check()
        return outcome

    @property
    def timing(self) -> list[str]:
        """The columns from which the time comes."""
        return [name for name in (self.time, self.start, *self.ends) if name is not None]

    @property
    def ending(self) -> list[str]:
        """Those, or else the status: the columns in which one patient's rows agree."""
        return self.timing or [self.event]

    @property
    def instants(self) -> list[str]:
        """The columns of the time, and any of late entry."""
        return [*self.timing, self.entry] if self.entry else self.timing

    @property
    def columns(self) -> list[str]:
        """All of them, each once."""
        return list(dict.fromkeys([*self.instants, self.event]))

    def check(self) -> None:
        """Raise unless the columns give one time."""
        has_duration = self.time is not None and len(self.timing) == 1
        has_dates = self.time is None and self.start is not None and bool(self.ends)
        if not (has_duration or has_dates):
            raise ValueError(
                worded("Name either a duration in {time}, or dates in {start} and {end}.")
            )
        if self.time is not None and plain(self.time) == plain(self.event):
            raise ValueError(f"time and event must be two columns, but both are {self.time!r}.")
        if len(set(map(plain, self.timing))) < len(self.timing):
            raise ValueError(f"start and end must be different columns: {listing(self.timing)}.")
        if self.entry is not None and plain(self.entry) in map(plain, [*self.timing, self.event]):
            raise ValueError(f"entry must be a column of its own, but is {self.entry!r}.")

    def spelt_as(self, cells: Cells) -> "FollowUp":
        """Return the names as the file has them."""
        own = dict(zip(self.columns, find_columns(cells, self.columns, cells.file), strict=True))
        return self._replace(
            event=own[self.event],
            time=own[self.time] if self.time else None,
            start=own[self.start] if self.start else None,
            ends=[own[name] for name in self.ends],
            entry=own[self.entry] if self.entry else None,
        )

    def read(
        self, cells: pd.DataFrame, rules: Rules
    ) -> tuple[pd.Series, pd.Series, pd.Series | None]:
        """Return the statuses, as `parse_events` does; the times; and any times of entry."""
        if self.time is not None:
            remedy = worded(
                "A time is a duration, such as days since diagnosis, not a date. Name dates in "
                "{start} and {end}, and markers in {na_values}."
            )
            events = self._statuses(cells, rules)
            return read_durations(cells, rules, events, self.time, self.entry, remedy)
        if not self.timing:
            # Everyone counts as followed, for one unit of time.
            return self._statuses(cells, rules), pd.Series(1.0, cells.index), None
        texts = [name for name in self.instants if cells[name].dtype.kind != "M"]
        written = cells[self.instants].astype(dict.fromkeys(texts, "category"))
        written.attrs["file"] = rules.cells.file
        dates = parse_times(written, self.instants, dayfirst=self.dayfirst, decimal=rules.mark)
        _check_believable(written, dates, rules.real)
        start = dates[self.timing[0]]
        spans = pd.DataFrame({end: _span(start, dates[end]) for end in self.ends})
        entry = None if self.entry is None else _span(start, dates[self.entry])
        if self.event in self.ends:
            events = self._dated(cells, pd.DataFrame(dates))
        else:
            events = self._statuses(cells, rules)
            if len(self.ends) > 1:
                spans = _event_first(events, spans, rules)
        for name, column in dates.items():
            if column.dtype.kind == "f":
                rules.require_settled_times(column.rename(name), events == 0)
        return events, spans.bfill(axis=1).iloc[:, 0], entry

    def _statuses(self, cells: pd.DataFrame, rules: Rules) -> pd.Series:
        status = cells[self.event]
        return parse_events(*rules.statuses(status, self.event_values, self.competing_values))

    def _dated(self, cells: pd.DataFrame, dates: pd.DataFrame) -> pd.Series:
        """Return the statuses, if a date in the first end is the event, and in others competes."""
        if len(self.ends) == 1 or self.event != self.ends[0] or self.event_values is not None:
            raise ValueError(
                f"To take a date in {self.event!r} for the event, list it first in "
                f"{argument('end')}, then the date of last contact, and give no event_values."
            )
        named = {plain(name) for name in self.competing_values or ()}
        others = list(self.ends[1 : 1 + len(named)])
        if named != set(map(plain, others)) or len(named) > len(self.ends) - 2:
            raise ValueError(
                worded(
                    "With a date for the event, {competing_values} names the dates of competing "
                    "events. In {end}, list those after the event's and before the last contact."
                )
            )
        has_event = dates[self.event].notna()
        status = has_event + 2.0 * (~has_event & dates[others].notna().any(axis=1))
        return status.mask(bare_cells(cells[self.event]).isin(_UNKNOWN))


def read_durations(
    cells: pd.DataFrame,
    rules: Rules,
    events: pd.Series,
    time: str,
    entry: str | None = None,
    remedy: str = "",
) -> tuple[pd.Series, pd.Series, pd.Series | None]:
    """Return the statuses, censored at any limit such as >60; the times; and any times of entry.

    `events` are from `parse_events`. `remedy` says what to do about a cell that is no number.
    """
    times, events, unparsed = parse_follow_up(cells[time], events, rules.mark)
    require_parsed(unparsed, remedy)
    rules.require_settled_times(times, events == 0)
    if entry is None:
        return events, times, None
    entries, unparsed = parse_numbers(cells[entry], rules.mark)
    require_parsed(unparsed, remedy)
    rules.require_settled_times(entries, pd.Series(False, entries.index))
    return events, times, entries


def _span(start: pd.Series, end: pd.Series) -> pd.Series:
    if start.isna().all() or end.isna().all():
        return pd.Series(float("nan"), start.index)
    if start.dtype != end.dtype:
        raise ValueError(
            f"Columns {start.name!r} and {end.name!r} must both hold dates, with a time zone or "
            "both without, or else both numbers. In a sheet, format both as dates."
        )
    if start.dtype.kind == "M":
        return (end - start) / pd.Timedelta(days=1)
    return (end - start).round(DECIMALS)


def _dated_end(events: pd.Series, spans: pd.DataFrame) -> str:
    """Return the end that only patients with the event have, or else the first."""
    agreement = spans.notna().eq(events == 1, axis=0)[events.notna()].mean()
    is_clear = agreement.max() >= _NEARLY_ALL > agreement.iloc[0]
    return agreement.idxmax() if is_clear else spans.columns[0]


def _event_first(events: pd.Series, spans: pd.DataFrame, rules: Rules) -> pd.DataFrame:
    """Put the event's date first, and say if the end that was listed first belies the status."""
    first = spans.columns[0]
    dated = _dated_end(events, spans)
    has_date, has_time = spans[first].notna(), spans.notna().any(axis=1)
    undated = ((events == 1) & has_time & ~has_date).sum()
    censored = (has_date & (events == 0)).sum()
    if not (undated or censored):
        return spans
    n_moved = int(((spans[dated] - spans[first]).abs() > 0).sum())
    if not rules.by_cell:
        spans = spans[[dated, *spans.columns.drop(dated)]]
    elif n_moved:
        # Read cell by cell, the other patients must not decide the order.
        raise ValueError(
            f"{dated!r} holds the date of the event, but {n_moved} patients who have one would be "
            f"timed to {first!r}. List {dated!r} first in {argument('end')}."
        )
    fact = (
        f"In {rules.cells.file}, {undated} patients with the event have no {first!r}, and "
        f"{censored} without it have one. Each is timed to the first date that they have of "
        f"{listing(spans)}."
    )
    advice = "The event's date should come first in {end}."
    tell(Note("doubtful status", fact, advice, columns=tuple(spans), grave=bool(dated == first)))
    return spans


def _check_believable(
    written: pd.DataFrame, dates: dict[str, pd.Series], real: dict[str, frozenset[str]]
) -> None:
    """Raise on a placeholder such as 9999-12-31, and on digits that are a date, not a count."""
    start = next(iter(dates.values()))
    for name, column in dates.items():
        if column.dtype.kind != "M":
            is_month = column.dropna().between(1900, 2200).all() & (column % 1 > 0)
            wrong = (column >= _LEAST_DATE) | is_month
            fault = "may be a date, but is not written as one"
        elif start.dtype == column.dtype:
            wrong = _future_placeholder(start, column) | _past_placeholder(column)
            if wrong.any():
                wrong &= ~_as_listed(written[name]).isin(real[name])
            wrong |= (column - start).dt.days.abs() > _LONGEST_DAYS
            fault = "looks like a placeholder, or is over 120 years from the start"
        else:
            continue
        lines = written.index[wrong]
        if len(lines):
            cell = _as_listed(written[name][lines[:1]]).iloc[0]
            raise ValueError(
                f"Line {lines[0]} of {written.attrs['file']} has {cell!r} for {name}, "
                f"which {fault} ({len(lines)} in all). Write dates such as 2019-02-18, and list a "
                f"placeholder in {argument('na_values')}, or a real date in "
                f"{argument('real_values')}."
            )


def _as_listed(dates: pd.Series) -> pd.Series:
    """Return dates as a user would list them, whether the file holds text or dates."""
    return dates.dt.strftime("%Y-%m-%d") if dates.dtype.kind == "M" else bare_cells(dates)


def _past_placeholder(dates: pd.Series) -> pd.Series:
    """Mark a date such as 1900-01-01, if it is long before all the others."""
    days = dates.dt.tz_localize(None).dt.normalize()
    is_epoch = days.isin(pd.to_datetime(_NO_DATES))
    first = days[~is_epoch].min()
    if pd.isna(first):
        return pd.Series(False, dates.index)
    return is_epoch & (first - days > max(_APART, (days.max() - first) / 2))


def _future_placeholder(start: pd.Series, end: pd.Series) -> pd.Series:
    """Mark a future date that many share, and warn of any others."""
    tomorrow = pd.Timestamp.now(end.dt.tz) + pd.Timedelta(days=1)
    # Some cohorts are shifted into the future as a whole.
    future = end[(end > tomorrow) & (start.max() <= tomorrow)]
    counts = future.value_counts()
    shared = counts.index[counts >= max(_LEAST_SHARED, len(future) / 2)]
    if len(future) and shared.empty:
        fact = f"{len(future)} dates in {end.name!r} are in the future."
        tell(Note("future dates", fact, columns=(end.name,), count=len(future), grave=True))
    return end.isin(shared)
