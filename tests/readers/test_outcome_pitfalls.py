"""Tables on which a reader could give a wrong risk without a word."""

import pytest

import skgraph as sg

INTERVALS = (
    "subj,start,stop,event,treated\n1,0,30,0,0\n1,30,100,1,1\n2,0,150,0,0\n"
    "2,150,400,0,1\n3,0,80,1,0"
)
LATE = "id,entry,time,event,age\n1,0,100,1,60\n2,0,400,0,61\n3,200,400,0,62\n4,200,400,0,63"
COMPETING = "age,days,status\n" + "".join(
    f"{i},{row}\n" for i, row in enumerate(["50,2"] * 5 + ["100,1"] * 3 + ["400,0"] * 2)
)


@pytest.fixture
def read(tmp_path):
    def read(text, horizon, **options):
        (tmp_path / "table.csv").write_text(text)
        with sg.collect_notes() as notes:
            X, y = sg.read_table(tmp_path / "table.csv", **options)
        return X, round(sg.incidence(y, [horizon])["risk"].item(), 3), " ".join(map(str, notes))

    return read


@pytest.mark.parametrize("key", ["subj", "id"])
@pytest.mark.parametrize(
    "options",
    [{"time": "stop"}, {"start": "start", "end": "stop"}, {"time": "stop", "entry": "start"}],
)
def test_rows_of_start_and_stop_are_one_patient(read, key, options):
    header, *rows = INTERVALS.replace("subj", key).split()
    X, risk, said = read("\n".join([header, *rows[::-1]]), 200, event="event", **options)
    assert (X.sort_index().to_dict("list"), risk) == ({"treated": [0, 0, 0]}, 0.667)
    assert "intervals of 3 patients" in said


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("1,0,30,0", "1,0,30,1", "end in an event"), ("2,150,", "2,160,", "intervals|disagree")],
)
def test_intervals_that_do_not_join_up_are_refused(read, old, new, message):
    for key in ("subj", "id"):
        with pytest.raises(ValueError, match=message):
            read(INTERVALS.replace(old, new).replace("subj", key), 200, time="stop", event="event")


def test_the_stanford_transplants(read, data):
    text = (data / "survival/heart.csv").read_text()
    X, risk, _ = read(text, 200, time="stop", event="event")
    assert (len(X), risk, X["transplant"].astype(float).sum()) == (103, 0.58, 0)
    assert (
        len(read(text, 200, time="stop", event="event", entry="start", patient_id=None)[0]) == 172
    )


def test_late_entry_is_allowed_for_or_named(read):
    X, risk, said = read(LATE, 365, time="time", event="event", entry="entry")
    assert (list(X), risk, said) == (["age"], 0.5, "")
    assert (
        "'entry' looks like late entry"
        in read(LATE, 365, time="time", event="event", features=["age"])[2]
    )
    said = read(
        LATE + "\n5,400,400,1,9\n6,,400,1,9", 365, time="time", event="event", entry="entry"
    )[2]
    assert "1 with no entry time, 1 who left no later than they entered" in said


def test_a_death_on_day_zero_counts(read):
    text = "id,age,days,status\n1,80,0,1\n2,70,10,1\n3,60,100,0\n4,50,100,0\n5,40,-1,1"
    X, risk, said = read(text, 30, time="days", event="status")
    assert (len(X), risk) == (4, 0.5)
    assert "1 with a negative time" in said


def test_a_competing_event_is_allowed_for_or_named(read):
    options = {"time": "days", "event": "status"}
    assert read(COMPETING, 365, competing_values=[2], **options)[1:] == (0.3, "")
    _, risk, said = read(COMPETING, 365, event_values=[1], **options)
    assert risk == 0.6
    assert "overstates the risk" in said
    assert read(COMPETING, 365, event_values=[1], competing_values=[], **options)[2] == ""
    with pytest.raises(ValueError, match="cannot be the event and compete"):
        read(COMPETING, 365, event_values=[1], competing_values=[1], **options)


def test_a_death_is_censoring_only_if_the_user_says_so(read):
    text = COMPETING.replace(",2\n", ",Died in remission\n").replace(",1\n", ",relapse\n")
    options = {"time": "days", "event": "status", "event_values": ["relapse"]}
    with pytest.raises(ValueError, match=r"also has 'died in remission'.*`competing_values`"):
        read(text, 365, **options)
    assert read(text, 365, competing_values=["died in remission"], **options)[1] == 0.3
    assert read(text, 365, competing_values=[], **options)[1] == 0.6


def test_the_late_entry_of_the_myeloma_cohort_must_be_settled(read, data):
    text, options = (
        (data / "survival/myeloma.csv").read_text(),
        {"time": "futime", "event": "death"},
    )
    with pytest.raises(ValueError, match="'entry' looks like late entry"):
        read(text, 1000, **options)
    late, ignored = (read(text, 1000, entry=entry, **options)[1] for entry in ("entry", "none"))
    assert late > ignored + 0.05


def test_dates_give_both(read):
    text = (
        "age,born,seen,relapsed,died,contact\n1,2020-01-01,2020-01-01,2020-01-11,2020-02-01,\n"
        "2,2020-01-01,2019-01-01,,2020-01-06,\n3,2020-01-01,2020-01-01,,,2021-01-01\n"
        "4,2020-01-01,2020-01-21,,,2021-01-01"
    )
    options = {"start": "born", "end": ["relapsed", "died", "contact"], "event": "relapsed"}
    assert read(text, 30, entry="seen", competing_values=["died"], **options)[1] == 0.333
    with pytest.raises(ValueError, match="names the dates of competing"):
        read(text, 30, competing_values=["contact"], **options)
