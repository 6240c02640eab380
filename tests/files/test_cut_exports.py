"""A statistics file that was cut short is refused, wherever the cut can be known."""

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from skgraph.files import read_cells

N_ROWS, ROW_BYTES = 40, 24
TABLE = pd.DataFrame({"age": np.arange(N_ROWS) + 40.0, "days": 100.0, "dead": [0.0, 1.0] * 20})


def accepted_cuts(path, lengths):
    """Return the numbers of rows that are read from the file, cut to each length."""
    content, found = path.read_bytes(), []
    for length in lengths:
        path.write_bytes(content[:length])
        try:
            found.append(len(read_cells(path)))
        except ValueError as error:
            if "may be cut off" not in str(error) and "no patients" not in str(error):
                raise
    return found


@pytest.mark.parametrize(("version", "unknowable"), [(5, [10, 20, 30]), (8, [])])
def test_a_transport_file_cut_at_the_end_of_a_record(tmp_path, version, unknowable):
    pyreadstat.write_xport(TABLE, path := tmp_path / "cohort.xpt", file_format_version=version)
    size = path.stat().st_size
    # Version 5 has no count of rows, so a cut that also ends a row leaves a valid file.
    lengths = range(size - N_ROWS * ROW_BYTES, size + 1, 80)
    assert accepted_cuts(path, lengths) == [*unknowable, N_ROWS]


def test_a_transport_file_of_two_datasets_is_refused(tmp_path):
    pyreadstat.write_xport(TABLE, path := tmp_path / "cohort.xpt", file_format_version=5)
    path.write_bytes(path.read_bytes() + path.read_bytes()[240:])
    with pytest.raises(ValueError, match="holds several datasets"):
        read_cells(path)


@pytest.mark.parametrize("version", [114, 118])
def test_a_stata_file_cut_in_its_labels(tmp_path, version):
    labels = {"dead": {0: "dead", 1: "alive"}}
    path = tmp_path / "cohort.dta"
    TABLE.to_stata(path, version=version, write_index=False, value_labels=labels)
    assert read_cells(path).value_labels("dead") == {"0": "dead", "1": "alive"}
    size = path.stat().st_size
    assert accepted_cuts(path, range(size - 70, size + 1, 7)) == [N_ROWS]


@pytest.mark.parametrize("how", [{}, {"row_compress": True}, {"compress": True}])
def test_an_spss_file_cut_in_its_rows(tmp_path, how):
    pyreadstat.write_sav(TABLE, path := tmp_path / "cohort.sav", **how)
    size = path.stat().st_size
    assert accepted_cuts(path, range(size - 240, size + 1, 24)) == [N_ROWS]
