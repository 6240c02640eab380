import numpy as np
import pandas as pd
import pytest
from awkward_tables import ROWS, class_sizes, table_of
from hypothesis import given
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal

import skgraph as sg


@pytest.mark.slow
@given(st.lists(ROWS, min_size=6, max_size=60), st.lists(ROWS, min_size=1), st.integers(1, 6))
def test_k_holds_and_new_rows_get_a_fitted_class(rows, new_rows, k):
    X = table_of(rows).set_axis([f"p{i % 5}" for i in range(len(rows))])
    anonymizer = sg.KAnonymizer(k)
    out = anonymizer.fit_transform(X)
    assert out.index.equals(X.index)
    assert out.columns.equals(X.columns)
    assert class_sizes(out).min() >= k
    new = anonymizer.transform(table_of(new_rows))
    assert len(class_sizes(pd.concat([out, new]))) == len(class_sizes(out))


def test_rows_with_a_missing_quasi_identifier_are_kept():
    X, _ = sg.make_cohort(200, random_state=0)
    X.loc[:19, "age"] = np.nan
    out = sg.KAnonymizer(5).fit_transform(X)
    assert len(out) == 200
    assert class_sizes(out).min() >= 5
    assert out["age"].isna().equals(X["age"].isna())


def test_a_lone_missing_value_does_not_single_a_patient_out():
    out = sg.KAnonymizer(3).fit_transform(pd.DataFrame({"age": [40] * 5 + [None]}))
    assert out["age"].tolist() == [40] * 6


def test_a_lone_known_value_is_not_published():
    out = sg.KAnonymizer(5).fit_transform(pd.DataFrame({"age": [None] * 5 + [117]}))
    assert out["age"].isna().all()


def test_values_are_the_means_and_shares_of_the_class(cohort):
    X, _ = cohort
    out = sg.KAnonymizer(9).fit_transform(X)
    classes = out.groupby(list(out)).indices
    assert len(classes) > 300 / 18
    for rows in classes.values():
        released, raw = out.iloc[rows[0]], X.iloc[rows]
        assert released["age"] == pytest.approx(raw["age"].mean())
        shares = getattr(released["stage"], "shares", {released["stage"]: 1})
        assert shares == pytest.approx(raw["stage"].value_counts(normalize=True).to_dict())


def test_ordered_categories_are_cut_in_their_order():
    grade = pd.Categorical(list("aaabccdd"), list("acbd"), ordered=True)
    out = sg.KAnonymizer(3).fit_transform(pd.DataFrame({"grade": grade}))
    assert set(out["grade"].map(str)) == {"a", "{b 20%, c 40%, d 40%}"}


def test_an_outlier_gets_a_fitted_class():
    anonymizer = sg.KAnonymizer(2).fit(pd.DataFrame({"age": [30, 34, 70, 76], "site": "a"}))
    out = anonymizer.transform(pd.DataFrame({"age": [117, -3], "site": "new"}))
    assert out.to_numpy().tolist() == [[73, "a"], [32, "a"]]


def test_other_columns_pass_through_and_are_named(cohort):
    X, _ = cohort
    anonymizer = sg.KAnonymizer(quasi_identifiers=["age", "stage"])
    out = anonymizer.fit_transform(X)
    assert_frame_equal(out.drop(columns=["age", "stage"]), X.drop(columns=["age", "stage"]))
    assert "the outcome" in str(anonymizer.guarantee_)
    assert "the columns 'marker', 'noise', 'sex', 'diagnosis'" in str(anonymizer.guarantee_)


def test_numeric_codes_stay_categories():
    X = pd.DataFrame({"code": pd.Categorical([250, 401] * 5, [250, 401, 999])})
    assert sg.KAnonymizer(5).fit_transform(X)["code"].cat.categories.tolist() == [250, 401]


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"k": 5}, "k=5 patients, but X has n_samples=3"),
        ({"k": 0}, "whole number"),
        ({"k": 2.5}, "whole number"),
        ({"k": 2, "quasi_identifiers": []}, "no column to protect"),
        ({"k": 2, "quasi_identifiers": ["Age"]}, "Did you mean 'age'"),
    ],
)
def test_bad_settings(params, message):
    with pytest.raises(ValueError, match=message):
        sg.KAnonymizer(**params).fit(pd.DataFrame({"age": [1, 2, 3]}))
