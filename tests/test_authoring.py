"""What authors build on: graphs from edges, the base privatizer, and the torch adapter."""

import functools

import numpy as np
import pandas as pd
import pytest
import torch
from sklearn.pipeline import make_pipeline
from torch.utils.data import DataLoader, TensorDataset
from torch_geometric import loader, nn
from torch_geometric.data import Data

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


class Careless(sg.BasePrivatizer):
    def __init__(self, protect_with=None):
        self.protect_with = protect_with

    def learn(self, table, y):
        table.iloc[:, 0] = 0.0
        protected, unprotected = self.split_columns(["age", "marker"])
        return sg.Guarantee(claim="", protected=protected, unprotected=unprotected)

    def protect(self, table):
        return self.protect_with(table)


def test_the_base_privatizer_keeps_rows_by_position_and_the_input(cohort):
    X = cohort[0][::-1]
    before = X.copy()
    rounded = Careless(lambda table: table[["marker", "age"]].round(-1).reset_index(drop=True))
    found = make_pipeline(rounded).set_output(transform="pandas").fit_transform(X)
    pd.testing.assert_frame_equal(found, X.round({"age": -1, "marker": -1}))
    pd.testing.assert_frame_equal(X, before)


@pytest.mark.parametrize(
    ("protect", "said"),
    [
        (lambda table: table[["age"]], "the guarantee covers 'age', 'marker'"),
        (lambda table: table[["age", "marker"]][1:], "each of the 300 rows"),
        (lambda table: {"age": 0, "marker": 0}, "each of the 300 rows"),
    ],
)
def test_the_base_privatizer_lets_no_claimed_column_through(protect, said, cohort):
    with pytest.raises(ValueError, match=said):
        Careless(protect).fit_transform(cohort[0])


LINE = functools.partial(torch.nn.Linear, 2, 1)
INPUTS = torch.tensor(np.random.default_rng(0).normal(size=(50, 2)), dtype=torch.float32)
TARGETS = INPUTS @ torch.tensor([[2.0], [-1.0]])


def test_training_equals_a_plain_adam_loop():
    batches = [(INPUTS[:10], TARGETS[:10]), (INPUTS[10:], TARGETS[10:])]
    train = functools.partial(sg.train_module, LINE, torch.nn.MSELoss(), batches, random_state=0)
    plain = LINE()
    plain.load_state_dict({name: torch.tensor(w) for name, w in train(max_epochs=0)[0].items()})
    optimizer, losses = torch.optim.Adam(plain.parameters(), 0.1, weight_decay=0.01), []
    for x, y in batches * 5:
        optimizer.zero_grad()
        losses.append(torch.nn.functional.mse_loss(plain(x), y))
        losses[-1].backward()
        optimizer.step()
    weights, history = train(max_epochs=5, learning_rate=0.1, weight_decay=0.01)
    restored = sg.restore_module(LINE, weights, "cpu")
    np.testing.assert_allclose(restored(INPUTS.double()), plain(INPUTS).detach(), atol=1e-5)
    assert history[-1]["train_loss"] == pytest.approx(
        0.2 * losses[-2].item() + 0.8 * losses[-1].item()
    )


def test_the_seed_covers_a_loaders_shuffling_and_spares_the_callers_stream():
    batches = DataLoader(TensorDataset(INPUTS, TARGETS), batch_size=8, shuffle=True)
    before = torch.get_rng_state()
    found = [
        sg.train_module(LINE, torch.nn.MSELoss(), batches, max_epochs=2, random_state=seed)[1]
        for seed in (0, 0, 1)
    ]
    assert found[0] == found[1] != found[2]
    assert torch.equal(before, torch.get_rng_state())


def test_validation_stops_early_at_the_best_epoch():
    weights, history = sg.train_module(
        LINE, torch.nn.MSELoss(), [(INPUTS, TARGETS)], [(INPUTS, -TARGETS)], random_state=0
    )
    loss = (sg.restore_module(LINE, weights, "cpu")(INPUTS.double()) + TARGETS).square().mean()
    assert len(history) == 6
    assert loss.item() == pytest.approx(history[0]["valid_loss"])


class Pooled(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.conv = nn.GraphConv(2, 1)

    def forward(self, batch):
        return nn.global_add_pool(self.conv(batch.x, batch.edge_index), batch.batch) - batch.y


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_pyg_batches_and_a_loss_of_several_terms(device):
    if device == "cuda" and not torch.cuda.is_available():
        pytest.skip("no CUDA device")
    graphs = [
        Data(x, torch.tensor([[0], [1]]), y=y.sum(0, keepdim=True))
        for x, y in zip(INPUTS.split(2), TARGETS.split(2), strict=True)
    ]
    _, history = sg.train_module(
        Pooled,
        lambda error: {"square": error.square().mean(), "absolute": error.abs().mean()},
        loader.DataLoader(graphs, batch_size=10),
        max_epochs=40,
        learning_rate=0.1,
        random_state=0,
        device=device,
    )
    last = history[-1]
    assert last["train_loss"] == pytest.approx(last["square"] + last["absolute"], rel=1e-4)
    assert last["train_loss"] < 0.1 * history[0]["train_loss"]


def interrupt(*arguments):
    raise KeyboardInterrupt


@pytest.mark.parametrize(
    ("change", "error", "said"),
    [
        ({"module": LINE()}, TypeError, "from one fold into the next"),
        ({"criterion": torch.nn.MSELoss}, TypeError, r"Pass MSELoss\(\)"),
        ({"batches": iter([(INPUTS, TARGETS)])}, TypeError, "a list or a DataLoader"),
        ({"batches": []}, TypeError, "at least one batch"),
        ({"batches": [(INPUTS * np.nan, TARGETS)]}, ValueError, "diverged"),
        ({"criterion": interrupt}, KeyboardInterrupt, None),
    ],
)
def test_bad_training(change, error, said):
    sound = {"module": LINE, "criterion": torch.nn.MSELoss(), "batches": [(INPUTS, TARGETS)]}
    with pytest.raises(error, match=said):
        sg.train_module(**sound | change, max_epochs=1)
