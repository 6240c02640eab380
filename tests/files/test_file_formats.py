"""A registry's table and events, saved in each way that people save them."""

import gzip
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from pandas.testing import assert_frame_equal

import skgraph as sg
from skgraph.cli import main
from skgraph.files import _delimited, _file, _workbook

CLEAN = pd.DataFrame(
    {
        "patient_id": ["007", "008", "009", "010"],
        "age": [61.5, 48.0, 70.0, np.nan],
        "marker": [1.234, 12.0, -3.0, 5.0],
        "site": ["0042", "0042", "0100", "0100"],
        "stage": ["II", "I", None, "Gro\u00df"],
        "days": [420.0, 900.0, 31.0, 365.0],
        "status": [1, 0, 1, 0],
    }
)
START = pd.to_datetime(["2019-02-18", "2019-03-01", "2020-01-31", "2020-12-31"])
DATED = CLEAN.drop(columns="days").assign(
    diagnosed=START, last_seen=START + pd.to_timedelta(CLEAN["days"].to_numpy(), "D")
)
DURATION = {"time": "days", "event": "status"}
DATES = {"start": "diagnosed", "end": "last_seen", "event": "status"}
EVENTS = pd.DataFrame(
    {
        "patient_id": ["007", "007", "008"],
        "time": pd.to_datetime(["2019-02-18 00:00", "2019-03-01 14:30", "2020-01-05 00:00"]),
        "code": ["0389", "E78.5", "J13"],
    }
)
PATIENTS = pd.DataFrame({"patient_id": ["007", "008"], "age": [61.125, 48.0], "sex": ["f", "m"]})


def assert_clean(path, **options):
    X, y = sg.read_table(path, **options or DURATION)
    expected = CLEAN.set_index("patient_id")[["age", "marker", "site", "stage"]].fillna(np.nan)
    assert_frame_equal(X, expected, check_dtype=False, check_index_type=False)
    assert y.tolist() == [(True, 420), (False, 900), (True, 31), (False, 365)]


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as writer:
        for name, table in sheets.items():
            table.to_excel(writer, sheet_name=name, index=False)
    return path


def titled(table, path):
    table.to_excel(path, index=False, startrow=3, startcol=1)
    book = openpyxl.load_workbook(path)
    book.active["A1"] = "Registry export; all patients,\nsince 2019"
    book.active.insert_rows(6)
    book.create_sheet("About", 0)["A1"] = "days"
    book.save(path)


SAVERS = {
    "plain.xlsx": lambda table, path: table.to_excel(path, index=False),
    "titled.XLSX": lambda table, path: (
        titled(table, path.with_suffix(".xlsx")),
        path.with_suffix(".xlsx").rename(path),
    ),
    "pandas.parquet": lambda table, path: table.to_parquet(path),
    "indexed.parquet": lambda table, path: table.set_index("patient_id").to_parquet(path),
    "polars.parquet": lambda table, path: pl.from_pandas(table).write_parquet(path),
    "zipped.csv.gz": lambda table, path: table.to_csv(path, index=False, float_format="%.4f"),
    "german.csv": lambda table, path: table.to_csv(
        path,
        index=False,
        sep=";",
        decimal=",",
        float_format="%.4f",
        encoding="cp1252",
        date_format="%d.%m.%Y %H:%M",
    ),
    "american.tsv": lambda table, path: table.to_csv(
        path,
        index=False,
        sep="\t",
        float_format="%.4f",
        encoding="utf-16",
        date_format="%m/%d/%Y %I:%M %p",
    ),
}


@pytest.mark.parametrize("name", SAVERS)
@pytest.mark.parametrize(("table", "options"), [(CLEAN, DURATION), (DATED, DATES)])
def test_each_format_gives_the_clean_table(name, table, options, tmp_path):
    SAVERS[name](table, tmp_path / name)
    assert_clean(tmp_path / name, **options)


@pytest.mark.parametrize("name", ["registry.xls", "registry.ods"])
def test_older_and_open_workbooks(name):
    assert_clean(Path(__file__).with_name(name), **DATES)


@pytest.mark.parametrize("name", SAVERS)
def test_each_format_gives_the_clean_histories(name, tmp_path):
    SAVERS[name](EVENTS, tmp_path / f"events-{name}")
    SAVERS[name](PATIENTS, tmp_path / f"patients-{name}")
    found = sg.read_events(tmp_path / f"events-{name}", tmp_path / f"patients-{name}")
    assert found.events[list(EVENTS)].values.tolist() == EVENTS.values.tolist()
    assert found.patients[list(PATIENTS)].values.tolist() == PATIENTS.values.tolist()


def test_one_workbook_can_hold_events_and_patients(tmp_path):
    path = workbook(tmp_path / "both.xlsx", People=PATIENTS, Log=EVENTS)
    found = sg.read_events(path, path)
    assert (found.patients["age"].tolist(), len(found.events)) == ([61.125, 48], 3)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:.*end before they start")
def test_a_folder_of_parquet_tables(data, tmp_path):
    for path in (folder := data / "ehr" / "synthea").glob("*.csv"):
        table = pd.read_csv(path, dtype=str)
        table.to_parquet(tmp_path / f"{path.stem}.parquet")
    assert_frame_equal(sg.read_synthea(tmp_path).events, sg.read_synthea(folder).events)


def test_zeros_that_a_cell_format_shows_are_kept(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=CLEAN.astype({"patient_id": int, "site": int}))
    book = openpyxl.load_workbook(path)
    for row in book.active.iter_rows(min_row=2):
        row[0].number_format, row[3].number_format, row[5].number_format = "000", "0000", "0"
    book.save(path)
    assert_clean(path)


def test_typed_numbers_do_not_depend_on_the_decimal_mark(tmp_path):
    mixed = CLEAN.assign(age=["61,5", 48, 70, None])
    assert_clean(workbook(tmp_path / "a.xlsx", Data=mixed))
    assert_clean(tmp_path / "a.xlsx", decimal=",", **DURATION)
    CLEAN.to_parquet(tmp_path / "a.parquet")
    assert_clean(tmp_path / "a.parquet", decimal=",", **DURATION)


def test_a_typed_duration_is_in_days(tmp_path):
    CLEAN.assign(days=pd.to_timedelta(CLEAN["days"], "D")).to_parquet(tmp_path / "a.parquet")
    assert_clean(tmp_path / "a.parquet")


def test_several_sheets_with_the_columns_need_a_name(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Old=CLEAN[:2], New=CLEAN)
    with pytest.raises(ValueError, match=r"'Old', 'New'.*`sheet`"):
        sg.read_table(path, **DURATION)
    assert_clean(path, sheet="new", **DURATION)
    with pytest.raises(ValueError, match=r"no sheet 'Neww'. Did you mean 'New'"):
        sg.read_table(path, sheet="Neww", **DURATION)
    book = openpyxl.load_workbook(path)
    book["Old"].sheet_state = "hidden"
    book.save(path)
    assert_clean(path)


def test_a_message_gives_the_row_of_the_sheet(tmp_path):
    titled(CLEAN.assign(days=[420, 900, "soon", 365]), tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="'soon', first on line 8"):
        sg.read_table(tmp_path / "a.xlsx", **DURATION)


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_names_may_be_wrapped_or_spelt_with_spaces(name, tmp_path):
    table = CLEAN.rename(columns={"days": "Follow-up\ndays ", "status": "Vital Status"})
    SAVERS["zipped.csv.gz" if name == "a.csv" else "plain.xlsx"](table, tmp_path / name)
    assert_clean(tmp_path / name, time="follow_up_days", event="vital_status")


def test_another_windows_encoding_is_named(tmp_path):
    days = "\u0434\u043d\u0438"
    (path := tmp_path / "a.csv").write_bytes(f"x,{days},status\n1,5,1\n2,6,0\n".encode("cp1251"))
    with pytest.raises(ValueError, match="`encoding`"):
        sg.read_table(path, time=days, event="status")
    assert len(sg.read_table(path, time=days, event="status", encoding="cp1251")[1]) == 2
    for wrong in ("utf-8", "nonsense"):
        with pytest.raises(ValueError, match=f"not in the encoding '{wrong}'"):
            sg.read_table(path, time=days, event="status", encoding=wrong)


@pytest.mark.parametrize(
    "words",
    [
        "Y N",
        "Ja Nein",
        "1:DECEASED 0:LIVING",
        "1:Recurred/Progressed 0:DiseaseFree",
        "Expired Alive",
    ],
)
def test_words_for_a_status(words, tmp_path):
    CLEAN.assign(status=words.split() * 2).to_parquet(tmp_path / "a.parquet")
    assert_clean(tmp_path / "a.parquet")


def test_a_status_of_one_and_two_needs_its_flag(tmp_path):
    path = workbook(tmp_path / "a.xlsx", Data=CLEAN.assign(status=CLEAN["status"] + 1))
    with pytest.raises(ValueError, match=r"'1', '2'.*`event_values`"):
        sg.read_table(path, **DURATION)
    assert_clean(path, event_values=[2], **DURATION)


def read_text(tmp_path, text, **options):
    (tmp_path / "a.csv").write_text(text)
    return sg.read_table(tmp_path / "a.csv", **options)[1].tolist()


def test_day_or_month_first_is_never_guessed(tmp_path):
    text = "x,from,to,dead\n1,01/02/2020,01/03/2020,1\n2,01/01/2020,02/01/2020,0\n"
    options = {"start": "from", "end": "to", "event": "dead"}
    with pytest.raises(ValueError, match="`dayfirst`"):
        read_text(tmp_path, text, **options)
    assert read_text(tmp_path, text, dayfirst=True, **options) == [(True, 29), (False, 1)]
    assert read_text(tmp_path, text, dayfirst=False, **options) == [(True, 1), (False, 31)]


TWO_ENDS = (
    "x,from,died,seen,dead\n1,2020-01-01,2020-01-11,2020-01-05,1\n2,2020-01-01,,2020-01-21,0\n"
)


@pytest.mark.parametrize("event", ["dead", "died"])
def test_death_or_else_last_contact(event, tmp_path):
    found = read_text(tmp_path, TWO_ENDS, start="from", end=["died", "seen"], event=event)
    assert found == [(True, 10), (False, 20)]


def test_ends_in_the_wrong_order_are_pointed_out(tmp_path):
    with pytest.warns(UserWarning, match=r"1 without it have one.*should come first"):
        read_text(tmp_path, TWO_ENDS, start="from", end=["seen", "died"], event="dead")


def test_an_end_before_the_start_is_counted(tmp_path):
    with pytest.warns(UserWarning, match="1 with a negative time"):
        text = TWO_ENDS + "3,2020-02-01,,2020-01-21,0\n"
        read_text(tmp_path, text, start="from", end=["died", "seen"], event="dead")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either a duration"),
        ({"start": "from"}, "either a duration"),
        ({"time": "x", "end": "seen"}, "either a duration"),
        ({"time": "seen"}, "`start` and `end`"),
        ({"start": "from", "end": "FROM"}, "different columns"),
        ({"start": "x", "end": "seen"}, "must both hold dates"),
        ({"start": "from", "end": "seen", "features": ["seen"]}, "is the outcome"),
        ({"start": "from", "end": "died", "event": "died"}, "date of last contact"),
        ({"time": "x", "sheet": "Data"}, "is for a workbook"),
    ],
)
def test_bad_requests(options, message, tmp_path):
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, TWO_ENDS, **{"event": "dead"} | options)


def test_a_row_of_totals_is_no_patient(tmp_path):
    text = "id,x,days,dead\na,1,5,1\nb,2,6,0\nTotal:,3,11,1\n"
    with pytest.raises(ValueError, match=r"Line 4 .* 'Total:'"):
        read_text(tmp_path, text, time="days", event="dead")
    (tmp_path / "p.csv").write_text("patient_id,age\n007,1\n008,2\nTotal,3\n")
    EVENTS.to_csv(tmp_path / "e.csv", index=False)
    with pytest.raises(ValueError, match=r"Line 4 .* 'Total'"):
        sg.read_events(tmp_path / "e.csv", tmp_path / "p.csv")
    surgery = "resection,days,dead\nTotal,5,1\nPartial,6,0\nTotal,7,1\n"
    assert len(read_text(tmp_path, surgery, time="days", event="dead")) == 3


@pytest.mark.parametrize("name", ["plain.xlsx", "pandas.parquet", "zipped.csv.gz"])
@pytest.mark.parametrize("damage", [lambda content: content[:-30], lambda _: b"days,status\n1,1\n"])
def test_a_damaged_file_is_named(name, damage, tmp_path):
    SAVERS[name](CLEAN, path := tmp_path / name)
    path.write_bytes(damage(path.read_bytes()))
    for read in (lambda: sg.read_table(path, **DURATION), lambda: sg.read_events(path)):
        with pytest.raises(ValueError, match=f"{name} cannot be read"):
            read()


@pytest.mark.parametrize(
    ("name", "module", "limit"),
    [
        ("german.csv", _delimited, "_MOST_BYTES"),
        ("pandas.parquet", _file, "_MOST_CELLS"),
        ("plain.xlsx", _workbook, "_MOST_UNZIPPED"),
        ("german.csv", _delimited, "_MOST_BYTES_OF_EVENTS"),
        ("pandas.parquet", _file, "_MOST_CELLS_OF_EVENTS"),
    ],
)
def test_limits(name, module, limit, tmp_path, monkeypatch):
    SAVERS[name](EVENTS.assign(days=1, status=1), path := tmp_path / name)
    monkeypatch.setattr(module, limit, 5)
    with pytest.raises(ValueError, match=f"{name} is over the limit of 5 "):
        sg.read_events(path) if "EVENTS" in limit else sg.read_table(path, **DURATION)


def test_a_small_file_that_unpacks_past_the_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(_delimited, "_MOST_BYTES", 10**6)
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(b"days,status\n" + b"1,1\n" * 10**6))
    with pytest.raises(ValueError, match="over the limit"):
        sg.read_table(path, **DURATION)


def test_a_stray_cell_in_the_far_corner_is_refused(tmp_path):
    book = openpyxl.load_workbook(workbook(path := tmp_path / "a.xlsx", Data=CLEAN))
    book.active["XFD100000"] = "oops"
    book.save(path)
    with pytest.raises(ValueError, match="Clear stray cells"):
        sg.read_table(path, **DURATION)


def test_the_commands_take_a_workbook(tmp_path, capsys):
    path = str(workbook(tmp_path / "a.xlsx", Old=CLEAN[:1], New=CLEAN))
    assert (
        main(["audit", path, "--quasi-identifiers", "site", "--sheet", "New", "--require-k", "2"])
        == 0
    )
    assert main(["audit", path, "--quasi-identifiers", "site"]) == 2
    assert "--sheet" in capsys.readouterr().err


def rows(*lines, times=6):
    return "\n".join(["x,from,died,seen", *(f"{i},{line}" for i, line in enumerate(lines * times))])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (
            "2020-01-01,9999-12-31,2020-03-01",
            "'9999-12-31' for died, which looks like a placeholder",
        ),
        ("2020-01-01,2099-01-01,2020-03-01", "'2099-01-01' for died"),
        ("1800-01-01,,2020-03-01", "over 120 years"),
        ("2020-01-01,unknown,2020-03-01", "every patient with a usable outcome had the event"),
        ("2020-01-01,,", "date of last contact"),
    ],
)
def test_dates_that_would_make_everyone_an_event(line, message, tmp_path):
    options = {"start": "from", "end": ["died", "seen"], "event": "died"}
    with pytest.raises(ValueError, match=message):
        read_text(tmp_path, rows("2020-01-01,2020-02-01,", line), **options)


def test_a_placeholder_can_be_named_and_a_shifted_cohort_is_read(tmp_path):
    text = rows("2150-01-01,2150-01-03,", "2150-01-01,9999-12-31,2150-01-09", times=1)
    options = {
        "start": "from",
        "end": ["died", "seen"],
        "event": "died",
        "na_values": ["9999-12-31"],
    }
    assert read_text(tmp_path, text, **options) == [(True, 2), (False, 8)]


@pytest.mark.parametrize("pair", ["201401,201711", "140119,171106", "2014.01,2017.11"])
def test_digits_that_may_be_dates_are_not_subtracted(pair, tmp_path):
    with pytest.raises(ValueError, match="may be a date"):
        read_text(tmp_path, f"x,a,b,dead\n1,{pair},1\n", start="a", end="b", event="dead")
    assert read_text(
        tmp_path, "x,a,b,dead\n1,43514,43524,1\n", start="a", end="b", event="dead"
    ) == [(True, 10)]


def test_dates_that_a_spreadsheet_half_converted(tmp_path):
    lines = [f"{day},2019-{day:02}-03,2021-01-20,1" for day in range(1, 7)] + [
        "7,25/03/2019,2021-01-20,0"
    ]
    with pytest.raises(ValueError, match="probably swapped"):
        read_text(tmp_path, "\n".join(["x,a,b,dead", *lines]), start="a", end="b", event="dead")


def test_statuses_that_may_be_misread(tmp_path):
    lines = "".join(f"{i},{i + 1},{'1' * (i % 2)}\n" for i in range(20))
    with pytest.raises(ValueError, match="If those are the survivors"):
        read_text(tmp_path, "x,days,dead\n" + lines, time="days", event="dead")
    with pytest.raises(ValueError, match="may mean that there was no event"):
        read_text(tmp_path, "x,days,CNSR\n1,5,1\n2,6,0\n", time="days", event="cnsr")
    text = "x,days,s\n1,5,Dead\n2,6,Deceased\n"
    with pytest.raises(ValueError, match="also has 'deceased', which would count as censored"):
        read_text(tmp_path, text, time="days", event="s", event_values=["dead"])


def test_a_point_that_may_be_for_thousands_beside_decimal_commas(tmp_path):
    text = "x;days;dead\n1,5;1.096;1\n2;2.000;0\n"
    with pytest.raises(ValueError, match="`decimal`"):
        read_text(tmp_path, text, time="days", event="dead")
    assert read_text(tmp_path, text, time="days", event="dead", decimal=",")[0] == (True, 1096)


def test_a_mistyped_year_in_the_future_is_counted(tmp_path):
    with pytest.warns(UserWarning, match="1 dates in 'b' are in the future"):
        read_text(
            tmp_path, "x,a,b,dead\n1,2019-01-01,2091-01-01,0\n", start="a", end="b", event="dead"
        )
