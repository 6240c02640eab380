"""Models with PyG's layers, skorch's parts or a paper's settings, as release 0.5.0 stored them."""

import json
from pathlib import Path

import numpy as np
import pytest
import torch
from released_common import differences, plain
from released_formats import inputs
from sklearn.base import clone
from torch_geometric.data import Data

import skgraph as sg

STORED = Path(__file__).parents[1] / "stored"
FOLDER = STORED / "model-2-layers"


def ring():
    """Return 30 patients, each of whom hears the one before and the one after."""
    nodes = torch.arange(30)
    edges = torch.stack([nodes.repeat(2), torch.cat([nodes.roll(1), nodes.roll(-1)])])
    return sg.CohortGraph.from_pyg(Data(nodes[:, None].sin(), edges))


def output(name, model):
    given = inputs(STORED / "release-0.2.0")
    if name == "subgraph":
        return plain(model.predict_proba(ring()[20:]))
    if name == "hinsage":
        return plain(model.predict(given["table"][0][:5]))
    with sg.collect_notes():
        return plain(sg.embed(given["histories"][0][:3], model=model).vectors.to_numpy())


@pytest.mark.parametrize("name", ["hinsage", "subgraph", "gki", "paper-gki"])
def test_a_model_gives_what_it_gave(name):
    expected = json.loads((FOLDER / "outputs.json").read_text())[name]
    assert list(differences(expected, output(name, sg.load(FOLDER / f"{name}.skops")), 1e-5)) == []


def test_its_optimizer_and_callbacks_still_train():
    X, y = inputs(STORED / "release-0.2.0")["table"]
    history = sg.load(FOLDER / "hinsage.skops").fit(X, y)[-1].estimator_.history_
    np.testing.assert_allclose([epoch["event_lr"] for epoch in history], [0.01, 0.005])


def test_an_embedder_from_before_hazards_starts_them_at_the_mean_rates():
    histories, _ = inputs(STORED / "release-0.2.0")["histories"]
    old = sg.load(STORED / "release-0.2.0/gki-values.skops")
    graphs = old[0].transform(histories)
    embedder = old[1].set_params(max_epochs=1)
    new = clone(embedder).fit(graphs)
    first, expected = (own.history_[-1]["forecast"] for own in (embedder.partial_fit(graphs), new))
    assert first == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize("name", ["hinsage-lists", "gki-values"])
def test_a_model_from_before_partial_fit_can_train_on(name):
    X, y = inputs(STORED / "release-0.2.0")["histories" if "gki" in name else "lists"]
    builder, model = sg.load(STORED / f"release-0.2.0/{name}.skops")
    model = getattr(model, "estimator_", model).set_params(max_epochs=1)
    n_epochs = len(model.history_)
    model.partial_fit(builder.transform(X), None if y is None else y["event"].astype(int))
    assert len(model.history_) == n_epochs + 1
