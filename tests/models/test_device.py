"""The GPU's code path. All but the marked tests run it on the processor, or on no data at all."""

import functools
import os
import pickle
import subprocess
import sys
import threading
import warnings

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.pipeline import make_pipeline
from torch_geometric.nn import GATv2Conv, GraphConv

import skgraph as sg
from skgraph.models.gki._batch import Collator
from skgraph.models.gki._epoch import Epoch
from skgraph.models.gki._loss import InfomaxLoss
from skgraph.models.gki._network import Infomax
from skgraph.models.gki._resident import ResidentEpoch
from skgraph.models.training import predicting_device

GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]
ENCODERS = ["gcn", "gat", "gin"]


@functools.cache
def graphs():
    return sg.EHRGraphBuilder().fit_transform(sg.make_histories(24, n_events=8, random_state=0)[0])


def parts(kind, device, encoder="gcn", loss_nodes=None, mixed=False):
    """Return a network and an epoch of two batches, from fixed seeds."""
    small = {"hidden_size": 8, "n_landmarks": 6, "max_epochs": 0, "whiten": False, "device": "cpu"}
    fitted = sg.GKIEmbedder(encoder=encoder, **small).fit(graphs())._fitted
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = Infomax(fitted.spec, 0, True, mixed).to(device)
    collate = Collator(fitted.coding, fitted.spec, torch.device(device))
    return network, kind(graphs(), collate, 12, loss_nodes, np.random.RandomState(0))


def step(network, batch):
    network.zero_grad()
    loss = sum(InfomaxLoss(0.2, True, 0.1)(network(batch), batch).values())
    loss.backward()
    return torch.cat(
        [loss.detach()[None], *(weight.grad.ravel() for weight in network.parameters())]
    )


def steps(*args, **kwargs):
    network, epoch = parts(*args, **kwargs)
    return torch.stack([step(network, batch) for batch, _ in epoch])


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])
@pytest.mark.parametrize("encoder", [*ENCODERS, GraphConv, GATv2Conv])
def test_resident_batches_give_the_same_losses_and_gradients(device, encoder):
    found = steps(ResidentEpoch, device, encoder).cpu()
    assert_allclose(found, steps(Epoch, "cpu", encoder), rtol=1e-2, atol=2e-3)


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=GPU)])
@pytest.mark.parametrize("forecast_weight", [0, 1])
def test_a_pyg_layer_trains_on_a_gpu_and_embeds_alike_without_one(device, forecast_weight):
    params = {"encoder__heads": 2, "forecast_weight": forecast_weight, "whiten": False}
    embedder = sg.GKIEmbedder(encoder=GATv2Conv, max_epochs=20, device=device, **params)
    vectors = embedder.fit_transform(graphs())
    assert embedder.history_[-1]["train_loss"] < embedder.history_[0]["train_loss"]
    assert_allclose(embedder.set_params(device="cpu").transform(graphs()), vectors, atol=1e-5)


def test_sampled_nodes_stand_for_their_own_graphs():
    _, epoch = parts(ResidentEpoch, "cpu", loss_nodes=3)
    batch, _ = next(iter(epoch))
    level = batch.levels[-1]
    assert torch.equal(level.counts.rows()[level.scored], level.scored_counts.rows())
    assert len(level.scored.unique()) == 3 * len(batch)
    assert_allclose(
        (level.scored_counts @ torch.ones(len(level.scored), 1))[:, 0], batch.n_nodes, 1e-6
    )


@pytest.mark.slow
@pytest.mark.parametrize("encoder", ENCODERS)
@pytest.mark.parametrize("loss_nodes", [None, 3])
def test_an_epoch_never_reads_a_value_back(encoder, loss_nodes):
    # Tensors on the meta device have shapes and no values, so reading one raises.
    assert steps(ResidentEpoch, "meta", encoder, loss_nodes).is_meta


@pytest.mark.slow
def test_nor_does_the_way_into_a_pyg_layer():
    assert steps(ResidentEpoch, "meta", GraphConv, 3).is_meta


def test_training_reads_its_losses_once_in_an_epoch(cohort, monkeypatch):
    graph, reads = sg.KnowledgeGraphBuilder().fit_transform(cohort[0]), []
    for name in ("item", "tolist", "__float__", "__bool__"):
        real = getattr(torch.Tensor, name)
        monkeypatch.setattr(
            torch.Tensor, name, lambda x, real=real: reads.append(x.is_floating_point()) or real(x)
        )
    sg.HinSAGEClassifier(batch_size=10, max_epochs=2).fit(graph, cohort[1]["event"])
    assert sum(reads) == 2 * 2


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=GPU)])
def test_mixed_precision_keeps_the_gradients_direction(device):
    full, mixed = (steps(ResidentEpoch, device, mixed=flag) for flag in (False, True))
    assert not torch.equal(full, mixed)
    assert torch.cosine_similarity(full[:, 1:], mixed[:, 1:]).min() > 0.98


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
@pytest.mark.parametrize("name", ["hinsage", "private-hinsage", "gki"])
def test_asking_for_an_absent_gpu_is_a_clear_error(name, cohort):
    given = {"gki": graphs(), "hinsage": sg.KnowledgeGraphBuilder().fit_transform(cohort[0])}
    with pytest.raises(ValueError, match="torch finds no such GPU"):
        sg.create(name, device="cuda").fit(given.get(name, cohort[0]), cohort[1]["event"])


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without a GPU")
def test_an_embedder_whose_gpu_is_absent_still_embeds():
    embedder = sg.GKIEmbedder(hidden_size=8, n_landmarks=6, max_epochs=0).fit(graphs())
    expected = embedder.transform(graphs())
    assert_allclose(embedder.set_params(device="cuda").transform(graphs()), expected)


@pytest.mark.parametrize("name", ["graphsage", "hinsage", "private-hinsage", "gki", "infograph"])
def test_a_model_from_the_second_gpu_predicts_with_one_gpu_or_none(name, cohort, monkeypatch):
    X, y = cohort[0][:40], cohort[1]["event"][:40]
    if name in ("gki", "infograph"):
        X, y = graphs(), None
    elif name != "private-hinsage":
        X = sg.create("cosine" if name == "graphsage" else "knowledge").fit_transform(X)
    with warnings.catch_warnings(action="ignore", category=sg.PrivacyWarning):
        more = {"domains": "from_data"} if name == "private-hinsage" else {}
        model = sg.create(name, max_epochs=1, device="cpu", **more).fit(X, y)
    predict = model.transform if y is None else model.predict_proba
    expected = predict(X)
    for device, n_gpus in [("cuda:1", 1), (torch.device("cuda", 1), 1), ("cuda:1", 0)]:
        monkeypatch.setattr(torch.cuda, "is_available", lambda n_gpus=n_gpus: n_gpus > 0)
        monkeypatch.setattr(torch.cuda, "device_count", lambda n_gpus=n_gpus: n_gpus)
        model.set_params(device=device)
        assert_allclose(predict(X), expected)


def test_a_gpu_that_is_there_is_used(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    assert predicting_device("cuda:1") == torch.device("cuda:1")


def test_fits_in_threads_keep_their_seeds(cohort):
    graph, found = sg.KnowledgeGraphBuilder().fit_transform(cohort[0]), []

    def fit():
        model = sg.HinSAGEClassifier(max_epochs=5, dropout=0.5, random_state=0)
        found.append(model.fit(graph, cohort[1]["event"]).history_)

    threads = [threading.Thread(target=fit) for _ in range(3)]
    for act in ("start", "join"):
        for thread in threads:
            getattr(thread, act)()
    assert found[0] == found[1] == found[2]


@pytest.mark.parametrize("encoder", [pytest.param(name, marks=GPU) for name in ENCODERS])
@pytest.mark.filterwarnings("ignore:Synchronization debug mode")
def test_no_batch_waits_for_the_gpu(encoder):
    network, epoch = parts(ResidentEpoch, "cuda", encoder, loss_nodes=3)
    batches = iter(epoch)
    step(network, next(batches)[0])
    torch.cuda.set_sync_debug_mode("error")
    try:
        found = step(network, next(batches)[0])
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert found.isfinite().all()


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=GPU)])
def test_a_risk_model_from_a_gpu_predicts_without_one(device, cohort, tmp_path):
    risk = sg.HorizonRisk(sg.HinSAGEClassifier(max_epochs=3, device=device), horizon=1096)
    model = make_pipeline(sg.KnowledgeGraphBuilder(), risk).fit(*cohort)
    (tmp_path / "model").write_bytes(pickle.dumps((model, cohort[0], model.predict(cohort[0]))))
    script = (
        "import pickle, numpy; model, X, expected = pickle.load(open('model', 'rb')); "
        "numpy.testing.assert_allclose(model.predict(X), expected, atol=1e-6)"
    )
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=hidden, check=True)
