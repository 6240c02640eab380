"""The one adapter through which every torch module trains."""

import functools
import signal

import numpy as np
import pytest
import torch
from skorch import callbacks
from torch.utils.data import DataLoader, TensorDataset
from torch_geometric import loader, nn
from torch_geometric.data import Data

import skgraph as sg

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


class Hetero(torch.nn.Module):
    def __init__(self, relations):
        super().__init__()
        self.conv = nn.HeteroConv({relation: nn.GraphConv((-1, -1), 1) for relation in relations})

    def forward(self, data):
        found = self.conv(data.x_dict, data.edge_index_dict, data.edge_weight_dict)
        return found["patient"][data["patient"].own, 0]


def test_a_restored_module_takes_a_graph_as_to_pyg_gives_it(cohort):
    data = sg.KnowledgeGraphBuilder(["sex"]).fit_transform(cohort[0]).to_pyg()
    module, y = functools.partial(Hetero, data.edge_types), data["patient"].x[300:, 0]
    loss = torch.nn.MSELoss()
    weights, _ = sg.train_module(module, loss, [(data, y)], max_epochs=1)
    _, (after,) = sg.train_module(module, loss, [(data, y)], max_epochs=1, weights=weights)
    found = sg.restore_module(module, weights, "cpu")(data)
    assert loss(found, y.double()).item() == pytest.approx(after["train_loss"], rel=1e-5)
    assert data["patient"].x.dtype == torch.float32


class CtrlC(callbacks.Callback):
    def on_epoch_end(self, net, **kwargs):
        signal.raise_signal(signal.SIGINT)


@pytest.mark.parametrize("validation", [None, [(INPUTS, TARGETS)]])
def test_ctrl_c_is_not_taken_for_an_early_stop(validation):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            sg.train_module(
                LINE, torch.nn.MSELoss(), [(INPUTS, TARGETS)], validation, callbacks=[CtrlC]
            )
        assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
    finally:
        signal.signal(signal.SIGINT, before)


@pytest.mark.parametrize(
    ("change", "error", "said"),
    [
        ({"module": LINE()}, TypeError, "from one fold into the next"),
        ({"criterion": torch.nn.MSELoss}, TypeError, r"Pass MSELoss\(\)"),
        ({"batches": iter([(INPUTS, TARGETS)])}, TypeError, "a list or a DataLoader"),
        ({"batches": []}, TypeError, "at least one batch"),
        ({"batches": [(INPUTS * np.nan, TARGETS)]}, ValueError, "diverged"),
        ({"lr": 0.1}, TypeError, "unexpected keyword argument 'lr'"),
    ],
)
def test_bad_training(change, error, said):
    sound = {"module": LINE, "criterion": torch.nn.MSELoss(), "batches": [(INPUTS, TARGETS)]}
    with pytest.raises(error, match=said):
        sg.train_module(**sound | change, max_epochs=1)
