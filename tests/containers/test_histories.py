import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import cross_val_score, train_test_split
from torch_geometric.data import Data, InMemoryDataset

import skgraph as sg

PATIENTS = pd.DataFrame({"patient_id": list("abc"), "age": [61, 47, None], "index_time": 10})
EVENTS = pd.DataFrame(
    {
        "patient_id": list("aaab"),
        "time": [1, 10, 11, 5],
        "end": [10, 10.5, 12, None],
        "code": list("wxyz"),
    }
)


def test_histories_slice_by_row():
    histories = sg.Histories(PATIENTS, EVENTS)
    for key in ([2, 1], np.array([2, 1]), slice(2, 0, -1), ([2, 1], ...)):
        assert histories[key].patients["patient_id"].tolist() == ["c", "b"]
        assert histories[key].events["code"].tolist() == ["z"]
    assert len(histories[histories.patients["age"] > 50].events) == 3
    train, test = train_test_split(histories, test_size=1, shuffle=False)
    assert (len(train.events), len(test.events)) == (4, 0)
    with pytest.raises(TypeError, match="EHRGraphBuilder"):
        LogisticRegression().fit(histories, [0, 1, 0])


def test_known_keeps_the_index_time_itself_and_changes_nothing():
    histories = sg.Histories(PATIENTS, EVENTS)
    known = histories.known().events
    assert known["code"].tolist() == ["w", "x", "z"]
    np.testing.assert_array_equal(known["end"], [10, np.nan, np.nan])
    np.testing.assert_array_equal(histories.events["end"], EVENTS["end"])
    assert EVENTS["time"].dtype == np.int64


def test_an_edited_index_time_takes_effect():
    histories = sg.Histories(PATIENTS, EVENTS)
    histories.patients["index_time"] = [1, 4, 0]
    assert histories.known().events["code"].tolist() == ["w"]
    # A Series by patient_id aligns with no row.
    histories.patients["index_time"] = pd.Series({"a": 1, "b": 4, "c": 0})
    with pytest.warns(UserWarning, match="2 patients have events but no index_time"):
        assert len(histories.known().events) == 4


def test_zones_are_compared_in_utc():
    patients = pd.DataFrame({"patient_id": [1], "index_time": ["2020-01-01T12:00+02:00"]})
    times = ["2020-01-01T09:59Z", "2020-01-01T10:01Z"]
    events = pd.DataFrame({"patient_id": 1, "time": times, "code": ["before", "after"]})
    assert sg.Histories(patients, events).known().events["code"].tolist() == ["before"]


def test_labels_need_a_zone_if_the_events_had_one():
    times = ["2020-01-01T11:59+02:00", "2020-01-01T12:01+02:00"]
    events = pd.DataFrame({"patient_id": 1, "time": times, "code": ["before", "after"]})
    histories = sg.Histories(pd.DataFrame({"patient_id": [1]}), events)[:1]
    labels = pd.DataFrame({"patient_id": [1], "index_time": ["2020-01-01T12:00+02:00"]})
    assert histories.at(labels).known().events["code"].tolist() == ["before"]
    with pytest.raises(ValueError, match="time has dates with a time zone, index_time has dates"):
        histories.at(labels.assign(index_time="2020-01-01T12:00"))


def test_a_code_is_the_same_as_a_number_and_as_text():
    for codes in ([7, 7, 8, 8], [7.0, 7.0, 8.0, 8.0], ["7", 7, 8.0, "8"]):
        assert sg.Histories(PATIENTS, EVENTS.assign(code=codes)).events["code"].tolist() == [
            *"7788"
        ]


@pytest.mark.parametrize(
    ("patients", "events", "message"),
    [
        (PATIENTS.assign(patient_id=list("aba")), EVENTS, "more than one row for 'a'"),
        (PATIENTS[1:], EVENTS, "3 events belong to a patient_id that patients lacks"),
        (PATIENTS.rename(columns={"index_time": "Index Date"}), EVENTS, "Rename it to 'index_t"),
        (PATIENTS[["patient_id"]], EVENTS.assign(index_time=1), "Move it to patients"),
        (PATIENTS.assign(index_time="2020-01-01"), EVENTS, "cannot be compared"),
        (PATIENTS.assign(index_time="01/02/2020"), EVENTS, "not a date such as"),
        (PATIENTS[["patient_id"]], EVENTS.assign(prediction_time=1), "Move it to patients"),
        (PATIENTS, EVENTS.assign(time=20191231), "look like dates"),
        (PATIENTS, EVENTS.assign(time=201912312300), "look like dates"),
        (PATIENTS, EVENTS.assign(time=["2020-01-01 10:00", "2020-01-01 10:00Z"] * 2), "to none"),
        (PATIENTS.assign(age=22_000), EVENTS, "age must be in years"),
        (PATIENTS, EVENTS.assign(time=[1, None, 2, 3]), "1 of the events have no time"),
        (PATIENTS, EVENTS.assign(time=np.inf), "infinite"),
        (PATIENTS, EVENTS.drop(columns="code"), "no column 'code'"),
    ],
)
def test_bad_tables(patients, events, message):
    with pytest.raises(ValueError, match=message):
        sg.Histories(patients, events)


def test_generated_histories_follow_their_seed():
    (first, y), (again, _), (other, _) = (sg.make_histories(50, random_state=s) for s in (0, 0, 1))
    pd.testing.assert_frame_equal(first.events, again.events)
    assert not first.events["code"].equals(other.events["code"])
    assert y.tolist() == first.patients["died"].tolist()
    assert len(first.known().events) == len(first.events)


def test_generated_outcomes_show_in_order_and_timing_but_not_in_counts():
    histories, y = sg.make_histories(4000, random_state=0)
    events = histories.events
    counts = pd.crosstab(events["patient_id"], events["code"])
    by_counts = cross_val_score(LogisticRegression(C=0.01), counts, y, scoring="roc_auc", cv=3)
    assert by_counts.mean() == pytest.approx(0.5, abs=0.04)
    steps = events[events["code"].str.endswith(("test", "treatment"))]
    first, second = steps[::2].reset_index(), steps[1::2].reset_index()
    habits = {
        "order": first["code"].str.endswith("treatment"),
        "timing": second["time"] - first["time"] > pd.Timedelta(days=5),
    }
    for habit in habits.values():
        share = habit.groupby(first["patient_id"]).mean().reindex(range(len(y)), fill_value=0.4)
        assert roc_auc_score(y, share) > 0.7


GRAPHS = sg.GraphSet(
    [2, 1, 3],
    [1, 0, 2],
    [(0, 1), (2, 0), (1, 2)],
    weights=[1, 2, 3],
    codes=[0, 1, 2, 3, 4, 5],
    features=np.arange(12).reshape(6, 2),
)


def assert_same_graphs(found, expected):
    np.testing.assert_equal(vars(found), vars(expected))


def test_graphs_slice_by_row():
    expected = sg.GraphSet(
        [3, 1, 3],
        [2, 0, 2],
        [(2, 0), (1, 2)] * 2,
        weights=[2, 3] * 2,
        codes=[3, 4, 5, 2, 3, 4, 5],
        features=GRAPHS.features[[3, 4, 5, 2, 3, 4, 5]],
    )
    assert_same_graphs(GRAPHS[[-1, 1, 2]], expected)
    assert_same_graphs(pickle.loads(pickle.dumps(GRAPHS))[:], GRAPHS)
    assert len(GRAPHS[:0]) == 0


def test_graphs_go_to_pyg_and_back():
    listed = GRAPHS.to_pyg()
    assert listed[2].edge_index.tolist() == [[2, 1], [0, 2]]
    dataset = InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(listed)
    for given in (listed, dataset):
        assert_same_graphs(sg.GraphSet.from_pyg(given), GRAPHS)


def test_what_pyg_attributes_mean():
    def packed(**attributes):
        return sg.GraphSet.from_pyg([Data(edge_index=torch.tensor([[0], [1]]), **attributes)])

    assert packed(x=torch.tensor([[4], [2]])).codes.tolist() == [4, 2]
    assert packed(x=torch.tensor([4.0, 2.0])).features.tolist() == [[4], [2]]
    assert packed(num_nodes=2, edge_attr=torch.tensor([[3.0]])).weights.tolist() == [3]
    with pytest.warns(UserWarning, match="Ignored edge_attr"):
        assert packed(num_nodes=2, edge_attr=torch.ones(1, 4)).weights is None
    with pytest.raises(ValueError, match="edge_index must have the shape"):
        sg.GraphSet.from_pyg([Data(edge_index=torch.zeros(3, 2, dtype=int), num_nodes=1)])
    with pytest.raises(ValueError, match="differ in their node features"):
        sg.GraphSet.from_pyg([Data(x=torch.ones(1, 2)), Data(x=torch.ones(1, 3))])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edges": [(0, 2)]}, "Graph 0 has 2 nodes, and an edge to a node beyond"),
        ({"edges": [(0, -1)]}, "edges must not be negative"),
        ({"n_nodes": [2, 0]}, "Graph 1 has no node"),
        ({"weights": [-1]}, "weights must not be negative"),
        ({"weights": [np.nan]}, "missing or infinite"),
        ({"codes": [0, 1]}, r"codes must have the shape \(3,\)"),
        ({"codes": [0, 1, 0.5]}, "whole numbers"),
        ({"codes": [0, 1, 2], "vocabulary": ["a", "b"]}, "a name for each"),
    ],
)
def test_bad_graphs(change, message):
    with pytest.raises(ValueError, match=message):
        sg.GraphSet(**{"n_nodes": [2, 1], "n_edges": [1, 0], "edges": [(0, 1)]} | change)


def test_known_keeps_no_trace_of_later_codes():
    code = pd.Categorical(["late", "b", "a"], ["late", "b", "a"])
    events = pd.DataFrame({"patient_id": 1, "time": [9, 1, 2], "code": code, "kind": code})
    known = sg.Histories(pd.DataFrame({"patient_id": [1], "index_time": [5]}), events).known()
    for name in ("code", "kind"):
        assert known.events[name].cat.categories.tolist() == ["a", "b"]
        assert known.events[name].tolist() == ["b", "a"]


@pytest.mark.parametrize("dtype", ["Float32", "Float64", "float32", "Int64"])
def test_a_whole_code_has_no_point_whatever_its_type(dtype):
    events = pd.DataFrame({"patient_id": 1, "time": [0, 1], "code": pd.array([7, 12], dtype)})
    histories = sg.Histories(pd.DataFrame({"patient_id": [1]}), events)
    assert histories.events["code"].tolist() == ["7", "12"]
