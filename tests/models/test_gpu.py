"""Every torch model on a card. The cases for the processor keep these tests themselves working."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from coded import CODES, ONTOLOGY, coded_cohort
from sklearn.pipeline import make_pipeline
from skorch.callbacks import EpochScoring
from torch_geometric.nn import GATv2Conv

import skgraph as sg

GPU = [pytest.mark.gpu, pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def models(device):
    """Yield each model's name, and its pipeline and data."""
    X, y = coded_cohort(300)
    plain, quick = X[["age", "sex"]], {"device": device, "random_state": 0, "max_epochs": 2}
    domains = {"age": (18, 100), "sex": ["F", "M"], "dx": CODES}
    for name, table, builders, model in [
        ("GraphSAGE", plain, [sg.CosineGraphBuilder()], sg.GraphSAGEClassifier(**quick)),
        ("HinSAGE", plain, [sg.KnowledgeGraphBuilder()], sg.HinSAGEClassifier(**quick)),
        ("survival", plain, [sg.KnowledgeGraphBuilder()], sg.HinSAGESurvival(**quick)),
        (
            "codes",
            X,
            [sg.KnowledgeGraphBuilder(parents={"dx": ONTOLOGY})],
            sg.HinSAGEClassifier(**quick),
        ),
        (
            "a PyG layer",
            plain,
            [sg.KnowledgeGraphBuilder()],
            sg.HinSAGEClassifier(conv=GATv2Conv, callbacks=[EpochScoring("accuracy")], **quick),
        ),
        ("private", X, [], sg.PrivateHinSAGEClassifier(domains=domains, **quick)),
    ]:
        yield name, make_pipeline(*builders, sg.RiskCurve(model, times=[2, 4])), table, y
    codes = sg.make_histories(40, n_events=8, random_state=0)[0]
    values = np.random.default_rng(0).normal(size=len(codes.events))
    measured = sg.Histories(codes.patients, codes.events.assign(value=values))
    for name, histories in {"GKI": codes, "GKI with values": measured}.items():
        # Whitening so few patients would magnify the last digits.
        embedder = sg.GKIEmbedder(hidden_size=8, n_landmarks=8, whiten=False, **quick)
        yield name, make_pipeline(sg.EHRGraphBuilder(), embedder), histories, None


SCRIPT = """
import pathlib, pickle, numpy, torch, skgraph as sg
assert not torch.cuda.is_available()
for path in pathlib.Path().glob("*.skops"):
    model, (X, expected) = sg.load(path), pickle.loads(path.with_suffix(".data").read_bytes())
    found = model.predict(X) if hasattr(model, "predict") else model.transform(X)
    numpy.testing.assert_allclose(found, expected, atol=1e-4, err_msg=path.stem)
    print(path.stem)
"""


@pytest.mark.parametrize(
    "device",
    [
        pytest.param("cpu", marks=[pytest.mark.slow, pytest.mark.full]),
        pytest.param("cuda", marks=GPU),
    ],
)
def test_a_saved_model_gives_the_same_without_a_card(device, tmp_path):
    for name, model, X, y in models(device):
        found = model.fit(X, y).transform(X) if y is None else model.fit(X, y).predict(X)
        sg.save(model, tmp_path / f"{name}.skops")
        (tmp_path / f"{name}.data").write_bytes(pickle.dumps((X, found)))
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    said = subprocess.check_output([sys.executable, "-c", SCRIPT], cwd=tmp_path, env=hidden)
    assert len(said.splitlines()) == 8


@pytest.mark.parametrize("device", [pytest.param("cuda", marks=GPU)])
def test_training_agrees_with_the_processor(device):
    # GKI draws its dropout on the device, so test_device.py compares its steps instead.
    for (name, cpu, X, y), (_, gpu, *_) in zip(models("cpu"), models(device), strict=True):
        if y is not None:
            risks = [model.fit(X, y).predict(X) for model in (cpu, gpu)]
            np.testing.assert_allclose(*risks, atol=0.01, err_msg=name)
