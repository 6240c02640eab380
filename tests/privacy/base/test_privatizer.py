"""The base class of every privatizer."""

import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import skgraph as sg


class Careless(sg.BasePrivatizer):
    def __init__(self, protect_with=None):
        self.protect_with = protect_with

    def learn(self, table, y):
        table.iloc[:, 0] = 0.0
        protected, unprotected = self.split_columns(["age", "marker"])
        return sg.Guarantee(claim="", protected=protected, unprotected=unprotected)

    def protect(self, table):
        return self.protect_with(table)


def test_the_base_privatizer_keeps_rows_by_position_and_the_input(cohort):
    X = cohort[0][::-1]
    before = X.copy()
    rounded = Careless(lambda table: table[["marker", "age"]].round(-1).reset_index(drop=True))
    found = make_pipeline(rounded).set_output(transform="pandas").fit_transform(X)
    pd.testing.assert_frame_equal(found, X.round({"age": -1, "marker": -1}))
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize(
    ("protect", "said"),
    [
        (lambda table: table[["age"]], "the guarantee covers 'age', 'marker'"),
        (lambda table: table[["age", "marker"]][1:], "each of the 300 rows"),
        (lambda table: {"age": 0, "marker": 0}, "each of the 300 rows"),
    ],
)
def test_the_base_privatizer_lets_no_claimed_column_through(protect, said, cohort):
    with pytest.raises(ValueError, match=said):
        Careless(protect).fit_transform(cohort[0])
