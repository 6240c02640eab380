"""skorch's optimizers and callbacks on GKI."""

import functools

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from skorch import callbacks

import skgraph as sg


def small(**params):
    quick = {"hidden_size": 4, "n_landmarks": 3, "max_epochs": 3, "batch_size": 6, "whiten": False}
    return sg.GKIEmbedder(**quick | {"device": "cpu", "random_state": 0} | params)


@functools.cache
def graphs():
    return sg.EHRGraphBuilder().fit_transform(sg.make_histories(12, n_events=5, random_state=0)[0])


class Witness(callbacks.Callback):
    """Note what each training step sees."""

    def on_train_begin(self, net, **kwargs):
        self.rates_, self.norms_, self.shapes_ = [], [], []

    def on_grad_computed(self, net, named_parameters, **kwargs):
        gradients = [weight.grad for _, weight in named_parameters if weight.grad is not None]
        self.norms_.append(float(torch.cat([gradient.ravel() for gradient in gradients]).norm()))
        self.rates_.append(net.optimizer_.param_groups[0]["lr"])

    def on_batch_end(self, net, y_pred, **kwargs):
        self.shapes_.append(tuple(y_pred.shape))
        self.optimizer_ = net.optimizer_


def test_a_callback_that_only_watches_sees_each_batch_and_changes_nothing():
    witness = Witness()
    found = small(callbacks=[witness]).fit_transform(graphs())
    assert witness.shapes_ == [(6, 18)] * 6
    assert_array_equal(found, small().fit_transform(graphs()))


@pytest.mark.parametrize("forecast_weight", [0, 1])
def test_nested_parameters_reach_the_optimizer_and_a_schedule(forecast_weight):
    """With forecasts the rate has a schedule of its own, which the user's replaces."""
    schedule = callbacks.LRScheduler("StepLR", step_size=1, gamma=0.9)
    given = [("rate", schedule), Witness()]
    embedder = small(optimizer=torch.optim.SGD, callbacks=given, forecast_weight=forecast_weight)
    embedder = clone(embedder.set_params(optimizer__momentum=0.3, callbacks__rate__gamma=0.5))
    witness = embedder.fit(graphs()).callbacks[1]
    assert_allclose(witness.rates_, np.repeat([0.005, 0.0025, 0.00125], 2))
    assert type(witness.optimizer_) is torch.optim.SGD
    assert witness.optimizer_.defaults["momentum"] == 0.3


def test_gradients_are_clipped():
    before, after = Witness(), Witness()
    clip = callbacks.GradientNormClipping(0.01)
    small(callbacks=[("before", before), clip, ("after", after)]).fit(graphs())
    assert min(before.norms_) > 0.1
    assert_allclose(after.norms_, 0.01, rtol=1e-3)


def test_training_stops_early_and_a_checkpoint_holds_the_last_weights(tmp_path):
    stop = callbacks.EarlyStopping(monitor="train_loss", patience=2, threshold=0.99)
    checkpoint = callbacks.Checkpoint(monitor=None, dirname=tmp_path, f_pickle="net.pkl")
    embedder = small(callbacks=[checkpoint, stop], max_epochs=50).fit(graphs())
    assert len(embedder.history_) == 3
    saved = torch.load(tmp_path / "params.pt")
    assert_array_equal(saved["encoder.layers.1.landmarks"], embedder.weights_["layers.1.landmarks"])
    with pytest.raises(ValueError, match="monitor='train_loss'"):
        small(callbacks=[callbacks.EarlyStopping()]).fit(graphs())


def test_a_scorer_gets_the_vectors_of_the_training_graphs_or_of_its_own():
    def count(net, X, y):
        return len(net.predict(X))

    def probe(net, X, y):
        return float(net.predict(graphs()[:3].to_pyg())[2, 7])

    scorers = [
        callbacks.EpochScoring(count, on_train=True),
        callbacks.EpochScoring(probe, on_train=True, use_caching=False),
    ]
    embedder = small(callbacks=scorers, normalize=False).fit(graphs())
    assert [epoch["count"] for epoch in embedder.history_] == [12] * 3
    assert embedder.history_[-1]["probe"] == pytest.approx(embedder.transform(graphs())[2, 7], 1e-4)
    assert embedder.history_[0]["probe"] != embedder.history_[-1]["probe"]


def test_partial_fit_goes_on_as_a_warm_start_does():
    stepwise, warm = small(max_epochs=1), small(max_epochs=1, warm_start=True)
    for part in (graphs()[:6], graphs()[6:]):
        assert_array_equal(stepwise.partial_fit(part).transform(part), warm.fit_transform(part))
    assert [epoch["epoch"] for epoch in stepwise.history_] == [1, 2]
    assert len(stepwise.fit(graphs()).history_) == 1
