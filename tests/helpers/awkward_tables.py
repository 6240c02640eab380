"""Tables of every type of column, for property tests."""

import pandas as pd
from hypothesis import strategies as st


def class_sizes(table):
    return table.groupby(list(table), dropna=False, observed=True).size()


ROWS = st.tuples(
    st.none() | st.floats(-1e9, 1e9),
    st.none() | st.integers(0, 3),
    st.sampled_from([None, "a", "b", "c", "missing"]),
    st.sampled_from([None, "low", "mid", "high"]),
    st.booleans(),
)


def table_of(rows):
    X = pd.DataFrame(rows, columns=["real", "count", "text", "grade", "flag"])
    grades = pd.CategoricalDtype(["low", "mid", "high"], ordered=True)
    return X.astype({"real": float, "count": "Int64", "grade": grades})
