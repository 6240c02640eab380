"""Histories with several prediction times for each patient."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, train_test_split

import skgraph as sg
from skgraph.survival import make_outcome

PATIENTS = pd.DataFrame(
    {"patient_id": list("abc"), "sex": list("FMF"), "age": 70, "index_time": 3653, "died": 1}
)
TIMES = st.lists(st.tuples(st.sampled_from("abc"), st.integers(0, 6)), min_size=1, max_size=12)


def histories(times=(("a", 0), ("a", 5), ("b", 2))):
    events = pd.DataFrame(times, columns=["patient_id", "time"])
    return sg.Histories(PATIENTS, events.assign(code=events["time"] % 3, end=events["time"] + 2))


@pytest.mark.filterwarnings("ignore:.*labels repeat")
@settings(max_examples=15)
@given(TIMES, TIMES)
def test_each_row_is_its_patient_cut_at_its_time(times, labels):
    whole = histories(times)
    rows = whole.at(pd.DataFrame(labels, columns=["patient_id", "index_time"]))
    builder = sg.EHRGraphBuilder(min_patients=1).fit(whole)
    graphs = builder.transform(rows)
    assert rows.groups.tolist() == rows.known().groups.tolist() == [who for who, _ in labels]
    for i, (who, time) in enumerate(labels):
        alone = whole["abc".index(who)]
        alone.patients = alone.patients.assign(index_time=time, age=60)
        expected = builder.transform(alone)
        for name in ("codes", "edges", "weights", "features"):
            np.testing.assert_array_equal(getattr(graphs[i], name), getattr(expected, name))


def test_rows_share_the_events_and_drop_the_patients_outcomes():
    whole = histories()
    labels = {"subject_id": ["a"] * 500, "prediction_time": range(500), "boolean_value": True}
    rows = whole.at(pd.DataFrame(labels))
    assert np.shares_memory(rows.events["time"].to_numpy(), whole.events["time"].to_numpy())
    assert set(rows.patients) == {"patient_id", "index_time", "boolean_value", "sex", "age"}
    assert repr(rows[:2]) == "<Histories: 2 labels of 1 patients, 2 events>"


def test_a_readers_ages_are_exact_and_say_nothing_of_the_last_visit(tmp_path):
    times = pd.to_datetime(["1950-06-01", "2020-01-01", "2020-01-05"])
    codes = ["MEDS_BIRTH", "HOSPITAL_ADMISSION", "MEDS_DEATH"]
    pd.DataFrame({"subject_id": 7, "time": times, "code": codes}).to_parquet(tmp_path / "0.parquet")
    labels = pd.DataFrame(
        {"patient_id": "7", "index_time": ["2000-05-31", "2000-06-01", "2021-01-01"]}
    )
    with pytest.warns(UserWarning, match="1 labels are of patients who had died"):
        rows = sg.read_meds(tmp_path, index_time=None)[[0]].at(labels)
    assert rows.patients["age"].tolist() == [49, 50, 70]


def test_an_age_of_unknown_date_is_not_used():
    whole = sg.Histories(PATIENTS.drop(columns="index_time"), histories().events)
    labels = pd.DataFrame({"patient_id": ["a"], "index_time": [1]})
    with pytest.warns(UserWarning, match="unknown when their ages held"):
        assert whole.at(labels).patients["age"].isna().all()
    assert whole.at(labels.assign(age=33)).patients["age"].tolist() == [33]


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"patient_id": ["z"], "index_time": [1]}, "patients that the histories lack: 'z'"),
        ({"patient_id": ["a"], "index_time": [None]}, "have no index_time"),
        ({"patient_id": ["a"], "index_time": ["2020-01-01"]}, "cannot be compared"),
        ({"patient_id": ["a"], "Index Date": [1]}, "Rename it to 'index_time'"),
    ],
)
def test_bad_labels(labels, message):
    with pytest.raises(ValueError, match=message):
        histories().at(pd.DataFrame(labels))


def test_survival_folds_keep_a_patient_together():
    whole, _ = sg.make_histories(30, random_state=0)
    with pytest.warns(UserWarning, match="60 labels repeat"):
        rows = whole.at(pd.concat([whole.patients[["patient_id", "index_time"]]] * 3))
    y = make_outcome(np.ones(90, bool), np.arange(90.0))
    for train, test in sg.SurvivalKFold(3).split(rows, y):
        assert not set(rows.groups[train]) & set(rows.groups[test])
    with pytest.warns(UserWarning, match="parts a patient's rows"):
        train_test_split(rows, random_state=0)
    for train, _ in GroupKFold(3).split(rows, groups=rows.groups):
        assert len(rows[train]) == 60


def test_one_patients_code_stays_rare_however_many_labels_they_have():
    rows = histories().at(pd.DataFrame({"patient_id": "a", "index_time": [1, 2, 3, 4]}))
    assert sg.EHRGraphBuilder().fit(rows).vocabulary_ == ["(other)", "patient: female"]
