import numpy as np
import pytest
import torch
from skgraph_baselines import InfoGraphEmbedder, WLEmbedder
from skgraph_baselines._network import InfoGraph, jensen_shannon_loss
from sklearn.base import clone
from skorch.callbacks import LRScheduler
from torch_geometric.data import Batch
from torch_geometric.nn import GINConv, WLConv, global_add_pool

import skgraph as sg
from skgraph.testing import parametrize_with_checks

BOTH = pytest.mark.parametrize("embedder", [WLEmbedder(), InfoGraphEmbedder(max_epochs=1)], ids=str)


@pytest.mark.slow
@parametrize_with_checks(["wl", "wl:sparse_output=true", "infograph:max_epochs=2:batch_size=8"])
def test_conformance(check):
    check()


def random_graphs(seed, coded=True):
    """Directed graphs, with repeated edges and loops."""
    rng = np.random.default_rng(seed)
    n_nodes, n_edges = rng.integers(1, 8, 30), rng.integers(0, 12, 30)
    edges = np.vstack([rng.integers(0, n, (m, 2)) for n, m in zip(n_nodes, n_edges, strict=True)])
    codes = rng.integers(0, 3, n_nodes.sum()) if coded else None
    return sg.GraphSet(n_nodes, n_edges, edges, codes=codes)


@pytest.mark.parametrize("coded", [True, False])
@pytest.mark.parametrize("seed", range(3))
def test_wl_gives_the_kernel_of_pygs_relabelling(seed, coded):
    graphs = random_graphs(seed, coded)
    batch = Batch.from_data_list(graphs.to_pyg())
    labels = batch.x if coded else batch.edge_index[1].bincount(minlength=batch.num_nodes)
    kernel = 0
    for _ in range(4):
        counts = global_add_pool(torch.nn.functional.one_hot(labels), batch.batch).numpy()
        kernel = kernel + counts @ counts.T
        labels = WLConv()(labels, batch.edge_index)
    fitted = WLEmbedder(3, max_features=None, scaling=None).fit(graphs[:20])
    found = fitted.transform(graphs) @ fitted.transform(graphs[:20]).T
    np.testing.assert_array_equal(found, kernel[:, :20])


def test_wl_keeps_the_subtrees_that_are_in_the_most_graphs():
    graphs = sg.GraphSet([4, 1, 1], [0, 0, 0], [], codes=[9, 9, 9, 2, 2, 5])
    found = WLEmbedder(0, max_features=1, scaling=None).fit_transform(graphs)
    assert found.tolist() == [[1], [1], [0]]
    logged = WLEmbedder(0).fit_transform(graphs)[0]
    assert sorted(logged) == pytest.approx(np.array([0, 1, 2]) / 5**0.5)


def test_infograph_equals_pygs_gin():
    graphs = random_graphs(0)
    fitted = InfoGraphEmbedder(max_epochs=3, random_state=0, device="cpu").fit(graphs)
    network = sg.restore_module(lambda: InfoGraph(3, 0, 32, 3), fitted.weights_, "cpu")
    batch = Batch.from_data_list(graphs.to_pyg())
    h, pooled = network.labels(batch.x + 1), []
    for layer in network.layers:
        h = layer(GINConv(torch.nn.Identity())(h, batch.edge_index))
        pooled.append(global_add_pool(h, batch.batch))
    np.testing.assert_allclose(fitted.transform(graphs), torch.hstack(pooled), rtol=1e-5, atol=1e-5)


def test_the_loss_is_the_binary_cross_entropy_of_own_and_other_graphs():
    scores = torch.tensor(np.random.default_rng(0).normal(size=(5, 3)))
    owners = torch.tensor([0, 0, 1, 2, 2])
    is_own, chance = owners[:, None] == torch.arange(3), scores.sigmoid()
    expected = -chance[is_own].log().mean() - (1 - chance[~is_own]).log().mean()
    assert jensen_shannon_loss(scores, owners).item() == pytest.approx(expected.item())


def test_infograph_learns_and_hears_weights_and_features():
    histories, _ = sg.make_histories(100, n_events=10, random_state=0)
    graphs = sg.EHRGraphBuilder().fit_transform(histories)
    fitted = InfoGraphEmbedder(batch_size=33, random_state=0).fit(graphs)
    assert fitted.history_[-1]["train_loss"] < 0.5 * fitted.history_[0]["train_loss"]
    for name in ("weights", "features"):
        changed = graphs[:]
        setattr(changed, name, getattr(graphs, name) / 2)
        assert not np.allclose(fitted.transform(changed), fitted.transform(graphs), atol=1e-2)


@BOTH
def test_pyg_graphs_and_unseen_codes(embedder):
    graphs = random_graphs(0)
    vectors = embedder.fit(graphs.to_pyg()).transform(graphs)
    np.testing.assert_array_equal(embedder.transform(graphs.to_pyg()), vectors)
    unseen = embedder.transform(sg.GraphSet([1, 1, 1], [0, 0, 0], [], codes=[7, 8, 2]))
    assert (unseen[0] == unseen[1]).all()
    assert (unseen[0] != unseen[2]).any()


@BOTH
def test_graphs_of_another_kind_are_refused(embedder):
    def named(*vocabulary):
        return sg.GraphSet([1, 1], [0, 0], [], codes=[0, 1], vocabulary=vocabulary)

    embedder.fit(named("a", "b"))
    with pytest.raises(ValueError, match="another vocabulary"):
        embedder.transform(named("b", "a"))
    with pytest.raises(ValueError, match="but got no codes"):
        embedder.transform(random_graphs(0, coded=False))


def test_infograph_takes_an_optimizer_and_callbacks():
    graphs = sg.EHRGraphBuilder().fit_transform(sg.make_histories(8, n_events=4, random_state=0)[0])
    schedule = [("rate", LRScheduler("StepLR", step_size=1, gamma=0.9))]
    given = {"optimizer": torch.optim.SGD, "callbacks": schedule, "callbacks__rate__gamma": 0.5}
    embedder = InfoGraphEmbedder(hidden_size=4, max_epochs=3, random_state=0, **given)
    plain = embedder.fit(graphs).history_
    assert [epoch["event_lr"] for epoch in plain] == [0.01, 0.005, 0.0025]
    faster = clone(embedder.set_params(optimizer__momentum=0.9)).fit(graphs).history_
    # Momentum shows only in the second step, and so in the third loss.
    assert (faster[:2] == plain[:2], faster[2] == plain[2]) == (True, False)
