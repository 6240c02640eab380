"""A HeteroData for each patient."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from skgraph_baselines import InfoGraphEmbedder, WLEmbedder
from torch_geometric.data import HeteroData, InMemoryDataset
from torch_geometric.transforms import ToUndirected

import skgraph as sg

from_pyg = sg.GraphSet.from_pyg
SMALL = {"hidden_size": 6, "max_epochs": 1, "random_state": 0}


def patient(seed, kinds=("test", "drug", "note")):
    """Return visits with features; tests with others, drugs with codes, and notes with neither."""
    rng, data = np.random.default_rng(seed), HeteroData(y=torch.tensor([seed % 2]))
    data["visit"].x = torch.tensor(rng.normal(size=(2, 2)))
    nodes = {
        "test": {"x": torch.tensor(rng.normal(140, 3, size=(3, 1)))},
        "drug": {"x": torch.tensor(rng.integers(2, size=3))},
        "note": {"num_nodes": 3},
    }
    for kind in kinds:
        data[kind].update(nodes[kind])
        ends = np.array([range(3), rng.integers(2, size=3)])
        data[kind, "at", "visit"].edge_index = torch.tensor(ends)
    return ToUndirected()(data)


def patients():
    kinds = [("test", "drug", "note"), ("note", "drug"), ("test",), ()]
    return [patient(seed, kinds[seed % 4]) for seed in range(12)]


def test_a_graph_is_pygs_homogeneous_one_with_codes_and_columns_by_type():
    data = patient(0)
    data["test", "at", "visit"].edge_weight = torch.tensor([2.0, 3.0, 4.0])
    found = from_pyg([patient(1, ()), data])[1]
    assert found.node_types == {"drug": 0, "note": 0, "test": 1, "visit": 2}
    by_name = HeteroData({kind: {"num_nodes": data[kind].num_nodes} for kind in found.node_types})
    for kind, ends in data.edge_index_dict.items():
        by_name[kind].edge_index = ends
    plain = by_name.to_homogeneous()
    assert_array_equal(found.edges.T, plain.edge_index)
    assert found.weights.tolist() == [2, 3, 4] + [1] * 15
    blocks = torch.block_diag(torch.empty(6, 0), data["test"].x, data["visit"].x)
    assert_array_equal(found.features, blocks.float())
    meaning = 2 * plain.node_type.numpy() + np.r_[data["drug"].x, [0] * 8]
    assert_array_equal(found.codes == found.codes[:, None], meaning == meaning[:, None])


@pytest.mark.parametrize(
    "embedder",
    [sg.GKIEmbedder(n_landmarks=4, **SMALL), InfoGraphEmbedder(**SMALL), WLEmbedder()],
)
def test_a_graph_that_lacks_a_type_has_the_same_vector_alone(embedder):
    graphs = patients()
    vectors = embedder.fit_transform(graphs)
    for row in range(4):
        assert_allclose(embedder.transform([graphs[row]])[0], vectors[row], atol=1e-6)
        assert_allclose(embedder.transform(from_pyg([graphs[row]]))[0], vectors[row], atol=1e-6)


def test_a_dataset_is_read_as_its_list():
    graphs, dataset = [patient(seed, ["test", "drug"]) for seed in (0, 1)], InMemoryDataset()
    dataset.data, dataset.slices = dataset.collate(graphs)
    np.testing.assert_equal(vars(from_pyg(dataset)), vars(from_pyg(graphs)))


def test_features_are_standardised_within_their_type():
    """Among other nodes' zeros, a sodium of 140 would say little but that it is a sodium."""
    embedder = sg.GKIEmbedder(n_landmarks=4, whiten=False, **SMALL)
    shifted = patients()
    for data in shifted:
        if "test" in data.node_types:
            data["test"].x -= 140
    assert_allclose(embedder.fit_transform(shifted), embedder.fit_transform(patients()), atol=1e-3)


@pytest.mark.slow
def test_a_type_that_training_lacked_is_reported(tmp_path):
    graphs, embedder = patients(), sg.GKIEmbedder(n_landmarks=4, **SMALL)
    vectors = []
    for training in (graphs[1::2], from_pyg(graphs)[1::2]):
        sg.save(embedder.fit(training), tmp_path / "model")
        with pytest.warns(UserWarning, match="No nodes 'test' were seen in fit"):
            vectors.append(sg.load(tmp_path / "model").transform(graphs))
    assert_array_equal(*vectors)
    with pytest.raises(ValueError, match="'test' cannot begin"):
        embedder.partial_fit(graphs)
    assert len(embedder.partial_fit(graphs[3::4]).history_) == 2
    with pytest.raises(ValueError, match="cannot stand in for graphs without"):
        embedder.transform(from_pyg(graphs).to_pyg())
    with pytest.raises(ValueError, match="'visit' have 3 features, but had 2 in fit"):
        embedder.transform([HeteroData(visit={"x": torch.eye(3)})])
    with pytest.raises(ValueError, match="cannot come in parts"):
        embedder.fit_parts([from_pyg(graphs)] * 2)


def test_what_is_not_used_is_reported_once():
    graphs = [patient(0), patient(1)]
    for data in graphs:
        data["visit"].time = torch.arange(2)
        data["drug", "stopped at", "visit"].edge_index = torch.tensor([[0], [1]])
    with sg.collect_notes() as notes:
        assert from_pyg(graphs).n_edges.tolist() == [19, 19]
    unused, merged = map(str, notes)
    assert unused.endswith("the attributes 'time'.")
    assert "('drug', 'at', 'visit'), ('drug', 'stopped at', 'visit') are all kept" in merged


@pytest.mark.parametrize(
    ("kind", "change", "said"),
    [
        ("test", {"x": torch.ones(3, 2)}, "0 and 1 differ in the x or code of their nodes 'test'"),
        ("drug", {"x": torch.ones(3)}, "differ in the x or code of their nodes 'drug'"),
        ("drug", {"x": torch.tensor([0, 1, -1])}, "codes of 'drug' must be whole numbers from 0"),
        ("note", {"num_nodes": 2}, "not among the 2 of the type 'note'"),
        ("note", {"num_nodes": 0}, "not among the 0 of the type 'note'"),
    ],
)
def test_bad_graphs(kind, change, said):
    data = patient(1)
    data[kind].update(change)
    with pytest.raises(ValueError, match=said):
        from_pyg([patient(0), data])


def test_data_and_hetero_data_do_not_mix():
    with pytest.raises(TypeError, match="Some graphs are Data and some HeteroData"):
        from_pyg([patient(0), *from_pyg([patient(1)]).to_pyg()])
