"""What the sources with visits share: the last visit, the index time, and the time of death."""

import datetime
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

from ...containers import DELAYS, Histories, as_became_known, completed_years
from ...files import examples, id_text, is_by_cell
from ...utils import Note, listing, tell
from ._assembly import as_histories, patient_rows, rows_of, typed_ids
from ._timing import SECOND, after_starts, by_then, end_of_day, with_delay

LAST_VISIT = "last_visit"
IndexTime: TypeAlias = str | datetime.date | np.datetime64 | pd.Series | None
# The column of people with the time at which their sex was first recorded, if it has one.
SEX_TIME = "sex_time"
# A visit may follow a death, as for organ donation. Results and bills may come much later. Both
# spans are rules of thumb.
_VISITS_AFTER = np.timedelta64(2, "D")
_EVENTS_AFTER = np.timedelta64(60, "D")


def visit_table(
    ids: pd.Series, patients: pd.Series, start: pd.Series, end: pd.Series
) -> pd.DataFrame:
    """Return the visits that have a start, each once."""
    columns = {"visit": id_text(ids), "patient_id": id_text(patients), "start": start, "end": end}
    visits = pd.DataFrame(columns)
    unusable = visits[["visit", "patient_id", "start"]].isna().any(axis=1)
    if unusable.any():
        raise ValueError(
            f"{unusable.sum()} visits lack their {ids.name}, patient or start, the first on line "
            f"{visits.index[unusable][0]}. Fill it in or remove them."
        )
    visits = visits.drop_duplicates()
    repeated = visits["visit"][visits["visit"].duplicated()]
    if len(repeated):
        raise ValueError(f"Visits share the {ids.name} {listing(repeated, 3)}, but differ.")
    return visits


def of_visit(ids: pd.Series, patients: pd.Series, visits: pd.DataFrame, column: str) -> pd.Series:
    """Look up a column of the visits that `ids` name, in rows that are of these `patients`."""
    rows = rows_of(id_text(ids), visits["visit"])
    if is_by_cell():
        is_listed = rows >= 0
        owners = visits["patient_id"].to_numpy(object)[rows[is_listed]]
        others = ids[is_listed][owners != id_text(patients).to_numpy(object)[is_listed]]
        if len(others):
            raise ValueError(
                f"{len(others)} events name another patient's {ids.name}: {examples(others)}. "
                "Under differential privacy one patient's visit must not date another's events, so "
                "correct them."
            )
    return pd.Series(visits[column].array.take(rows, allow_fill=True), ids.index)


def earliest(
    people: pd.DataFrame, ids: pd.Series, times: pd.Series, what: str = "death"
) -> pd.Series:
    """Return the first of each patient's times, which are of a `what`."""
    first = times.groupby(patient_rows(ids, people, f"{what}s")).min()
    return first.reindex(range(len(people))).set_axis(people.index)


def check_index_time(index_time: IndexTime) -> Any:
    """Return a reader's `index_time`, with dates parsed."""
    if index_time is None or (isinstance(index_time, str) and index_time == LAST_VISIT):
        return index_time
    given = index_time if isinstance(index_time, pd.Series) else pd.Series([index_time])
    dates = pd.to_datetime(given.astype(object), format="ISO8601", errors="coerce", utc=True)
    if given.dtype.kind in "biuf" or dates.hasnans or given.index.has_duplicates:
        raise ValueError(
            "index_time must be 'last_visit', None, a date such as '2019-02-18', or a Series with "
            "one date for each patient_id."
        )
    dates = dates.dt.tz_localize(None)
    return dates if isinstance(index_time, pd.Series) else dates.iloc[0]


def with_visits(
    people: pd.DataFrame, visits: pd.DataFrame, events: pd.DataFrame, index_time: Any
) -> Histories:
    """Return histories. `people` has patient_id, sex and birth, and death_time if it is known.

    Its other columns ride along. `index_time` has been through `check_index_time`.
    """
    people = people.reset_index(drop=True)
    last = _last_visits(people, visits)
    at_last_visit = isinstance(index_time, str)
    events = _timed(people, visits, events, last["start"] if at_last_visit else None)
    limit = _limits(people, last["start"], index_time)
    patients = people.drop(columns=["birth", SEX_TIME], errors="ignore")
    if limit is not None and not at_last_visit:
        _report_not_alive(people, limit)
        if SEX_TIME in people:
            patients["sex"] = patients["sex"].mask(people[SEX_TIME] > limit)
    patients["sex"] = patients["sex"].astype(object).infer_objects()
    ages = completed_years(people["birth"], last["start"] if limit is None else limit)
    patients.insert(2, "age", ages)
    if limit is not None:
        patients.insert(3, "index_time", limit)
    if "death_time" in people and "died" not in people and last["end"].notna().any():
        patients["died"] = _died(people["death_time"], last)
    histories = as_histories(patients, events)
    ids = histories.patients["patient_id"]
    histories._births = people["birth"].set_axis(ids)
    if SEX_TIME in people:
        histories._sex_times = people[SEX_TIME].set_axis(ids)
    if at_last_visit:
        histories._last_visits = last["start"].set_axis(ids)
    return histories


def _timed(
    people: pd.DataFrame, visits: pd.DataFrame, events: pd.DataFrame, last_start: pd.Series | None
) -> pd.DataFrame:
    """Date events by when they became known; or, to cut at `last_start`, in hindsight."""
    patient = patient_rows(events["patient_id"], people, "events")
    known = events["time"] + events[DELAYS["time"]] if DELAYS["time"] in events else events["time"]
    visitor = patient_rows(visits["patient_id"], people, "visits")
    known = after_starts(known, patient, visits["start"], visitor)
    if last_start is not None:
        start = last_start.to_numpy()[patient]
        time = events["time"].to_numpy()
        # With no time of day, an event of that day may well be part of the visit.
        unsure = (time == start) | (time == start.astype("datetime64[D]"))
        events = events.assign(time=np.where(unsure, start + SECOND, time))
    events = with_delay(events, "time", known - events["time"])
    return as_became_known(events) if last_start is None else events


def _report_not_alive(people: pd.DataFrame, limit: pd.Series) -> None:
    n_dead = (people["death_time"] <= limit).sum() if "death_time" in people else 0
    n_unborn = (people["birth"] > limit).sum()
    if n_dead or n_unborn:
        fact = f"By their index_time, {n_dead} patients had died and {n_unborn} were not yet born."
        advice = (
            "Leave them out before you predict: a death that is already known flatters any model."
        )
        tell(Note("not at risk", fact, advice, count=int(n_dead + n_unborn)))


def _died(death: pd.Series, last: pd.DataFrame) -> pd.Series:
    died = death <= end_of_day(last["end"].fillna(last["start"]))
    n_unclear = (death.notna() & last["start"].notna() & last["end"].isna() & ~died).sum()
    if n_unclear:
        fact = f"{n_unclear} patients died after a last visit that has no end, so died is False."
        tell(Note("doubtful status", fact, count=int(n_unclear)))
    return died


def _last_visits(people: pd.DataFrame, visits: pd.DataFrame) -> pd.DataFrame:
    """Return the start and end of each patient's last visit. Overlapping visits are one."""
    visits = visits.assign(row=patient_rows(visits["patient_id"], people, "visits"))
    if "death_time" in people:
        death = by_then(people["death_time"])
        # A visit after death, as for organ donation, would put the fatal one in the past.
        visits = visits[~(visits["start"] > death.to_numpy()[visits["row"]])]
    visits = visits.sort_values(["row", "start", "end"], ignore_index=True)
    reach = visits[["start", "end"]].max(axis=1).groupby(visits["row"]).cummax()
    is_new = ~(visits["start"] < reach.groupby(visits["row"]).shift())
    start = visits["start"].where(is_new).groupby(visits["row"]).last()
    end = reach.mask(visits["end"].isna()).groupby(visits["row"]).last(skipna=False)
    return pd.DataFrame({"start": start, "end": end}).reindex(people.index)


def _limits(people: pd.DataFrame, last_start: pd.Series, index_time: Any) -> pd.Series | None:
    if index_time is None:
        return None
    if isinstance(index_time, pd.Timestamp):
        return pd.Series(index_time, people.index)
    if isinstance(index_time, str):
        return last_start
    ids = typed_ids(people["patient_id"])
    limits = index_time.set_axis(index_time.index.astype(str)).reindex(ids.astype(str))
    if limits.hasnans:
        raise ValueError(
            f"index_time has no date for {limits.isna().sum()} patients: "
            f"{listing(ids[limits.isna().to_numpy()], 3)}. Index it by patient_id."
        )
    return limits.set_axis(people.index)


def death_times(
    people: pd.DataFrame, deaths: pd.DataFrame, visits: pd.DataFrame, events: pd.DataFrame
) -> pd.Series:
    """Return each patient's death. Of several dates, it is the one that the records bear out.

    That is the nearest to their last record, among those after which the records do not go on.
    `deaths` has a patient_id and a time.
    """
    rows = patient_rows(deaths["patient_id"], people, "deaths")
    times = deaths["time"].groupby([rows, deaths["time"].dt.normalize()]).min().droplevel(1)
    count = times.index[times.index.duplicated()].nunique()
    if count:
        fact = f"{count} patients have several dates of death. Took the one their records bear out."
        tell(Note("doubtful times", fact, count=count))
        times = _borne_out(times, people, visits, events)
    return times.reindex(range(len(people))).set_axis(people.index)


def _borne_out(
    times: pd.Series, people: pd.DataFrame, visits: pd.DataFrame, events: pd.DataFrame
) -> pd.Series:
    visitor = patient_rows(visits["patient_id"], people, "visits")
    last = visits[["start", "end"]].groupby(visitor).max().reindex(range(len(people)))
    patient = patient_rows(events["patient_id"], people, "events")
    last["event"] = events["time"].groupby(patient).max()
    last = last.loc[times.index].reset_index(names="row").assign(death=times.to_numpy())
    visited = last[["start", "end"]].max(axis=1)
    day = last["death"].dt.normalize()
    last["is_belied"] = (visited - day > _VISITS_AFTER) | (last["event"] - day > _EVENTS_AFTER)
    last["distance"] = (last[["start", "end", "event"]].max(axis=1).dt.normalize() - day).abs()
    best = last.sort_values(["is_belied", "distance", "death"]).drop_duplicates("row")
    return best.set_index("row")["death"]


def birth_dates(year: pd.Series, month: Any = 1, day: Any = 1) -> pd.Series:
    """Return dates of birth from their parts."""
    parts = pd.DataFrame({"year": year, "month": month, "day": day})
    return pd.to_datetime(parts.fillna({"month": 1, "day": 1}), errors="coerce")
