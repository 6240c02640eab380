import io
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import skgraph as sg
from skgraph.graphs.histories import _survey
from skgraph.graphs.histories._vocabulary import icd_category


def histories_of(rows, n_patients=1, **patients):
    events = pd.DataFrame(rows, columns=["patient_id", "time", "end", "code"])
    return sg.Histories(pd.DataFrame({"patient_id": range(n_patients), **patients}), events)


def named_edges(graph):
    names = [graph.vocabulary[code] for code in graph.codes]
    pairs = zip(graph.edges, graph.weights, strict=True)
    return sorted((names[source], names[target], weight) for (source, target), weight in pairs)


def edges_by_definition(events, age, index_time):
    events = [event for event in events if event[1] <= index_time]
    times = sorted({time for _, time, _, _ in events})
    edges = [("patient: (other)", code, age) for _, time, _, code in events if time == times[0]]
    for _, time, end, code in events:
        later = [other for other in times if other > time]
        reached = later[:1]
        if end is not None and end <= index_time:
            reached += [other for other in later if other >= end][:1]
        edges += [(code, name, at - time) for _, at, _, name in events if at in reached]
    return sorted(edges)


DAYS = st.integers(0, 8)
ROWS = st.lists(st.tuples(st.integers(0, 2), DAYS, st.none() | DAYS), max_size=25).map(
    lambda rows: [(*row, f"event {i}") for i, row in enumerate(rows)]
)


@pytest.mark.slow
@given(ROWS, DAYS)
def test_graphs_follow_the_definition(rows, index_time):
    histories = histories_of(rows, 3, age=[30, 40, 50], index_time=index_time)
    graphs = sg.create("paper-ehr").fit_transform(histories)
    for patient, age in enumerate([30, 40, 50]):
        own = [row for row in rows if row[0] == patient]
        assert named_edges(graphs[patient]) == edges_by_definition(own, age, index_time)
        assert graphs.n_nodes[patient] == 1 + sum(row[1] <= index_time for row in own)


@pytest.mark.slow
@given(ROWS, st.randoms())
def test_a_graph_ignores_the_order_of_rows_and_the_other_patients(rows, random):
    builder = sg.EHRGraphBuilder(min_patients=1, max_links=1).fit(histories_of(rows, 3))
    together = builder.transform(histories_of(rows, 3))
    random.shuffle(rows)
    for patient in range(3):
        alone = builder.transform(histories_of(rows, 3)[patient])
        np.testing.assert_equal(vars(alone), vars(together[patient]))


def test_blocks_and_repeated_patients_change_nothing(monkeypatch):
    histories, _ = sg.make_histories(30, random_state=0)
    expected = sg.EHRGraphBuilder().fit_transform(histories)
    monkeypatch.setattr(_survey, "_BLOCK_EVENTS", 70)
    rows = [*range(30), 4, 4, 9]
    found = sg.EHRGraphBuilder().fit_transform(histories[rows])
    np.testing.assert_equal(vars(found), vars(expected[rows]))


def test_the_future_moves_neither_the_fit_nor_the_graph():
    histories, _ = sg.make_histories(40, random_state=0)
    past = histories.known()
    future = past.events.assign(time=pd.Timestamp("2024-01-01 00:00:01"), code="autopsy")
    ongoing = past.events.assign(end=past.events["end"].fillna(pd.Timestamp("2024-01-02")))
    longer = sg.Histories(past.patients.assign(died=True), pd.concat([ongoing, future]))
    builders = sg.EHRGraphBuilder(), sg.EHRGraphBuilder()
    graphs = builders[0].fit_transform(past), builders[1].fit_transform(longer)
    assert vars(builders[0]) == vars(builders[1])
    np.testing.assert_equal(*map(vars, graphs))


def test_large_visits_keep_edges_linear_and_every_event_linked():
    sizes = [300, 700, 1, 500]
    rows = [(0, day, day + 2, f"{day} {i}") for day, n in enumerate(sizes) for i in range(n)]
    graph = sg.EHRGraphBuilder(min_patients=1).fit_transform(histories_of(rows))
    assert len(graph.edges) <= 3 * 4 * sum(sizes)
    assert len(np.unique(graph.edges, axis=0)) == len(graph.edges)
    assert set(graph.edges[:, 0]) == set(range(1 + sum(sizes[:-1])))
    assert set(graph.edges[:, 1]) == set(range(1, 1 + sum(sizes)))


@pytest.mark.slow
def test_memory_is_linear_with_a_code_that_everybody_has():
    def peak(n_events):
        rng = np.random.default_rng(0)
        codes = rng.integers(1, 20_000, n_events) * (np.arange(n_events) % 100 > 0)
        events = {"patient_id": np.arange(n_events) // 100, "time": rng.integers(9, size=n_events)}
        patients = pd.DataFrame({"patient_id": range(n_events // 100)})
        histories = sg.Histories(patients, pd.DataFrame(events | {"code": codes}))
        tracemalloc.start()
        try:
            sg.EHRGraphBuilder().fit_transform(histories)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(400_000) < min(4.4 * peak(100_000), 160e6)


def test_rare_and_unseen_codes_become_the_other_of_their_kind():
    def histories(rows):
        events = pd.DataFrame(rows, columns=["patient_id", "kind", "code"])
        patients = pd.DataFrame({"patient_id": [0, 1], "sex": ["F", " female"]})
        return sg.Histories(patients, events.assign(time=range(len(rows))))

    seen = [(0, "drug", "a"), (1, "Drug ", "a"), *[(0, "drug", "one patient's")] * 5]
    builder = sg.EHRGraphBuilder(min_patients=2).fit(histories(seen))
    assert builder.vocabulary_ == ["(other)", "drug: (other)", "drug: a", "patient: female"]
    new = [(0, "drug", "a"), (0, "drug", "one patient's"), (0, "drug", "b"), (0, "lab", "a")]
    with pytest.warns(UserWarning, match="Left out 1 events of kinds that the model never met"):
        assert builder.transform(histories(new)).codes.tolist() == [3, 2, 1, 1, 3]


@pytest.mark.parametrize(
    ("kind", "code", "category"),
    [
        ("diagnosis", "E78.5", "E78"),
        ("diagnosis", "E785", "E78"),
        ("diagnosis", "E849.7", "E849"),
        ("", "250.00", "250"),
        ("diagnosis", "ICD9:E8497", "ICD9:E849"),
        ("diagnosis", "ICD9:V5861", "ICD9:V58"),
        ("procedure", "ICD9:3893", "ICD9:38"),
        ("diagnosis", "DIAGNOSIS//ICD//10//E785", "DIAGNOSIS//ICD//10//E78"),
        ("diagnosis", "SNOMED:44054006", "SNOMED:44054006"),
        ("drug", "A10BA02", "A10BA02"),
    ],
)
def test_icd_categories(kind, code, category):
    assert icd_category(kind, code) == category


def test_codes_are_counted_after_their_roll_up():
    histories = histories_of([(0, 0, None, "E78.5"), (1, 0, None, "E78.0")], 2)
    assert "E78" in sg.EHRGraphBuilder(min_patients=2, roll_up=True).fit(histories).vocabulary_
    with pytest.warns(UserWarning, match="roll_up changed nothing"):
        sg.EHRGraphBuilder(roll_up=True).fit(histories_of([(0, 0, None, "cough")]))


def test_scaled_weights_are_alike_for_days_and_dates():
    days = pd.Series([0, 1, 4, 13])
    for time in (days, pd.Timestamp("2150-01-01") + pd.to_timedelta(days, unit="D")):
        events = pd.DataFrame({"patient_id": 0, "time": time, "code": "a"})
        patients = pd.DataFrame({"patient_id": [0, 1], "age": [None, 70]})
        graphs = sg.EHRGraphBuilder().fit_transform(sg.Histories(patients, events))
        assert graphs.weights == pytest.approx([0.7, 1 / 4, 3 / 6, 9 / 12])
        assert graphs.features.ravel().tolist() == [1, 0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    "params", [{"min_patients": 0}, {"max_links": 0}, {"weights": "days"}, {"roll_up": "no"}]
)
def test_bad_parameters(params):
    with pytest.raises(ValueError, match=next(iter(params))):
        sg.EHRGraphBuilder(**params).fit(histories_of([]))


def test_histories_unlike_the_training_ones_are_pointed_out():
    histories, _ = sg.make_histories(20, random_state=0)
    builder = sg.EHRGraphBuilder().fit(histories)
    patients, events = histories.patients, histories.events
    with pytest.warns(UserWarning, match="lack 'age', which the training"):
        builder.transform(sg.Histories(patients.drop(columns="age"), events))
    with pytest.raises(ValueError, match="knows none of these codes"):
        builder.transform(sg.Histories(patients, events.assign(code=events["code"].str.upper())))


def test_a_table_is_not_histories():
    with pytest.raises(TypeError, match=r"Histories\(patients, events\)"):
        sg.EHRGraphBuilder().fit(pd.DataFrame({"code": ["a"]}))


def test_the_plot_shows_each_node_and_edge_with_codes_as_text():
    rows = [(0, 0, 30, r"$\nope{$"), (0, 9, None, "b"), (0, 40, None, "c")]
    graphs = sg.EHRGraphBuilder(min_patients=1, weights="raw").fit_transform(
        histories_of(rows, 2, age=61)
    )
    figure = sg.plot_history(graphs[0])
    figure.savefig(io.BytesIO())
    texts = [text.get_text() for text in figure.axes[0].texts]
    assert texts.count("") == 4
    assert {r"$\nope{$", "b", "c", "61", "9", "31", "40"} <= set(texts)
    assert len(sg.plot_history(graphs[1]).axes[0].texts) == 1
    with pytest.raises(ValueError, match="Choose one"):
        sg.plot_history(graphs)
