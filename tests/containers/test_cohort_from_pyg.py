"""A cohort's graph to PyG and back, and graphs as PyG's users make them."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_array_equal
from scipy import sparse
from sklearn.model_selection import KFold, cross_val_predict
from sklearn.pipeline import make_pipeline
from torch_geometric import nn
from torch_geometric.data import Data, HeteroData
from torch_geometric.transforms import ToUndirected

import skgraph as sg

from_pyg = sg.CohortGraph.from_pyg
N = 30
Y = np.arange(N) % 2
PAIR = torch.tensor([[0, 1], [1, 0]])


def assert_same(found, expected):
    assert (found.are_new, found.rows) == (expected.are_new, expected.rows)
    pairs = [
        ({"own": found.features}, {"own": expected.features}),
        (found.links, expected.links),
        (found.reference.features, expected.reference.features),
        (found.reference.edges, expected.reference.edges),
    ]
    for ours, theirs in pairs:
        assert list(ours) == list(theirs)
        for a, b in zip(ours.values(), theirs.values(), strict=True):
            assert (type(a), a.dtype) == (type(b), b.dtype)
            assert_array_equal(*(x.toarray() if sparse.issparse(x) else x for x in (a, b)))


@pytest.mark.parametrize(
    "builder",
    [
        sg.CosineGraphBuilder(0.3),
        sg.SNFGraphBuilder(),
        sg.KnowledgeGraphBuilder(parents={"stage": {"I": "early", "II": "early"}}),
        sg.KnowledgeGraphBuilder(["dx", "sex"]),
    ],
)
def test_a_builders_graph_comes_back_exactly(builder, cohort):
    X = cohort[0][:60]
    if getattr(builder, "relations", None):
        X = X.assign(dx=[[f"C{i % 7}", f"D{i % 3}"] for i in range(60)])
    train = builder.fit_transform(X[:50])
    for graph in (train, train[[7, 2, 2]], train[:0], builder.transform(X[45:])):
        assert_same(from_pyg(graph.to_pyg()), graph)


def network(n=N):
    """Return patients who know each other and lie in wards. A larger `n` only adds patients."""
    rng, data = np.random.default_rng(0), HeteroData()
    x, knows = torch.tensor(rng.normal(size=(40, 3))), torch.tensor(rng.random((40, 40)) < 0.1)
    data["person"].x, data["ward"].num_nodes = x[:n], 4
    data["person", "knows", "person"].edge_index = knows[:n, :n].triu(1).nonzero().T
    data["person", "in", "ward"].edge_index = torch.stack([torch.arange(n), torch.arange(n) % 3])
    return ToUndirected()(data)


def test_patients_hear_what_they_do_in_pyg():
    data = network()
    graph = from_pyg(data, patient="person")
    assert_array_equal(graph.features, data["person"].x.float())
    x = {"person": data["person"].x.float(), "ward": torch.eye(4)}
    for source, name in (("person", "knows"), ("ward", "rev_in")):
        heard = nn.SimpleConv()((x[source], x["person"]), data[source, name, "person"].edge_index)
        kind = source.replace("person", "patient")
        found = graph.links["patient", name, kind] @ graph.reference.features[kind]
        np.testing.assert_allclose(found, heard, atol=1e-6)


def model():
    small = {"max_epochs": 2, "n_members": 1, "n_layers": 2, "hidden_size": 4, "random_state": 0}
    return make_pipeline(sg.SubgraphBuilder(), sg.HinSAGEClassifier(**small))


def test_a_held_out_patient_is_predicted_as_a_future_one_would_be():
    """The oracle is PyG's own subgraph, to which the held-out patients are added one at a time."""
    data = network()
    graph = from_pyg(data, patient="person")
    folds = KFold(2, shuffle=True, random_state=0)
    found = cross_val_predict(model(), graph, Y, cv=folds, method="predict_proba")
    train, test = next(folds.split(Y))
    known = from_pyg(data.subgraph({"person": torch.tensor(train)}), patient="person")
    fitted = model().fit(known, Y[train])
    for row in test[:4]:
        later = data.subgraph({"person": torch.tensor([*train, row])})
        expected = fitted.predict_proba(from_pyg(later, patient="person")[-1])
        np.testing.assert_allclose(found[[row]], expected, atol=1e-9)
    with pytest.raises(ValueError, match="15 patients who are not in this fit"):
        cross_val_predict(model()[-1], graph, Y, cv=folds, method="predict_proba")


def test_new_patients_who_would_hear_each_other_are_refused():
    fitted = model()[-1].fit(from_pyg(network(N), patient="person"), Y)
    with pytest.raises(ValueError, match="would hear each other"):
        fitted.predict(from_pyg(network(40), patient="person")[N:])


def test_a_horizon_can_leave_out_the_censored_patients_of_a_whole_graph():
    graph = from_pyg(network(N), patient="person")
    y = sg.make_outcome(Y, np.arange(1, N + 1))
    assert sg.HorizonRisk(model()[-1], horizon=N / 2).fit(graph, y).predict(graph).shape == (N,)


@pytest.mark.slow
def test_a_saved_model_predicts_for_later_patients(tmp_path):
    graph, later = (from_pyg(network(n), patient="person") for n in (N, 40))
    y = sg.make_cohort(N, random_state=0)[1]
    builder, classifier = model()
    risk = make_pipeline(builder, sg.HorizonRisk(classifier, horizon=1096)).fit(graph[:25], y[:25])
    with pytest.warns(sg.PrivacyWarning, match="the features of 25 patients"):
        sg.save(risk, tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    assert_array_equal(loaded[0].reference_.features["patient"], graph.features[:25])
    np.testing.assert_allclose(loaded.predict(later[25:])[:5], risk.predict(graph[25:]))


def test_the_builder_refuses_another_graph():
    graph = from_pyg(network(), patient="person")
    builder = sg.SubgraphBuilder().fit(graph[torch.arange(N) > 3])
    more_wards, unlinked = network(), network()
    more_wards["ward"].num_nodes = 5
    del unlinked["knows"]
    for data, said in [
        (network(20), "nodes 'patient' are not those"),
        (network().subgraph({"person": torch.arange(N).flip(0)}), "nodes 'patient' are not those"),
        (more_wards, "nodes 'ward' are not those"),
        (unlinked, "other types of edge"),
    ]:
        with pytest.raises(ValueError, match=said):
            builder.transform(from_pyg(data, patient="person"))
    with pytest.raises(ValueError, match="not nodes of their graph's reference"):
        builder.fit(from_pyg(graph.to_pyg()))
    with pytest.raises(TypeError, match="takes a CohortGraph, not a HeteroData"):
        builder.fit(network())


def read(data):
    with sg.collect_notes() as notes:
        graph = from_pyg(data)
    return graph, " ".join(map(str, notes))


@pytest.mark.parametrize("name", ["edge_weight", "edge_attr"])
def test_all_that_is_left_out_or_merged_is_reported(name):
    ends = torch.tensor([[0, 0, 1, 2, 2], [1, 1, 1, 0, 1]])
    weights = {name: torch.tensor([[0.5], [2], [1], [0], [4]], dtype=torch.float64)}
    labels = {"y": torch.arange(3), "train_mask": torch.arange(3) < 2}
    graph, said = read(Data(edge_index=ends, num_nodes=3, **weights, **labels))
    (links,) = graph.links.values()
    assert links.toarray().tolist() == [[0, 0, 0], [2.5, 0, 4], [0, 0, 0]]
    assert graph.features.tolist() == [[1]] * 3
    for part in ("no x", "weigh 0", "to themself", "weights of 1 of", "es 'train_mask', 'y'."):
        assert part in said


def test_nobody_hears_a_patient_who_is_marked_as_own():
    own = torch.tensor([True, False, True, False])
    graph, said = read(Data(torch.arange(4.0), (1 - torch.eye(4)).nonzero().T, own=own))
    assert "Left out 6 of the edges" in said
    assert graph.features.tolist() == [[0], [2]]
    assert graph.reference.features["patient"].tolist() == [[1], [3]]
    assert graph.mean_degree == 2


def with_wards(edge_types=(("ward", "holds", "patient"),), **ward):
    edges = {kind: {"edge_index": PAIR} for kind in edge_types}
    return HeteroData({"patient": {"x": torch.eye(2)}, "ward": ward} | edges)


def test_what_other_nodes_features_mean():
    def wards(**given):
        return from_pyg(with_wards(**given)).reference.features["ward"].tolist()

    assert wards(x=torch.tensor([7, 3, 7])) == [[0, 1], [1, 0], [0, 1]]
    assert wards(x=torch.tensor([7.0, 3.0])) == [[7], [3]]
    assert wards(num_nodes=3) == np.eye(3).tolist()


BOTH_WAYS = [("ward", "holds", "patient"), ("patient", "in", "ward")]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (with_wards(BOTH_WAYS[1:], num_nodes=2), "No path leads from the nodes 'ward'"),
        (with_wards(BOTH_WAYS, x=torch.eye(2).to_sparse()), "Left out the edges ('patient', 'in'"),
        (Data(torch.eye(6), torch.ones(6, 6).triu(1).nonzero().T), "point one way"),
        (Data(torch.eye(2), PAIR, edge_attr=torch.eye(2)), "Each edge weighs 1"),
        (Data(torch.eye(2), PAIR, torch.eye(2), edge_weight=torch.ones(2)), "utes 'edge_attr'"),
    ],
)
def test_likely_mistakes_are_reported(data, said):
    assert said in read(data)[1]


@pytest.mark.parametrize(
    ("data", "said"),
    [
        (network(), "Set patient to the patients' type, among 'person', 'ward'"),
        (network().to_homogeneous(), "to_heterogeneous"),
        (with_wards(), "'ward' cannot be counted"),
        (with_wards(num_nodes=1), "not among the 1 of the type 'ward'"),
        (with_wards(num_nodes=9_000), "limited to 5,000 categories"),
        (Data(torch.eye(2), -PAIR), "not among the 2"),
        (Data(torch.eye(2) / 0, PAIR), "features of 'patient' contains NaN"),
        (Data(torch.eye(2), PAIR, edge_weight=-torch.ones(2)), "negative"),
        (Data(torch.eye(2), PAIR, edge_weight=torch.ones(3)), "3 weights do not match the 2"),
        (Data(torch.eye(2), PAIR, own=torch.arange(2)), "own must be a mask"),
        (Data(torch.eye(2), adj_t=torch.eye(2)), "as edge_index"),
        ([Data(torch.eye(2), PAIR)], "GraphSet.from_pyg"),
    ],
)
def test_bad_data(data, said):
    with pytest.raises((TypeError, ValueError), match=said):
        from_pyg(data)
