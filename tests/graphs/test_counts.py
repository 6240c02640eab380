import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import TfidfVectorizer

import skgraph as sg


def table(counts, histories):
    return pd.DataFrame(
        counts.transform(histories).toarray(), columns=counts.get_feature_names_out()
    )


def test_counts_are_scikit_learns_tf_idf():
    whole, _ = sg.make_histories(60, random_state=0)
    histories = sg.Histories(whole.patients[["patient_id"]], whole.events.drop(columns="kind"))
    documents = [histories[i].events["code"].tolist() for i in range(60)]
    oracle = TfidfVectorizer(analyzer=list, min_df=3, sublinear_tf=True).fit(documents[:40])
    found = table(sg.HistoryCounts().fit(histories[:40]), histories[40:]).drop(columns="age")
    assert list(found) == list(oracle.get_feature_names_out())
    np.testing.assert_allclose(found, oracle.transform(documents[40:]).toarray())


def measured(extreme=7.6, seed=0):
    rows = [(0, 2, 7.0, "pH"), (0, 1, 7.4, "pH"), (0, 1, 7.2, "pH "), (0, 9, 6.0, "pH")]
    rows += [(1, 1, extreme, "pH"), (1, 2, 7.3, "pH"), (2, 1, 40, "nmol/L"), (2, 2, np.nan, "pH")]
    events = pd.DataFrame(rows, columns=["patient_id", "time", "value", "unit"]).assign(code="acid")
    patients = pd.DataFrame({"patient_id": [0, 1, 2, 3], "index_time": 5, "sex": list("FMfF")})
    return sg.Histories(patients, events.sample(frac=1, random_state=seed))


def test_values_are_ranked_by_code_and_unit_up_to_the_index_time():
    found = table(sg.HistoryCounts(min_patients=2).fit(measured()), measured())
    own = found.filter(like="acid (ph) ").rename(columns=lambda name: name.split()[-1])
    expected = {"first": -0.5, "last": -1, "min": -1, "max": 0.5, "mean": -1 / 3}
    assert own.iloc[0].to_dict() == pytest.approx(expected)
    assert not own.iloc[2:].any(axis=None)
    assert not found.columns.str.contains("nmol").any()
    assert found["patient: female"].gt(0).tolist() == [True, False, True, True]


def test_an_impossible_value_and_the_order_of_rows_change_nothing():
    usual, odd = measured(), measured(extreme=735, seed=1)
    found = (table(sg.HistoryCounts(min_patients=1).fit(own), own) for own in (usual, odd))
    pd.testing.assert_frame_equal(*found)


def test_it_is_saved(tmp_path):
    sg.save(counts := sg.HistoryCounts(min_patients=1).fit(measured()), tmp_path / "counts.skops")
    pd.testing.assert_frame_equal(
        *(table(c, measured()) for c in (counts, sg.load(tmp_path / "counts.skops")))
    )


def test_histories_with_nothing_in_common_give_only_age():
    counts = sg.HistoryCounts(min_patients=9).fit(measured())
    assert counts.transform(measured()).shape == (4, 1)


def test_values_that_cannot_be_used_are_reported():
    counts, events = sg.HistoryCounts(min_patients=1).fit(measured()), measured().events
    with pytest.warns(UserWarning, match="another unit"):
        found = table(counts, sg.Histories(measured().patients, events.assign(unit="other")))
    assert not found.filter(like="mean").any(axis=None)


def test_a_result_above_a_limit_ranks_highest():
    counts, events = sg.HistoryCounts(min_patients=1).fit(measured()), measured().events
    found = table(counts, sg.Histories(measured().patients, events.assign(value=">8")))
    assert found["acid (ph) mean"][:3].tolist() == [1, 1, 1]


def test_the_value_of_an_unfinished_event_is_not_known():
    histories = measured()
    histories.events["end"] = histories.events["time"] + 3.5
    assert histories.known().events.dropna(subset="value")["time"].unique().tolist() == [1]
