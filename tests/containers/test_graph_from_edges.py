"""The graphs that a plugin makes."""

import numpy as np
import pytest
from torch_geometric import nn

import skgraph as sg

HAS = ("patient", "has", "code")


@pytest.mark.parametrize("builder", [sg.CosineGraphBuilder(0.3), sg.KnowledgeGraphBuilder()])
def test_a_graph_from_edges_predicts_as_the_built_in_one(builder, cohort):
    X, y = cohort
    train, new = builder.fit_transform(X[:250]), builder.transform(X[250:])
    nodes = {kind: x for kind, x in train.reference.features.items() if kind != "patient"}
    edges = {tuple(key): matrix.toarray() for key, matrix in train.reference.edges.items()}
    rebuilt = sg.CohortGraph.from_edges(train.features, edges, nodes)
    linked = rebuilt.link(new.features, dict(reversed(new.links.items())))
    model = sg.HinSAGEClassifier(max_epochs=3, random_state=0)
    expected = model.fit(train, y["event"][:250]).predict_proba(new)
    np.testing.assert_allclose(model.fit(rebuilt, y["event"][:250]).predict_proba(linked), expected)


def test_a_graph_neither_shares_nor_freezes_the_callers_arrays():
    features = np.zeros((2, 1), np.float32)
    graph = sg.CohortGraph.from_edges(features, [[0, 1], [1, 0]])
    features += 1
    assert not graph.features.any()


@pytest.mark.parametrize(
    ("edges", "nodes", "said"),
    [
        (np.eye(2), None, "link to themselves"),
        (np.zeros((2, 3)), None, r"needs the shape \(2, 2\)"),
        ([[0, -1], [0, 0]], None, "negative"),
        ([[0, np.nan], [0, 0]], None, "missing"),
        ({HAS: np.ones((2, 1))}, None, "no features in nodes"),
        ({"has": np.ones((2, 1))}, None, "A relation is a tuple"),
        ({HAS: np.ones((2, 1))}, {"code": [[np.nan]]}, "features of 'code' contains NaN"),
        ({}, {"patient": [[1]]}, "go in features"),
    ],
)
def test_bad_edges(edges, nodes, said):
    with pytest.raises(ValueError, match=said):
        sg.CohortGraph.from_edges([[0], [1]], edges, nodes)


@pytest.mark.parametrize(
    ("features", "links", "said"),
    [
        ([[0, 0]], [[1, 0]], "Expected 1 features"),
        ([[0]], [[1]], r"needs the shape \(1, 2\)"),
        ([[0]], {HAS: [[1, 0]]}, "must hold the relations"),
    ],
)
def test_bad_links(features, links, said):
    with pytest.raises(ValueError, match=said):
        sg.CohortGraph.from_edges([[0], [1]], [[0, 1], [1, 0]]).link(features, links)


def test_pyg_sends_messages_from_the_reference_to_the_new_patients(cohort):
    graph = sg.KnowledgeGraphBuilder(["stage"]).fit(cohort[0][:250]).transform(cohort[0][250:])
    data, (links,) = graph.to_pyg(), graph.links.values()
    assert data.validate()
    store, own = data["concept:stage", "stage", "patient"], data["patient"].own
    pair = (data["concept:stage"].x, data["patient"].x)
    heard = nn.SimpleConv()(pair, store.edge_index, store.edge_weight)
    np.testing.assert_array_equal(heard[own], links.toarray())
    np.testing.assert_array_equal(data["patient"].x[own], graph.features)
    assert not own[data["patient", "seen in", "concept:stage"].edge_index[0]].any()
