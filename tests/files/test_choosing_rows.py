"""Rows are chosen by their values, and a sheet's hidden rows only on the user's word."""

import datetime
import shutil
import zipfile
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from skgraph.files import Cells, Labels, read_cells, read_columns

ROWS = """id,Endpoint,etype,icd,day,flag
A,death,2.0,E11,2020-01-01,yes
B,Relapse,1,E11.0,2020-01-02,no
C, DEATH ,2,0410,2020-01-01 00:00:00,TRUE
D,NA,"2,0",410,,0
Total,,7,,,
"""


@pytest.fixture
def table(tmp_path):
    (tmp_path / "rows.csv").write_text(ROWS)
    return tmp_path / "rows.csv"


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"endpoint": "Death"}, "AC"),
        ({"etype": 2}, "ACD"),
        ({"etype": "2.00"}, "ACD"),
        ({"ETYPE": [1, 2], "endpoint": ["relapse", None], "flag": False}, "BD"),
        ({"icd": "e11"}, "A"),
        ({"icd": 410}, "D"),
        ({"day": datetime.date(2020, 1, 1)}, "AC"),
        ({"flag": True}, "AC"),
    ],
)
def test_values_match_however_they_are_written(table, where, kept):
    cells = read_cells(table, ["id"], where=where)
    assert "".join(cells["id"]) == kept
    assert cells.lines.tolist() == ["ABCD".index(name) + 2 for name in kept]


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ({"endpoint": ["death", "relaps"]}, "'relaps' in column 'Endpoint'.*'death', 'Relapse'"),
        ({"endpiont": "death"}, "no column 'endpiont'. Did you mean 'Endpoint'"),
        ({"endpoint": "death", "etype": 1}, "No row of rows.csv has all"),
        ({"endpoint": []}, "must give each column a value"),
        ("endpoint=death", "must give each column a value"),
    ],
)
def test_a_choice_that_fits_no_row_is_refused(table, where, message):
    with pytest.raises(ValueError, match=message):
        read_cells(table, ["id"], where=where)


def test_a_frame_is_chosen_from_by_code_or_label():
    cells = Cells.of_frame(pd.DataFrame({"arm": [1.0, 2.0, 1.0, None]}))
    assert cells.where({"arm": 1}).lines.tolist() == [0, 2]
    assert cells.where({"arm": "Drug"}, {"arm": {"2": "drug"}}).lines.tolist() == [1]
    # Such a column is read as its labels, so they are what the user sees.
    cells.labels["arm"] = Labels(values={"1": "2", "2": "5"})
    assert cells.where({"arm": 2}).lines.tolist() == [0, 2]
    with pytest.raises(ValueError, match="It has '2', '5', ''"):
        cells.where({"arm": 3})


def write_xlsx(path):
    book = openpyxl.Workbook()
    book.active.append(["notes"])
    book.active.row_dimensions[5].hidden = True
    sheet = book.create_sheet("cohort")
    for row in [["title"], ["id", "age"], *([name, 60] for name in "ABCD")]:
        sheet.append(row)
    for line in (1, 3, 4, 9):
        sheet.row_dimensions[line].hidden = True
    book.save(path)


def write_ods(path):
    def row(*cells, how=""):
        text = "".join(
            f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p>'
            "</table:table-cell>"
            for cell in cells
        )
        return f"<table:table-row {how}>{text or '<table:table-cell/>'}</table:table-row>"

    filtered, by_hand = 'table:visibility="filter"', 'table:visibility="collapse"'
    rows = [
        row("title", how=by_hand),
        row("id", "age"),
        row("A", 60, how=filtered),
        row("B", 60, how=by_hand),
        row("C", 60),
        row("D", 60),
        row(how=f'{filtered} table:number-rows-repeated="1000"'),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text")
    )
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="notes">{row("notes", how=by_hand)}</table:table>'
            f'<table:table table:name="cohort">{"".join(rows)}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )


def write_xls(path):
    shutil.copy(Path(__file__).with_name("hidden.xls"), path)


@pytest.mark.parametrize(
    ("ending", "write"), [("xlsx", write_xlsx), ("ods", write_ods), ("xls", write_xls)]
)
def test_hidden_rows_count_only_if_the_user_says_so(tmp_path, ending, write):
    write(path := tmp_path / f"book.{ending}")
    with pytest.raises(ValueError, match=r"2 of the 4 rows .* hidden.* line 3.*`hidden_rows`"):
        read_cells(path, ["id"])
    with pytest.raises(ValueError, match="2 of the 4 rows"):
        read_columns(path, ["id"])
    assert "".join(read_cells(path, ["id"], hidden_rows="keep")["id"]) == "ABCD"
    assert read_cells(path, ["id"], hidden_rows="drop")["id"].to_dict() == {5: "C", 6: "D"}
    with pytest.raises(ValueError, match="hidden_rows must be one of 'keep', 'drop'"):
        read_cells(path, ["id"], hidden_rows=True)


@pytest.mark.parametrize(
    "second", [",years,", ",[a],", "id,(yrs),", ",mg/dL,M/F", ",10^9/L,", "-,[%],-", ",yyyy-mm-dd,"]
)
@pytest.mark.parametrize("age", ["60", "60-69"])
def test_a_row_of_units_is_refused(tmp_path, second, age):
    path = tmp_path / "units.csv"
    path.write_text(f"patient_id,age,sex\n{second}\nA,{age},female\nB,{age},female\n")
    with pytest.raises(ValueError, match=r"Line 2 of units\.csv has .* units"):
        read_cells(path, ["age"])


def test_a_row_of_labels_is_refused(tmp_path):
    path = tmp_path / "labels.csv"
    path.write_text("age,days\nAge at diagnosis,Follow-up\n60,100\n70,200\n")
    with pytest.raises(ValueError, match=r"Line 2 .* 'Age at diagnosis', 'Follow-up'"):
        read_cells(path, ["age"])


@pytest.mark.parametrize(
    "first", ["m,,", "f,refused,refused", "f,over 89,negative", 'f,"[30, 34]",*', "f,years,3"]
)
def test_an_odd_first_patient_is_no_row_of_units(tmp_path, first):
    path = tmp_path / "odd.csv"
    path.write_text(f"sex,age,dose\n{first}\nfemale,60,1\nmale,70,2\n")
    assert len(read_cells(path, ["age"])) == 3


def test_rows_of_empty_cells_are_told_from_empty_lines(tmp_path):
    path = tmp_path / "blank.csv"
    path.write_bytes(b"age,sex\r\n60,f\r\n,\r\n\r\n70,m\r\n,\r\n\r\n")
    assert read_cells(path, ["age"]).blank_lines.tolist() == [3, 6]
