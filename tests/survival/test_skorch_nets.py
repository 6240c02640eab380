"""HorizonRisk around a net as a skorch user writes it."""

import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch import NeuralNetBinaryClassifier, NeuralNetClassifier, callbacks
from skorch.dataset import Dataset
from skorch.helper import predefined_split
from sksurv.nonparametric import kaplan_meier_estimator
from torch import nn

import skgraph as sg

H = 1096
TABLE, Y = sg.make_cohort(300, censoring=0.7, random_state=0)
TABLE = TABLE[["age", "marker", "sex"]]
X = sg.TableEncoder().fit_transform(TABLE)[:, :3]
CASE = Y["event"] & (Y["time"] <= H)
KNOWN = CASE | (Y["time"] > H)


def censoring_weights():
    times, uncensored = kaplan_meier_estimator(Y["event"], Y["time"], reverse=True)
    before = times.searchsorted(np.minimum(Y["time"], H))
    return KNOWN / np.r_[1, uncensored][before]


class Linear(nn.Module):
    """Starts from zero, so that no seed is needed."""

    def __init__(self, input_dim=3, n_out=2, softmax=True):
        super().__init__()
        self.layer, self.softmax = nn.Linear(input_dim, n_out), softmax
        for parameter in self.parameters():
            nn.init.zeros_(parameter)

    def forward(self, X):
        return self.layer(X).softmax(-1) if self.softmax else self.layer(X)


def net(kind=NeuralNetClassifier, **params):
    return kind(Linear, **{"max_epochs": 2, "lr": 0.5, "verbose": 0} | params)


def fitted(model, X=X):
    return sg.HorizonRisk(model, horizon=H).fit(X, Y)


EXACT = dict(optimizer=torch.optim.LBFGS, lr=1, batch_size=-1, train_split=None)


@pytest.mark.parametrize(
    "model",
    [
        net(**EXACT),
        net(**EXACT, criterion=nn.CrossEntropyLoss, module__softmax=False),
        net(NeuralNetBinaryClassifier, **EXACT, module__n_out=1, module__softmax=False),
    ],
    ids=["NLLLoss", "CrossEntropyLoss", "binary"],
)
def test_a_linear_net_is_weighted_logistic_regression(model):
    oracle = LogisticRegression(C=np.inf, tol=1e-8).fit(X, CASE, sample_weight=censoring_weights())
    # The net's own probabilities, which no shift has mended.
    found = fitted(model).estimator_.predict_proba(X)[:, 1]
    assert_allclose(found, oracle.predict_proba(X)[:, 1], atol=2e-3)


def test_the_mean_risk_is_kaplan_meier_s_and_an_unweighted_net_s_is_not():
    times, survival = kaplan_meier_estimator(Y["event"], Y["time"])
    rate = 1 - survival[times <= H][-1]
    assert fitted(net(**EXACT)).estimator_.predict_proba(X)[:, 1].mean() == pytest.approx(
        rate, abs=0.02
    )
    rows = X.astype(np.float32)
    for used in (KNOWN, slice(None)):
        plain = net(**EXACT).fit(rows[used], CASE[used].astype(int))
        assert abs(plain.predict_proba(rows)[:, 1].mean() - rate) > 0.06


class Recorder(callbacks.Callback):
    def on_epoch_begin(self, net, dataset_valid, **_):
        self.valid = dataset_valid.indices

    def on_batch_end(self, net, batch, **_):
        features, labels = batch
        assert features.shape == (len(labels), 3)


def test_callbacks_see_plain_batches_and_a_weighted_loss(tmp_path):
    given = [
        ("recorder", Recorder()),
        callbacks.InputShapeSetter(),
        callbacks.EpochScoring("roc_auc", name="cached"),
        callbacks.EpochScoring("roc_auc", name="afresh", use_caching=False),
        callbacks.EarlyStopping(),
        callbacks.LRScheduler("StepLR", step_size=1),
        callbacks.Checkpoint(dirname=tmp_path, f_pickle="net.pkl"),
    ]
    model = net(callbacks=given, module__input_dim=9, batch_size=8, iterator_train__shuffle=True)
    found = fitted(model.set_params(lr=0.1)).estimator_
    rows = np.flatnonzero(KNOWN)[dict(found.callbacks_)["recorder"].valid]
    losses = -np.log(found.predict_proba(X[rows])[np.arange(len(rows)), CASE[rows].astype(int)])
    weight = censoring_weights()
    expected = (losses * weight[rows]).mean() / weight[KNOWN].mean()
    assert found.history[-1, "valid_loss"] == pytest.approx(expected, rel=1e-4)
    assert found.history[-1, "cached"] == found.history[-1, "afresh"]
    assert type(model) is NeuralNetClassifier
    assert not model.initialized_


def test_a_net_gives_the_same_risks_however_it_is_fed_or_searched():
    expected = fitted(net(module__softmax=True)).predict(X)
    # The other candidate learns nothing.
    grid = {"lr": [0.0, 0.5], "module__softmax": [True]}
    inside = GridSearchCV(net(lr=9), grid, cv=2, scoring="neg_log_loss", error_score="raise")
    assert_allclose(fitted(inside).predict(X), expected)
    outside = GridSearchCV(
        sg.HorizonRisk(net(lr=9), horizon=H),
        {f"estimator__{name}": values for name, values in grid.items()},
        cv=sg.SurvivalKFold(2),
        error_score="raise",
    )
    assert_allclose(outside.fit(X, Y).predict(X), expected)
    assert_allclose(fitted(net(), sparse.csr_array(X)).predict(sparse.csr_array(X)), expected)
    wide = net(module__input_dim=4)
    expected = fitted(make_pipeline(sg.TableEncoder(), wide), TABLE).predict(TABLE)
    for kind in ("pandas", "polars"):
        encoder = sg.TableEncoder().set_output(transform=kind)
        model = make_pipeline(encoder, sg.HorizonRisk(wide, horizon=H)).fit(TABLE, Y)
        assert_allclose(model.predict(TABLE), expected)
        with pytest.raises(ValueError, match="same order"):
            model[-1].predict(encoder.transform(TABLE)[list(encoder.get_feature_names_out()[::-1])])


def test_a_net_in_a_curve_a_stack_or_a_calibration():
    curve = sg.RiskCurve(net(**EXACT), times=[365, H]).fit(X, Y)
    assert_allclose(curve.predict(X), fitted(net(**EXACT)).predict(X))
    oracle = LogisticRegression(C=np.inf, tol=1e-8)
    for wrap in (
        lambda model: StackingClassifier([("only", model)], cv=2),
        lambda model: CalibratedClassifierCV(make_pipeline(model), cv=2, method="temperature"),
    ):
        found, expected = (fitted(wrap(model)).predict(X) for model in (net(**EXACT), oracle))
        assert_allclose(found, expected, atol=5e-3)


class Subclass(NeuralNetClassifier):
    def get_loss(self, *args, **kwargs):
        return super().get_loss(*args, **kwargs) + 1


def test_a_subclass_keeps_its_loss_and_is_pickled_but_not_saved(tmp_path):
    model, plain = fitted(net(Subclass, train_split=None)), fitted(net(train_split=None))
    losses = [own.estimator_.history[-1, "train_loss"] for own in (model, plain)]
    assert losses[0] == pytest.approx(losses[1] + 1)
    content = pickle.dumps(model)
    assert_array_equal(pickle.loads(content).predict(X), model.predict(X))
    assert X[KNOWN][0].tobytes() not in content
    for own in (plain, net().fit(X.astype(np.float32), CASE.astype(int))):
        with pytest.raises(TypeError, match="NeuralNetClassifier keeps its module as a pickle"):
            sg.save(own, tmp_path / "model.skops")
    assert not list(tmp_path.iterdir())


def test_a_validation_set_of_the_user_s_own_is_used_as_it_is():
    own = Dataset(X[:20], CASE[:20].astype(int))
    found = fitted(net(train_split=predefined_split(own))).estimator_
    losses = -np.log(found.predict_proba(own.X)[np.arange(20), own.y])
    assert found.history[-1, "valid_loss"] == pytest.approx(losses.mean(), rel=1e-4)


class AlwaysMean(nn.Module):
    def forward(self, y_pred, y_true):
        return nn.functional.cross_entropy(y_pred, y_true)


@pytest.mark.parametrize(
    ("params", "error", "message"),
    [
        ({"criterion": AlwaysMean}, TypeError, "no loss for each row"),
        ({"train_split": lambda rows, y: (list(rows), None)}, TypeError, "which rows it chose"),
        ({"module__softmax": False}, ValueError, "NLLLoss needs a softmax"),
    ],
)
def test_a_net_that_would_lose_the_weights_or_give_no_risk_is_refused(params, error, message):
    with pytest.raises(error, match=message):
        fitted(net(**params))
