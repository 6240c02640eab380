"""Under differential privacy, one row of a file changes at most that row of a mechanism's input."""

import csv
import io
import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import skgraph as sg
from skgraph.cli import main

DOMAINS = {"sex": ["female", "male", "divers"], "grade": [1, 2, 3], "dose": (0, 5000)}
DICTIONARY = sg.DataDictionary(
    pd.DataFrame(
        {
            "name": list(DOMAINS),
            "type": ["category", "ordered", "number"],
            "values": ["female|male|X=divers", "1=low|2=mid|3=high|7=high", ""],
            "missing": ["", "0", "-1|2.5"],
        }
    )
)
WRITTEN = "domains={sex:[female,male,divers],grade:[1,2,3],dose:(0,5000)}"
FIT = "fit file.csv --time days --event status --horizon 500 --features sex,grade,dose"
# Two spellings that tie, grades as floats, and numbers that a decimal comma would make thousands.
ROWS = [
    {
        "sex": ["female", "Female", "male", "male"][i % 4],
        "grade": f"{i % 3 + 1}.0",
        "dose": f"{i % 7 + 1}.{80 + i}",
        "days": f"{(i * 37) % 900 + 10}.{125 if i % 2 else 5}",
        "status": str(int(i % 5 > 1)),
    }
    for i in range(40)
]
ODD = ["", "NA", "X", "none", "unknown", "Female", "FEMALE ", "07", "2", "2,5", "1,234", "1.234"]
ODD += ["0,5", "1e3", "-1", "0", "dead", "alive", "é", "1 234", "1.234,5", "1,234.5", "#3"]
REFUSALS = (
    r"(?:Column|A number that stands apart .*: \S+ in) '(?P<name>\w+)' (?:\(1 of its rows\)"
    r"|should hold numbers, but 1 cell does not"
    r"|has .*, where the mark may set off decimals or thousands"
    r"|has .*, but the dictionary lists only"
    r"|has the values .*, so it is unclear which mean an event)"
)
# What no route may refuse.
READABLE = {
    "sex": ["", "NA", "Female", "FEMALE "],
    "grade": ["", "NA", "2"],
    "dose": ["", "NA", "unknown", "07", "2", "1e3", "0"],
    "days": ["", "NA", "unknown", "07", "2", "1e3", "0", "-1"],
    "status": ["", "NA", "unknown", "0", "dead", "alive"],
}
CHANGES = st.dictionaries(
    st.sampled_from(list(ROWS[0])),
    st.sampled_from(ODD) | st.text("019.,- x", max_size=5),
    max_size=2,
)


class Received(Exception):
    pass


class Refused(str):
    pass


def write(rows, path, encoding="utf-8"):
    writer = csv.DictWriter(text := io.StringIO(), list(rows[0]))
    writer.writeheader()
    writer.writerows(rows)
    path.write_bytes(text.getvalue().encode(encoding))
    return path


def read(path, **options):
    outcome = {} if "start" in options else {"time": "days"}
    return sg.read_table(path, event="status", **{"domains": DOMAINS, **outcome, **options})


def release(path):
    config = {"cohort": "a", "ledger": "none.sqlite", "budget": 1}
    config["roles"] = {"protected": list(ROWS[0])}
    config["outcome"] = {"time": "days", "event": "status"}
    domains = DOMAINS | {"days": (0, 1000), "status": ["0", "1"]}
    config["method"] = {"name": "laplace", "epsilon": 1, "domains": domains}
    sg.release(path, config, "out", dry_run=True)


def hand_over(X, y):
    raise Received(X, y)


ROUTES = {
    "python": lambda path: hand_over(*read(path)),
    "a curve": lambda path: hand_over(*read(path, domains={}, features=[])),
    "no domain": lambda path: hand_over(*read(path, domains={})),
    "a private model": lambda path: main(f"{FIT} --model private-hinsage:{WRITTEN}".split()),
    "local noise": lambda path: main(f"{FIT} --privacy laplace:{WRITTEN}".split()),
    "--format": lambda path: main(
        f"{FIT} --privacy laplace:{WRITTEN} --format table:decimal=.".split()
    ),
    "a release": release,
    "a dictionary": lambda path: hand_over(*read(path, domains=None, dictionary=DICTIONARY)),
}
UNCHANGED = {}


@pytest.fixture
def received(tmp_path, monkeypatch, capsys):
    """Return a function from a file's rows to those that reach the mechanism, or to a refusal."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sg.PrivateHinSAGEClassifier, "fit", lambda _, X, y: hand_over(X, y))
    monkeypatch.setattr(sg.LaplacePrivatizer, "fit_transform", lambda _, X, y: hand_over(X, y))
    # The checks can only refuse, and take most of the time.
    monkeypatch.setattr(
        "skgraph.prediction._fit_table.screen", lambda cohort, *rest: (cohort, None)
    )

    def received(route, rows):
        try:
            with warnings.catch_warnings(action="ignore"):
                route(write(rows, tmp_path / "file.csv"))
        except Received as got:
            X, y = got.args
            ends = [None] * len(X) if y is None else y.tolist()
            return Counter(map(repr, zip(X.to_numpy(object).tolist(), ends, strict=True)))
        except ValueError as error:
            return Refused(str(error))
        # A command reports its refusal, and returns.
        return Refused(capsys.readouterr().err.partition("skgraph: error: ")[2])

    return received


def n_changed(before, after):
    return max((before - after).total(), (after - before).total())


@pytest.mark.slow
@pytest.mark.parametrize("route", ROUTES)
@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.integers(0, len(ROWS) - 1), CHANGES)
@example(2, {"sex": "Female"})
@example(0, {"grade": "X"})
@example(0, {"dose": "07"})
@example(0, {"dose": "2,5"})
@example(0, {"days": "2,5"})
def test_one_row_changes_one_row(received, route, row, change):
    before = UNCHANGED[route] = UNCHANGED.get(route) or received(ROUTES[route], ROWS)
    assert before.total() == len(ROWS)
    changed = [*ROWS[:row], ROWS[row] | change, *ROWS[row + 1 :]]
    after = received(ROUTES[route], changed)
    if isinstance(after, Refused):
        # Only for a reason that a changed cell gives, and by that cell's column.
        found = re.match(REFUSALS, after)
        assert found, after
        assert found["name"] in change
        assert change[found["name"]] not in READABLE[found["name"]]
    else:
        assert n_changed(before, after) <= 1


@pytest.mark.parametrize("route", ROUTES)
def test_an_ordinary_change_is_read_and_changes_its_own_row(received, route):
    changed = [ROWS[0] | {"sex": "MALE", "grade": "2", "dose": "07"}, *ROWS[1:]]
    before = UNCHANGED[route] = UNCHANGED.get(route) or received(ROUTES[route], ROWS)
    after = received(ROUTES[route], changed)
    assert (after.total(), n_changed(before, after)) == (len(ROWS), int(route != "a curve"))


@pytest.mark.parametrize("change", [{"sex": "Female"}, {"grade": "X"}, {"grade": "07"}])
def test_the_usual_reading_would_fail_that(received, change):
    def usual(path):
        hand_over(*read(path, domains=None))

    changed = [*ROWS[:2], ROWS[2] | change, *ROWS[3:]]
    assert n_changed(received(usual, ROWS), received(usual, changed)) >= 10
    assert n_changed(received(ROUTES["python"], ROWS), received(ROUTES["python"], changed)) == 1


def test_each_cell_is_read_as_it_was_meant(tmp_path):
    (path := tmp_path / "file.csv").write_text(
        "SEX;Grade;Dose;region;days;status\n"
        " Female ;1,0;067;NA;10,5;1\nMALE;02;1.234,5;n/a;20.5;0\n"
    )
    X, y = read(path, domains=DOMAINS | {"region": ["NA", "EU"]})
    assert X.pop("region").dropna().to_dict() == {0: "NA"}
    assert X.to_dict("list") == {
        "sex": ["female", "male"],
        "grade": [1, 2],
        "dose": [67, 1234.5],
    }
    assert y["time"].tolist() == [10.5, 20.5]


@pytest.mark.parametrize(
    ("first", "second", "asked", "answer"),
    [
        ({"dose": "1,234"}, {"dose": "0,5"}, "`decimal`", {"decimal": ","}),
        ({"dose": "1.234"}, {"dose": "0,5"}, "`decimal`", {"decimal": ","}),
        ({"days": "1,234"}, {"days": "0.5"}, "`decimal`", {"decimal": "."}),
        ({"study_id": "7"}, {"study_id": "7"}, "`patient_id`", {"patient_id": "study_id"}),
        (
            {"from": "01/02/2020", "to": "01/03/2020"},
            {"from": "13/02/2020", "to": "14/02/2020"},
            "`dayfirst`",
            {"dayfirst": True},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:Merged", "ignore:Left out", "ignore:1 rows")
def test_what_only_other_rows_show_is_asked_for(tmp_path, first, second, asked, answer):
    plain = ROWS[0] | {"dose": "5", "days": "9"}
    path = write([plain | first, plain | second], tmp_path / "file.csv")
    dates = {"start": "from", "end": "to", "features": ["dose"]} if "from" in first else {}
    with pytest.raises(ValueError, match=asked):
        read(path, **dates)
    (X, y), usual = read(path, **dates, **answer), read(path, **dates, domains=None)
    assert (X["dose"].tolist(), y.tolist()) == (usual[0]["dose"].tolist(), usual[1].tolist())


def test_one_byte_cannot_change_the_encoding(tmp_path):
    domains = DOMAINS | {"sex": ["weiblich", "männlich"]}
    path = write([row | {"sex": "männlich", "note": "@"} for row in ROWS], tmp_path / "file.csv")
    options = {"domains": domains, "features": ["sex"]}
    assert set(read(path, **options)[0]["sex"]) == {"männlich"}
    path.write_bytes(path.read_bytes().replace(b"@", b"\xe9", 1))
    with pytest.raises(ValueError, match="'sex' has letters that depend on its encoding"):
        read(path, **options)
    assert len(read(path, features=["dose"])[0]) == len(ROWS)
    write([row | {"sex": "männlich"} for row in ROWS], path, "cp1252")
    assert set(read(path, **options, encoding="cp1252")[0]["sex"]) == {"männlich"}
    with pytest.raises(ValueError, match=r"encoding under \[reading\]"):
        release(path)


@pytest.mark.parametrize("domains", [None, {}])
def test_a_stray_quote_cannot_take_in_other_patients(tmp_path, domains):
    path = tmp_path / "file.csv"
    path.write_text('days,status,note\n1,1,"a, b\nand c"\n2,0,b\n3,1,c\n4,0,5"\n')
    assert len(read(path, domains=domains)[0]) == 4
    path.write_text(path.read_text().replace("2,0,b", '2,0,"b'))
    with pytest.raises(ValueError, match=r"Line 4 of file\.csv opens a quote"):
        read(path, domains=domains)


@pytest.mark.slow
@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(",\t"), st.lists(st.sampled_from(['"', '"a', "1", "", "\0"]), max_size=5))
@example(",", [])
@example("\t", [])
@example(",", ["1", "1", "a", '"a'])
@example("\t", ["1", "1", '"', ""])
@example(",", ["1", "1", '"'])
def test_no_raw_line_changes_the_other_rows(tmp_path, separator, cells):
    def times(line):
        rows = ["days,status,size,note", line, "2,0,a,b", '3,1,1.5",', '4,1,a,5"', "5,0,a,b"]
        (path := tmp_path / "file.csv").write_text("\n".join(rows).replace(",", separator))
        with warnings.catch_warnings(action="ignore"):
            return set(read(path, domains={})[1]["time"])

    if not cells:
        assert times("") == {2, 3, 4, 5}
    try:
        found = times(",".join(cells))
    except ValueError as error:
        found = Refused(error)
    if isinstance(found, Refused):
        # For the line that was added: its shape, its status or a NUL in it.
        assert re.search(r"\b[Ll]ine 2\b|'status' has the values|is not a text file", found), found
    else:
        assert {2, 3, 4, 5} <= found <= {1, 2, 3, 4, 5}


@pytest.mark.parametrize("start", ["2019-01-01 10:00-5:00", "20190101T1000+0500"])
def test_one_time_zone_cannot_reach_other_rows(tmp_path, start):
    rows = [{"from": day, "to": "2020-01-01", "status": "1"} for day in (start, "2019-01-01")]
    with pytest.raises(ValueError, match="Give a zone to all or to none"):
        read(write(rows, tmp_path / "file.csv"), start="from", end="to")


@pytest.mark.parametrize(
    ("key", "start", "asked"),
    [("study_id", 0, {"patient_id": "study_id"}), ("id", 3, {"entry": "t0"})],
)
def test_one_patients_intervals_decide_nothing_for_the_others(tmp_path, key, start, asked):
    text = f"{key},t0,t1,status\n1,{start},9,1\n2,0,4,0\n2,4,8,1\n"
    (path := tmp_path / "file.csv").write_text(text)
    with pytest.raises(ValueError, match=f"rows do not decide that.*`{next(iter(asked))}`"):
        read(path, time="t1", features=[])
    with pytest.warns(UserWarning, match="intervals of 2 patients"):
        assert read(path, time="t1", features=[], **asked)[1]["time"].tolist() == [9, 8]


def test_one_subject_cannot_give_the_unit_of_time(tmp_path):
    text = "USUBJID,AGE,PARAMCD,AVAL,CNSR,AVALU\nA,61,OS,420,0,days\nB,48,OS,900,1,\n"
    (path := tmp_path / "file.csv").write_text(text)
    with pytest.raises(ValueError, match=r"Only one row of file\.csv has AVALU"):
        sg.read_adtte(path, domains={})


def test_one_byte_cannot_hide_the_identifier(tmp_path):
    text = "Patient\N{NO-BREAK SPACE}ID,days,status,note\n1,5,1,@\n2,6,0,\n2,6,0,\n"
    (path := tmp_path / "file.csv").write_bytes(text.encode().replace(b"@", b"\xe9"))
    with pytest.raises(ValueError, match="`encoding`"):
        read(path, domains={}, features=[])


def test_one_time_of_day_does_not_change_a_frames_other_dates():
    config = {"cohort": "a", "ledger": "none.sqlite", "budget": 99, "roles": {"protected": ["day"]}}
    config["method"] = {"name": "laplace", "epsilon": 99, "domains": {"day": ["a", "2020-01-01"]}}
    days = pd.DataFrame({"day": pd.to_datetime(["2020-01-01 00:00"] * 19 + ["2020-01-01 10:00"])})
    assert "1 in column 'day'" in sg.release(days, config, "out", dry_run=True).report


def test_a_value_has_one_code_however_its_column_is_typed():
    def noised(values, domain):
        noise = sg.LaplacePrivatizer(200, domains={"x": domain}, nullable=["x"])
        return noise.fit_transform(pd.DataFrame({"x": values}))["x"].tolist()

    for values in ([1.0, 2.0], ["1.0", "2.0"], ["01", "2"], np.array([True, 2], object)):
        assert noised(values, [1, 2, 3]) == [1, 2]
        assert noised(values, ["1", "2"]) == ["1", "2"]
    assert noised(["Female", "female"], ["female", "male"]) == ["female"] * 2
    assert noised(["a", "A", "01", "1"], ["A", "a", "1", "01"]) == ["a", "A", "01", "1"]


@pytest.mark.filterwarnings("ignore:In column 'sex'", "ignore:.*look like codes")
def test_python_warns_of_a_table_that_was_read_as_a_whole(tmp_path):
    path = write(ROWS, tmp_path / "file.csv")
    private = sg.PrivateHinSAGEClassifier(domains=DOMAINS, max_epochs=1)
    for model in (sg.HorizonRisk(private, horizon=500), sg.LaplacePrivatizer(domains=DOMAINS)):
        assert not model.fit(*read(path)).guarantee_.void
        with pytest.warns(sg.PrivacyWarning, match="does not hold for the patients in the file"):
            assert model.fit(*read(path, domains=None)).guarantee_.void


def test_a_reader_that_takes_no_domains_voids_the_guarantee(install, tmp_path, monkeypatch, capsys):
    source = """
    @sg.hookimpl
    def skgraph_readers():
        return {"blind": lambda path: sg.make_cohort(200, random_state=0),
                "careful": lambda path, domains=None: sg.make_cohort(200, random_state=0)}
    """
    install("skgraph-readers", source)
    monkeypatch.chdir(tmp_path)
    fit = "fit file --horizon 1096 --features age --privacy laplace:domains={age:(0,99)} --format"
    for reader, is_void in (("blind", True), ("careful", False)):
        assert main([*fit.split(), reader]) == 0
        assert ("VOID: the file was not read cell by cell" in capsys.readouterr().out) == is_void
        assert sg.load("skgraph-model.skops")[0].guarantee_.void == is_void


def test_a_gdc_file_is_read_cell_by_cell(tmp_path):
    lines = ["case_id\tage_at_index\tvital_status\tdays_to_death\tdays_to_last_follow_up"]
    lines += ["a\t61\tDead\t1.234\t'--", "b\t48\tDead\t0,5\t'--"]
    (path := tmp_path / "clinical.tsv").write_text("\n".join(lines))
    with pytest.raises(ValueError, match="decimals or thousands"):
        sg.read_gdc(path)
