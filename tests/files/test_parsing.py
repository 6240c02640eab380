"""The quick ways of reading give what the careful ones do, and awkward files get quick answers."""

import csv
import gzip
import io
from types import SimpleNamespace

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

import skgraph as sg
from skgraph.cli import main
from skgraph.files import EACH_OWN, MISSING, _file, _numbers, blank_missing, read_cells
from skgraph.files import surely_distinct as surely

OUTCOME = {"time": "days", "event": "status"}
NUMERALS = ["7", "0", "-3", "1.5", "0.125", "1.234", "12.000", "1,5", "1,234", "99", "99.0", "1e3"]
NUMERALS += ["", "NA", "unknown", "+5", ".5", " 8 ", "1e999", "nan", "0x1F", "1_0", "-07"]
REUSED = [HealthCheck.function_scoped_fixture]


@settings(max_examples=400)
@given(
    st.lists(st.sampled_from(NUMERALS), min_size=1, max_size=3, unique=True),
    st.sampled_from([None, ".", ",", EACH_OWN]),
    st.booleans(),
)
@example(["1.234", "7"], None, True)
@example(["1,5", "1,234"], EACH_OWN, True)
def test_quick_numbers_are_the_careful_ones(cells, decimal, is_late):
    cells, markers = cells[:1] * 20 * is_late + cells, MISSING | {"99"}
    quick = _numbers.plain_numbers(pa.chunked_array([cells]), markers, decimal)
    if quick is not None:
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(_numbers, "_from_text", lambda *_: None)
            text = blank_missing(pd.Series([cell.strip() for cell in cells]), markers)
            numbers, unparsed = _numbers.parse_numbers(text, decimal)
        assert unparsed.empty
        np.testing.assert_array_equal(quick.values, numbers)


@pytest.mark.parametrize("cells", [["7", "", "NA"], ["1,5", "2"], ["0.125", "1.234"], [" 7", "8"]])
def test_ordinary_columns_take_the_quick_way(cells):
    assert _numbers.plain_numbers(pa.chunked_array([cells]), MISSING, None) is not None


@settings(max_examples=150, suppress_health_check=REUSED)
@given(
    st.lists(st.lists(st.text('a 1";\n', max_size=4), min_size=3, max_size=3), max_size=5),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", " \n", ",,,,\n"]),
)
def test_cells_and_lines_are_those_of_the_csv_module(tmp_path, rows, end, ragged):
    csv.writer(text := io.StringIO(), lineterminator=end).writerows([["x", "y", "z"], *rows, "abc"])
    (path := tmp_path / "a.csv").write_bytes((text.getvalue() + ragged).encode())
    reader, expected, line = csv.reader(io.StringIO(text.getvalue(), newline="")), {}, 1
    for row in reader:
        if line > 1 and "".join(row).strip():
            expected[line] = [cell.strip() for cell in row]
        line = reader.line_num + 1
    cells = read_cells(path, ["x"])
    found = pd.DataFrame({name: cells[name].astype(object).fillna("") for name in cells})
    assert found.T.to_dict("list") == expected


@given(st.lists(st.text("ab é", max_size=10), min_size=1, max_size=6))
def test_cells_that_are_surely_distinct_are_distinct(cells):
    assert not surely(pd.Series(cells, dtype="string[pyarrow]")) or len(set(cells)) == len(cells)
    assert surely(pd.Series(["P1", "P00000002", "é"], dtype="string[pyarrow]"))


@pytest.mark.parametrize("ragged", ["", " \n"])
def test_a_line_is_named_below_a_cell_of_several_lines(tmp_path, ragged):
    (path := tmp_path / "a.csv").write_text(f'x,days,status\n"a\n\nb",5,1\n\nc,soon,0\n{ragged}')
    with pytest.raises(ValueError, match="'soon', first on line 6"):
        sg.read_table(path, **OUTCOME)


def test_a_file_that_is_cut_off_inside_a_quote(tmp_path):
    (path := tmp_path / "a.csv").write_text('days,status,x\n5,1,"a"\n6,0,"fem')
    with pytest.raises(ValueError, match=r"Line 3 .* opens a quote"):
        sg.read_table(path, **OUTCOME)


@pytest.mark.parametrize("size", [140_000, 3_000_000])
@pytest.mark.parametrize("shape", ["{}", '"{}\nb"'])
def test_a_long_cell_in_another_column(tmp_path, size, shape):
    limit, note = csv.field_size_limit(), shape.format("x" * size)
    (path := tmp_path / "a.csv").write_text(f"age,days,status,note\n61,5,1,{note}\n48,6,0,\n")
    assert sg.read_table(path, features=["age"], **OUTCOME)[0]["age"].tolist() == [61, 48]
    assert csv.field_size_limit() == limit


def test_too_many_short_rows_are_refused_before_they_are_unpacked(tmp_path):
    piece = gzip.compress(b"1,1,1\n" * 10**6, 1)
    # The end is damaged, so reaching it would give another message.
    (path := tmp_path / "a.csv.gz").write_bytes(
        gzip.compress(b"x,days,status\n") + piece * 150 + b"!"
    )
    with pytest.raises(ValueError, match="over the limit of 20,000,000 rows"):
        sg.read_table(path, **OUTCOME)


def test_a_table_that_this_computer_cannot_hold(tmp_path, monkeypatch):
    monkeypatch.setattr(_file.psutil, "virtual_memory", lambda: SimpleNamespace(total=10**4))
    (path := tmp_path / "a.csv").write_text("x,days,status\n" + "1,1,1\n" * 1000)
    with pytest.raises(ValueError, match=r"needs about .* GB of memory"):
        sg.read_table(path, **OUTCOME)


@pytest.mark.slow
def test_a_stray_cell_in_the_last_row_is_named(tmp_path):
    book = openpyxl.Workbook()
    for row in [["age", "days", "status"], *([50 + i, 9, i % 2] for i in range(60))]:
        book.active.append(row)
    book.active["KN1048576"] = "x"
    book.save(path := tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match=r"Cell KN1048576 of a\.xlsx"):
        sg.read_table(path, **OUTCOME)


def test_brackets_without_end(tmp_path, capsys):
    deep = "[" * 2000 + "]" * 2000
    assert main(["fit", "--model", f"logistic:C={deep}", "--out", str(tmp_path / "m")]) == 2
    assert "brackets more than 20 deep" in capsys.readouterr().err
    (config := tmp_path / "a.toml").write_text(f"cohort = {deep}")
    assert main(["release", "a.csv", "--config", str(config), "--dry-run"]) == 2
    assert "nested too deep" in capsys.readouterr().err


def test_a_wide_table_is_what_pandas_reads(tmp_path):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(20, 600)).round(3)).add_prefix("g")
    table.assign(days=9, status=1).to_csv(path := tmp_path / "a.csv", index=False)
    X, _ = sg.read_table(path, features=[name.upper() for name in table], **OUTCOME)
    pd.testing.assert_frame_equal(X, pd.read_csv(path)[table.columns])


def test_a_dataframe_is_released_as_its_file_would_be():
    table = pd.DataFrame({"sex": ["f", "m"] * 5, "age": np.arange(10, dtype=">f8")})
    config = {"cohort": "a", "ledger": "none", "roles": {"protected": ["sex", "age"]}}
    config["method"] = {"name": "k-anonymity", "k": 2}

    def n_rows(table):
        return sg.release(table, config, "out", dry_run=True).record["table"]["rows"]

    assert n_rows(table) == n_rows(table.assign(age=pd.arrays.SparseArray(np.zeros(10)))) == 10
    rows = [[sex, 5] for sex in table["sex"]]
    assert n_rows(pd.DataFrame([*rows, ["", " "], [None, None]], columns=["sex", "age"])) == 11
    with pytest.raises(ValueError, match="starts with 'Total'"):
        n_rows(pd.DataFrame([*rows, ["Total", 50]], columns=["sex", "age"]))


def test_two_identifiers_of_one_name(tmp_path, capsys):
    (path := tmp_path / "a.csv").write_text("q,patient_id,patient_id\na,1,2\na,1,3\n")
    assert main(["audit", str(path), "--quasi-identifiers", "q"]) == 2
    assert "more than one column 'patient_id'" in capsys.readouterr().err


def test_vectors_under_a_wrapped_header(tmp_path):
    text = 'patient_id,embedding0,embedding1,"my\nnote",x,x\nA,1,0,,,\nB,0,1,,,\n'
    (path := tmp_path / "v.csv").write_text(text)
    assert "A" in sg.similar(path, "B", n_neighbors=1).to_csv()
