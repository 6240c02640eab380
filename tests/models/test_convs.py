"""PyG's layers in GraphSAGE and HinSAGE."""

import functools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from torch_geometric import nn

import skgraph as sg
from skgraph.models.convs import reach_of
from skgraph.models.sage import _estimator, _steps
from skgraph.models.sage._batches import Sample
from skgraph.models.sage._conv import _sampled
from skgraph.models.training import restore

CPU = torch.device("cpu")
QUICK = {"hidden_size": 8, "n_members": 2, "max_epochs": 2, "random_state": 0}
X, Y = sg.make_cohort(100, random_state=0)
EVENT = Y["event"]


def gin(n_in, n_out):
    return nn.GINConv(nn.MLP([n_in, n_out, n_out]))


# Each layer, how far it hears, and the name under which it takes the links' weights.
LAYERS = {
    "sage": (nn.SAGEConv, 1, None),
    "gcn": (nn.GCNConv, 2, "edge_weight"),
    "gatv2": (functools.partial(nn.GATv2Conv, heads=2, edge_dim=1), 1, "edge_attr"),
    "transformer": (nn.TransformerConv, 1, None),
    "graph": (nn.GraphConv, 1, "edge_weight"),
    "gin": (gin, 1, None),
    "tag": (functools.partial(nn.TAGConv, K=2), 3, "edge_weight"),
}


def builder_of(kind):
    if kind == "knowledge":
        return sg.KnowledgeGraphBuilder(["stage", "sex"])
    # So few links that a batch is a small part of the graph.
    return sg.CosineGraphBuilder(max_neighbors=2)


def whole_graph(network, data, member, weights_as):
    """The embeddings from the bare PyG layers on all of `to_pyg`."""
    h = {
        kind: data[kind].x.double() @ linear.weight[:, member]
        for kind, linear in zip(network.kinds[0], network.first, strict=True)
    }
    for kinds, updates in zip(network.kinds[1:], network.later, strict=True):
        new = {}
        for kind, update in zip(kinds, updates, strict=True):
            out = h[kind] @ update.own.weight[:, member] + update.own.bias[member]
            for relation, convs in zip(network.schema.into(kind), update.relations, strict=True):
                edges, x = data[relation.source, relation.name, kind], h[kind]
                index, weight = edges.edge_index, edges.edge_weight.double()
                if relation.source != kind:
                    index = index + torch.tensor([[len(x)], [0]])
                    x = torch.cat([x, h[relation.source]])
                given = {"edge_weight": weight, "edge_attr": weight[:, None]}
                given = {name: value for name, value in given.items() if name == weights_as}
                out = out + convs[member].resize(convs[member].layer(x, index, **given))[: len(out)]
            new[kind] = out.relu()
        h = new
    return h["patient"][data["patient"].own]


@pytest.mark.parametrize("kind", ["cosine", "knowledge"])
@pytest.mark.parametrize("name", LAYERS)
def test_a_patient_gets_what_the_layer_gives_on_the_whole_graph_in_any_batch(name, kind):
    conv, reach, weights_as = LAYERS[name]
    builder = builder_of(kind)
    model = sg.HinSAGEClassifier(conv=conv, n_layers=2, n_neighbors=None, **QUICK)
    model.fit(builder.fit_transform(X[:80]), EVENT[:80])
    graph = builder.transform(X[80:])
    network = restore(model._module(), model.weights_, CPU).requires_grad_(False)
    rows = np.array([2, 17])
    found = network.embed(model._batcher(graph, torch.float64, CPU).batch(rows))[1]
    assert reach_of(conv, 8) == reach
    assert found.abs().sum() > 0
    assert_allclose(found, whole_graph(network, graph.to_pyg(), 1, weights_as)[rows], atol=1e-10)
    alone = model.predict_proba(builder.transform(X[97:98]))
    assert_allclose(alone[0], model.predict_proba(graph)[17], atol=1e-12)


def test_sampled_neighbours_are_the_same_in_any_batch():
    builder = sg.KnowledgeGraphBuilder(["stage", "sex"])
    model = sg.HinSAGEClassifier(conv=nn.GCNConv, n_neighbors=3, **QUICK)
    model.fit(builder.fit_transform(X[:80]), EVENT[:80])
    graph = builder.transform(X[80:])
    assert_allclose(model.predict_proba(graph[7:8]), model.predict_proba(graph)[7:8], atol=1e-12)


@pytest.mark.parametrize("name", LAYERS)
def test_a_patient_with_no_links_gets_a_risk(name):
    graph = builder_of("cosine").fit_transform(X)
    model = sg.GraphSAGEClassifier(conv=LAYERS[name][0], **QUICK | {"max_epochs": 0})
    lonely = graph.link(graph.features[:1], np.zeros((1, len(X))))
    assert model.fit(graph, EVENT).predict_proba(lonely).sum() == pytest.approx(1)


def test_a_sample_keeps_small_rows_and_the_mean_weight_of_large_ones():
    weights = sparse.csr_array([[0.0, 5, 0, 1], [1, 2, 3, 6], [0, 0, 0, 0]])
    drawn = _sampled(weights, Sample(2, 0)).toarray()
    assert_allclose(drawn[[0, 2]], weights.toarray()[[0, 2]])
    assert_allclose(np.sort(drawn[1]), [0, 0, 3, 3])


def test_a_layer_learns_from_the_weighted_links():
    rng = np.random.default_rng(0)
    features, n = rng.normal(size=(500, 2)), 500
    rows = np.repeat(np.arange(n), 2)
    columns = (rows + rng.integers(1, n, 2 * n)) % n
    weights = sparse.csr_array((np.tile([0.9, 0.1], n), (rows, columns)), shape=(n, n))
    graph, y = sg.CohortGraph.from_edges(features, weights), weights @ features[:, 0] > 0
    model = sg.GraphSAGEClassifier(conv=nn.GraphConv, alpha=1, **QUICK | {"max_epochs": 25})
    assert model.fit(graph[:350], y[:350]).score(graph[350:], y[350:]) > 0.95


def test_members_that_are_validated_one_by_one_give_the_same_loss(monkeypatch):
    graph = builder_of("knowledge").fit_transform(X)
    model = sg.HinSAGEClassifier(conv=nn.GATv2Conv, **QUICK)
    together = model.fit(graph, EVENT).history_[-1]["valid_loss"]
    monkeypatch.setattr(_steps, "_MOST_TOGETHER", 0)
    assert model.fit(graph, EVENT).history_[-1]["valid_loss"] == pytest.approx(together, rel=1e-5)


class Centred(nn.SAGEConv):
    """Its gate starts shut, so only a trained one shows the fault."""

    def __init__(self, n_in, n_out):
        super().__init__(n_in, n_out)
        self.gate = torch.nn.Parameter(torch.zeros(()))

    def forward(self, x, edge_index):
        return super().forward(x - self.gate * x.mean(0), edge_index)


@pytest.mark.parametrize(
    ("conv", "said"),
    [
        (functools.partial(nn.ChebConv, K=2), "ChebConv cannot be used.*others in the batch"),
        (functools.partial(nn.GCNConv, cached=True), "GCNConv cannot be used"),
        (lambda n_in, n_out: nn.GPSConv(n_in, nn.GCNConv(n_in, n_out)), "GPSConv cannot be used"),
        (Centred, "Centred cannot be used"),
        (functools.partial(nn.SAGEConv, flow="target_to_source"), "from source to target"),
        (functools.partial(nn.SGConv, K=20), "SGConv hears nodes over 12 links"),
        (nn.GINConv, "GINConv is not made from.*function of those two sizes"),
        (nn.AGNNConv, "AGNNConv is not made from"),
        (nn.ChebConv, "ChebConv does not work as a layer.*'K'"),
        (functools.partial(nn.GATConv, haeds=2), "GATConv does not work.*haeds"),
        (nn.SAGEConv(2, 2), "must be a layer's class, as in conv=SAGEConv"),
        ("GATConv", "must be the class of a PyG layer"),
    ],
)
def test_an_unfit_layer_is_refused_by_name(conv, said):
    with pytest.raises((TypeError, ValueError), match=said):
        sg.GraphSAGEClassifier(conv=conv).fit(builder_of("cosine").fit_transform(X), EVENT)


def test_a_module_among_a_layers_arguments_is_not_trained_or_shared():
    act = torch.nn.PReLU()
    model = sg.GraphSAGEClassifier(conv=nn.ResGatedGraphConv, conv__act=act, **QUICK)
    weights = model.fit(builder_of("cosine").fit_transform(X), EVENT).weights_
    assert len({value.item() for name, value in weights.items() if "act" in name}) == 2
    assert act.weight.tolist() == [0.25]


def test_a_layers_argument_needs_a_layer():
    with pytest.raises(ValueError, match="conv__heads needs a layer"):
        sg.GraphSAGEClassifier(conv__heads=2).fit(builder_of("cosine").fit_transform(X), EVENT)


@pytest.mark.parametrize("params", [{"n_neighbors": None}, {"n_layers": 2}])
def test_batches_that_would_each_hold_a_large_cohort_are_refused(params, monkeypatch):
    monkeypatch.setattr(_estimator, "_MOST_DEEP", 50)
    graph = builder_of("cosine").fit_transform(X)
    model = sg.GraphSAGEClassifier(conv=nn.GCNConv, max_epochs=0).fit(graph, EVENT)
    with pytest.raises(ValueError, match="50"):
        model.set_params(**params).fit(graph, EVENT)


@pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")
@pytest.mark.parametrize(
    ("params", "trusted"),
    [
        ({"conv": nn.GATv2Conv, "conv__heads": 2}, []),
        ({"conv": functools.partial(nn.TransformerConv, heads=2)}, []),
        ({"conv": gin}, [gin]),
    ],
)
def test_it_clones_saves_and_goes_on_after_loading(params, trusted, tmp_path):
    graph = builder_of("cosine").fit_transform(X)
    model = sg.GraphSAGEClassifier(**params, **QUICK).fit(graph, EVENT)
    sg.save(model, tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops", trusted=trusted)
    assert_array_equal(loaded.predict_proba(graph), model.predict_proba(graph))
    refitted = clone(loaded).fit(graph, EVENT)
    assert_array_equal(refitted.predict_proba(graph), model.predict_proba(graph))
    assert len(loaded.partial_fit(graph, EVENT).history_) == 4


@pytest.mark.slow
def test_a_search_on_two_workers_scores_as_one_does():
    risk = sg.HorizonRisk(sg.GraphSAGEClassifier(**QUICK), horizon=1096)
    model = make_pipeline(builder_of("cosine"), risk)
    grid = {"horizonrisk__estimator__conv": [None, nn.GATv2Conv, nn.GCNConv]}
    one, two = (
        GridSearchCV(model, grid, cv=sg.SurvivalKFold(2), n_jobs=n_jobs, error_score="raise")
        .fit(X, Y)
        .cv_results_["mean_test_score"]
        for n_jobs in (1, 2)
    )
    assert_allclose(one, two)
    assert len(set(one)) == 3


def test_without_the_direct_path_no_weight_skips_the_layers():
    graph = builder_of("knowledge").fit_transform(X)
    model = sg.HinSAGEClassifier(direct_path=False, **QUICK).fit(graph, EVENT)
    model.weights_["dense.weight"][:] = 0
    assert np.ptp(model.predict_proba(graph)[:, 1]) < 1e-12
