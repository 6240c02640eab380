"""The outcome of histories, from the columns of their labels or patients."""

import numpy as np
import pandas as pd
import pytest

import skgraph as sg
from skgraph.cohort import outcome_options, read_histories, with_outcome

EVENTS = pd.DataFrame({"patient_id": [1, 2, 3], "time": "2020-01-01", "code": "a"})
PATIENTS = sg.Histories(pd.DataFrame({"patient_id": [1, 2, 3]}), EVENTS)
LABELS = pd.DataFrame(
    {
        "patient_id": [1, 1, 2, 3],
        "index_time": ["2020-02-01", "2020-02-11", "2020-02-01", "2020-02-01"],
        "age": [50, 50, 60, 70],
        "Back": ["yes", "No", None, "1"],
        "status": ["relapse", "none", None, "dead"],
        "days": [10, 20.5, 5, 30],
        "seen": [0, 2, 0, 1],
        "last": ["2020-02-11", "2020-03-02 12:00", "2020-02-06", "2020-03-02"],
    }
)
STATUS = {"event": "status", "event_values": ["relapse"], "competing_values": ["dead"]}


@pytest.mark.parametrize("is_private", [False, True])
@pytest.mark.parametrize(
    ("options", "expected", "gone"),
    [
        ({"outcome": "back"}, [1, 0, 1], ["Back"]),
        ({"outcome": "status", "event_values": ["dead"]}, [0, 0, 1], ["status"]),
        (STATUS | {"end": "last"}, [(1, 10, 0), (0, 20.5, 0), (0, 30, 1)], ["status", "last"]),
        (
            STATUS | {"time": "days", "entry": "seen"},
            [(1, 10, 0, 0), (0, 20.5, 0, 2), (0, 30, 1, 1)],
            ["status", "days"],
        ),
    ],
)
def test_each_kind_of_outcome_stays_with_its_row(options, expected, gone, is_private):
    rows = PATIENTS.at(LABELS)
    with sg.collect_notes() as notes:
        found = with_outcome(rows, options, is_private=is_private)
    assert found.y.tolist() == expected
    assert found.rows.groups.tolist() == [1, 1, 3]
    assert found.name == gone[0]
    assert set(rows.patients) - set(found.rows.patients) == set(gone)
    assert [(note.kind, note.count) for note in notes] == [("no outcome", 1)]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "Give the `outcome`"),
        ({"outcome": "bak"}, "no column 'bak'"),
        ({"outcome": "days"}, "must be 1 or 0"),
        ({"outcome": "back", "time": "days"}, "only one kind"),
        ({"event": "back"}, "needs `event`, and `time`"),
        ({"event": "back", "time": "age"}, "cannot be the outcome too"),
        ({"event": "back", "start": "seen", "end": "last"}, "must start at the index_time"),
    ],
)
def test_an_unclear_or_leaking_outcome_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        with_outcome(PATIENTS.at(LABELS), options)


def test_a_labelled_patient_without_events_has_none(tmp_path):
    EVENTS[:2].to_csv(tmp_path / "events.csv", index=False)
    with sg.collect_notes() as notes:
        rows = read_histories(tmp_path / "events.csv", {}, LABELS)
    assert rows.to_table()["code"].tolist() == [["a"], ["a"], ["a"], []]
    assert [(note.kind, note.count) for note in notes] == [("no codes", 1)]


def test_the_columns_of_a_patient_are_found_in_any_case(tmp_path):
    labels = LABELS.assign(split="held_out").rename(columns=str.upper)
    labels.to_csv(tmp_path / "labels.csv", index=False)
    rows = read_histories(PATIENTS, {}, tmp_path / "labels.csv")
    assert rows.patients.loc[3, ["age", "split"]].tolist() == [70, "held_out"]


def test_whole_histories_are_refused():
    whole = sg.Histories(PATIENTS.patients.assign(died=np.arange(3) % 2), EVENTS)
    with pytest.raises(ValueError, match="needs an index_time"):
        with_outcome(whole, {"outcome": "died"})


def test_the_order_of_dates_holds_for_the_outcome_and_the_events():
    given = {"event": "died", "dayfirst": True, "format": "meds"}
    assert outcome_options(given) == (
        {"event": "died", "dayfirst": True},
        {"dayfirst": True, "format": "meds"},
    )
