import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from torch_geometric.nn import SAGEConv

import skgraph as sg
from skgraph.containers.graphs._cohort_graph import Reference, Relation
from skgraph.models.sage import _steps
from skgraph.models.sage._batches import Batcher
from skgraph.models.training import restore

CPU = torch.device("cpu")


@pytest.fixture
def labelled(cohort):
    X, _ = cohort
    return sg.KnowledgeGraphBuilder().fit_transform(X), (X["age"] > 60).to_numpy()


def pyg_layer(own, bias, neighbours, target, sources, edges):
    """One layer of one node type, as a sum of PyG's SAGEConv over the relations."""
    out = target @ own + bias
    for weight, source, matrix in zip(neighbours, sources, edges, strict=True):
        conv = SAGEConv(weight.shape[0], weight.shape[1], root_weight=False, bias=False).double()
        conv.lin_l.weight.data = weight.T
        index = torch.tensor(np.array(matrix.nonzero()[::-1]), dtype=torch.long)
        out = out + conv((source, target), index)
    return out.relu()


@pytest.mark.parametrize("n_layers", [1, 2, 3])
@pytest.mark.parametrize("kind", ["cosine", "knowledge"])
def test_embeddings_equal_pygs_layers_on_the_whole_graph(kind, n_layers):
    X, y = sg.make_cohort(150, missing=0.1, random_state=0)
    parents = {"stage": {"I": "early", "II": "early", "III": "late"}}
    builder = sg.create(kind, **({"parents": parents} if kind == "knowledge" else {}))
    model = sg.HinSAGEClassifier(n_layers=n_layers, n_members=2, max_epochs=2, random_state=0)
    model.fit(builder.fit_transform(X[:120]), y["event"][:120])
    graph = builder.transform(X[120:])
    network, member = restore(model._module(), model.weights_, CPU), 1
    schema, reference = network.schema, graph.reference

    h = {name: torch.tensor(x).double() for name, x in reference.features.items()}
    new = torch.tensor(graph.features).double()
    for depth, kinds in enumerate(network.kinds):
        updated = {}
        for position, name in enumerate(kinds):
            relations = schema.into(name)
            sources = [h[relation.source] for relation in relations]
            if depth == 0:
                first = network.first[position]
                widths = [x.shape[1] for x in (h[name], *sources)]
                (own, *others), bias = first.weight[:, member].split(widths), first.bias[member]
            else:
                layer = network.later[depth - 1][position]
                own, bias = layer.own.weight[:, member], layer.own.bias[member]
                others = [linear.weight[:, member] for linear in layer.relations]
            edges = [reference.edges[relation] for relation in relations]
            updated[name] = pyg_layer(own, bias, others, h[name], sources, edges)
            if name == "patient":
                new = pyg_layer(own, bias, others, new, sources, list(graph.links.values()))
        h = updated

    rows = np.array([2, 3, 17, 29])
    found = network.embed(Batcher(graph, n_layers, torch.float64, CPU).batch(rows))[member]
    assert found.abs().sum() > 0
    assert_allclose(found.detach(), new[rows].detach(), atol=1e-10)


def neighbour_task(n=600):
    """The label is the sign of a weighted mean of the neighbours, and nothing else shows it."""
    rng = np.random.default_rng(0)
    features = rng.normal(size=(n, 2)).astype(np.float32)
    rows, columns = np.repeat(np.arange(n), 2), rng.integers(n, size=2 * n)
    weights = sparse.csr_array((np.tile([9.0, 1.0], n), (rows, columns)), shape=(n, n))
    edges = {Relation("patient", "similar", "patient"): weights}
    graph = sg.CohortGraph(features, edges, Reference({"patient": features}, edges))
    return graph, weights @ features[:, 0] > 0


@pytest.mark.parametrize("n_layers", [1, 2])
def test_graphsage_learns_from_weighted_edges(n_layers):
    graph, y = neighbour_task()
    model = sg.GraphSAGEClassifier(n_layers=n_layers, alpha=1, max_epochs=20, random_state=0)
    assert model.fit(graph[:400], y[:400]).score(graph[400:], y[400:]) > 0.93


def test_multiclass_with_text_labels(labelled, cohort):
    graph, y = labelled[0], cohort[0]["stage"]
    model = sg.HinSAGEClassifier(alpha=1, random_state=0).fit(graph[:200], y[:200])
    assert list(model.classes_) == ["I", "II", "III", "IV"]
    assert model.score(graph[200:], y[200:]) == 1


def test_a_label_of_weight_zero_has_no_effect(labelled):
    graph, y = labelled
    weight = (np.arange(300) % 3 > 0) * 1.0
    model = sg.HinSAGEClassifier(max_epochs=3, random_state=0)
    risk = clone(model).fit(graph, y, weight).predict_proba(graph)
    assert_array_equal(model.fit(graph, y ^ (weight == 0), 4 * weight).predict_proba(graph), risk)


def test_class_weights_multiply_sample_weights(labelled):
    graph, y = labelled
    model = sg.HinSAGEClassifier(max_epochs=3, random_state=0)
    plain = clone(model).fit(graph, y).predict_proba(graph)
    by_sample = clone(model).fit(graph, y, np.where(y, 4, 1)).predict_proba(graph)
    by_class = model.set_params(class_weight={True: 4}).fit(graph, y).predict_proba(graph)
    assert_allclose(by_class, by_sample)
    assert by_class[:, 1].mean() > plain[:, 1].mean() + 0.05


def test_early_stopping_keeps_the_best_epoch(labelled):
    graph, y = labelled[0], np.random.default_rng(0).random(300) < 0.5
    model = sg.HinSAGEClassifier(patience=3, alpha=0, random_state=0).fit(graph, y)
    best = len(model.history_) - 3
    assert best == min(model.history_, key=lambda epoch: epoch["valid_loss"])["epoch"] < 20
    shorter = clone(model).set_params(max_epochs=best).fit(graph, y)
    assert_array_equal(model.predict_proba(graph), shorter.predict_proba(graph))
    assert len(model.set_params(early_stopping=False, max_epochs=21).fit(graph, y).history_) == 21


def test_each_row_is_held_out_by_one_member():
    labels = np.repeat([0, 1], [90, 10])
    held_out = _steps.held_out(labels, 5, 0.2, np.random.RandomState(0))
    assert_array_equal(held_out.sum(axis=0), 1)
    assert_array_equal(held_out[:, labels == 1].sum(axis=1), 2)


def test_no_epochs_is_an_untrained_control(labelled):
    graph, y = labelled
    model = sg.HinSAGEClassifier(max_epochs=0, random_state=0).fit(graph, y)
    assert_allclose(model.predict_proba(graph)[:, 1], y.mean(), atol=0.05)


def test_fitting_is_seeded_quiet_and_leaves_torchs_stream_alone(labelled, capsys):
    state = torch.get_rng_state()
    first, again, other = (
        sg.HinSAGEClassifier(max_epochs=2, dropout=0.2, random_state=seed)
        .fit(*labelled)
        .predict_proba(labelled[0])
        for seed in (0, 0, 1)
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)
    assert torch.equal(torch.get_rng_state(), state)
    assert not capsys.readouterr().out


def test_a_model_stored_for_a_gpu_predicts_without_one(labelled, monkeypatch):
    model = sg.HinSAGEClassifier(max_epochs=1, device="cpu").fit(*labelled)
    expected = model.predict_proba(labelled[0])
    stored = pickle.dumps(model.set_params(device="cuda"))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    assert b"torch" not in stored
    assert_array_equal(pickle.loads(stored).predict_proba(labelled[0]), expected)


def test_misuse_is_explained(labelled, cohort):
    graph, y = labelled
    with pytest.raises(TypeError, match="Put a graph builder before it"):
        sg.HinSAGEClassifier().fit(cohort[0], y)
    with pytest.raises(TypeError, match="Use HinSAGEClassifier"):
        sg.GraphSAGEClassifier().fit(graph, y)
    with pytest.raises(ValueError, match="wrap it in HorizonRisk"):
        sg.HinSAGEClassifier().fit(graph, cohort[1])
    with pytest.raises(ValueError, match="no such GPU"):
        sg.HinSAGEClassifier(device="cuda:99").fit(graph, y)
    other = sg.KnowledgeGraphBuilder(["sex"]).fit_transform(cohort[0])
    with pytest.raises(ValueError, match="same fitted builder"):
        sg.HinSAGEClassifier(max_epochs=0).fit(graph, y).predict(other)
