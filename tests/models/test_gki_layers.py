"""PyG's layers as GKI's encoder."""

import functools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from plain_gki import kernels
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch.nn import functional
from torch_geometric import nn
from torch_geometric.data import Data

import skgraph as sg

SIZE = 4


def gin(size_in, size_out):
    layers = torch.nn.Linear(size_in, size_out), torch.nn.BatchNorm1d(size_out)
    return nn.GINConv(torch.nn.Sequential(*layers), train_eps=True)


# Each layer, its nested parameters, and the argument by which it takes the edges' weights.
LAYERS = [
    (nn.GCNConv, {}, "edge_weight"),
    (nn.SAGEConv, {"aggr": "max"}, None),
    (nn.GraphConv, {}, "edge_weight"),
    (nn.GATv2Conv, {"heads": 2, "edge_dim": 1}, "edge_attr"),
    (nn.TransformerConv, {}, None),
    (nn.TAGConv, {"K": 2}, "edge_weight"),
    (gin, {}, None),
]


def small(encoder, **params):
    quick = {"hidden_size": SIZE, "n_landmarks": 3, "max_epochs": 2, "device": "cpu"}
    return sg.GKIEmbedder(encoder=encoder, **quick | {"random_state": 0} | params)


@functools.cache
def graphs():
    """Two codes, so that nodes share colours; loops and parallel edges; and a lone node."""
    rng, sizes = np.random.default_rng(0), (5, 9, 1, 8, 3, 7, 4, 6)
    edges = np.vstack([rng.integers(n, size=(2 * n - 2, 2)) for n in sizes])
    weights, codes = rng.choice([0.5, 2], len(edges)), rng.integers(2, size=sum(sizes))
    return sg.GraphSet(sizes, [2 * n - 2 for n in sizes], edges, weights=weights, codes=codes)


def plain_vector(embedder, layer, weights_as, data):
    """Embed one graph by the paper's equations, from the public weights and a new PyG layer."""
    fitted = {name: torch.tensor(w).double() for name, w in embedder.weights_.items()}
    rows, views = fitted["inputs.codes"][data.x + 1] + fitted["inputs.degrees"][0], []
    weights = data.edge_weight.double()
    given = {"edge_weight": {"edge_weight": weights}, "edge_attr": {"edge_attr": weights[:, None]}}
    for depth in range(3):
        own = {name.removeprefix(f"layers.{depth}."): w for name, w in fitted.items()}
        if depth:
            state = {name: own[f"convolution.conv.layer.{name}"] for name in layer.state_dict()}
            layer.load_state_dict(state)
            rows = layer(rows, data.edge_index, **given.get(weights_as, {}))
            if rows.shape[1] != SIZE:
                rows = rows @ own["convolution.conv.resize.weight"].T
            rows = functional.prelu(rows, own["activation.weight"])
        views += [view.sum(0) for view in kernels(rows, own["landmarks"], embedder.gamma)]
    return torch.cat(views).detach()


@pytest.mark.parametrize(("make", "nested", "weights_as"), LAYERS)
def test_vectors_equal_those_of_each_graph_alone_in_plain_pyg(make, nested, weights_as):
    plain = {"whiten": False, "normalize": False, "pooling": "sum"}
    embedder = small(make, **plain, **{f"encoder__{name}": x for name, x in nested.items()})
    untrained = clone(embedder).set_params(max_epochs=0).fit(graphs()).weights_
    found = embedder.fit_transform(graphs())
    layer = make(SIZE, SIZE, **nested).double().eval()
    expected = [plain_vector(embedder, layer, weights_as, data) for data in graphs().to_pyg()]
    assert_allclose(found, expected, rtol=1e-4, atol=1e-6)
    for row in (1, 2):
        assert_allclose(embedder.transform(graphs()[row])[0], found[row], atol=1e-6)
    name = "layers.1.convolution.conv.layer." + next(layer.named_parameters())[0]
    assert not np.allclose(embedder.weights_[name], untrained[name])


class Watched(nn.GraphConv):
    calls = None

    def forward(self, x, edge_index, edge_weight):
        edges = zip(*edge_index.tolist(), edge_weight.tolist(), strict=True)
        self.calls.append((len(x), sorted(edges)))
        return super().forward(x, edge_index, edge_weight)


def test_a_layer_sees_the_graphs_own_nodes_and_edges(monkeypatch):
    monkeypatch.setattr(Watched, "calls", [])
    embedder = small(Watched).fit(graphs())
    ends, weights = torch.tensor([[0, 0, 1, 3], [1, 1, 1, 1]]), torch.tensor([1.0, 1, 2, 3])
    embedder.transform([Data(torch.zeros(4, dtype=int), ends, edge_weight=weights)])
    assert Watched.calls[-2:] == [(4, [(0, 1, 1), (0, 1, 1), (1, 1, 2), (3, 1, 3)])] * 2


def test_on_moments_a_layer_sees_their_chain(monkeypatch):
    monkeypatch.setattr(Watched, "calls", [])
    values = [np.nan, 0.5, -1, 1, np.nan, 2, np.nan]
    events = {"codes": [0, 1, 1, 2, 0, 1, 0], "steps": [0, 5, 1, 1, 0, 2, 0], "values": values}
    histories = sg.GraphSet([4, 2, 1], [0, 0, 0], [], **events)
    embedder = small(Watched)
    vectors = embedder.fit_transform(histories)
    assert Watched.calls[-1] == (6, [(0, 1, 1 / 4), (1, 2, 1), (3, 4, 1 / 2)])
    assert "forecast" in embedder.history_[0]
    for row in range(3):
        assert_allclose(embedder.transform(histories[row])[0], vectors[row], atol=1e-6)


class Centred(nn.SAGEConv):
    def forward(self, x, edge_index):
        return super().forward(x - x.mean(0), edge_index)


@pytest.mark.parametrize(
    ("encoder", "nested", "said"),
    [
        (Centred, {}, "Centred cannot be used, because a graph's vector would depend"),
        (nn.GCNConv, {"encoder__cached": True}, "GCNConv"),
        (nn.SAGEConv, {"encoder__aggr": "lstm"}, "SAGEConv cannot be used"),
        (nn.GINConv, {}, "GINConv is not made from in_channels and out_channels"),
        (nn.SAGEConv(SIZE, SIZE), {}, "encoder must be a layer's class"),
        ("gat", {"encoder__heads": 2}, "encoder__heads is for a PyG layer"),
        ("GATv2Conv", {}, "unless a PyG layer's class"),
    ],
)
def test_a_layer_that_cannot_serve_is_refused(encoder, nested, said):
    with pytest.raises((TypeError, ValueError), match=said):
        small(encoder, **nested).fit(graphs())


@pytest.mark.slow
# Each worker takes several seconds to import torch.
@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.full)])
def test_a_searched_layer_is_saved_and_trained_further(n_jobs, tmp_path):
    model, y = make_pipeline(small(nn.GATv2Conv), LogisticRegression()), np.arange(8) % 2
    grid = {
        "gkiembedder__encoder": [nn.GATv2Conv, nn.TransformerConv],
        "gkiembedder__encoder__heads": [2],
    }
    search = GridSearchCV(model, grid, cv=2, scoring="neg_log_loss", n_jobs=n_jobs)
    scores = search.fit(graphs(), y).cv_results_["mean_test_score"]
    assert abs(scores[0] - scores[1]) > 0
    best = search.best_estimator_[0]
    assert best.weights_["layers.1.convolution.conv.resize.weight"].shape == (SIZE, 2 * SIZE)
    sg.save(best, tmp_path / "model")
    loaded = sg.load(tmp_path / "model")
    assert_array_equal(loaded.transform(graphs()), best.transform(graphs()))
    assert len(loaded.partial_fit(graphs()).history_) == 4
    with pytest.raises(ValueError, match="encoder cannot change"):
        loaded.set_params(encoder__heads=3).partial_fit(graphs())
