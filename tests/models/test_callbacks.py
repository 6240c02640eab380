"""skorch's optimizers and callbacks, and training that goes on."""

import functools
import json
import pickle

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.metrics import log_loss, roc_auc_score
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from skorch import NeuralNet, callbacks
from skorch.callbacks import Checkpoint, EarlyStopping, EpochScoring, LRScheduler
from torch.optim.lr_scheduler import StepLR

import skgraph as sg
from skgraph.models.sage import _steps
from skgraph.storage._packing import Packed, unpack

X, Y = sg.make_cohort(200, random_state=0)
EVENT = Y["event"]
BUILDER = sg.CosineGraphBuilder()
GRAPH = BUILDER.fit_transform(X)
INPUTS = torch.tensor(np.random.default_rng(0).normal(size=(40, 2)), dtype=torch.float32)
LABELS = (INPUTS.sum(1) > 0).long()
LINE = functools.partial(torch.nn.Linear, 2, 2)


def sage(**params):
    return sg.GraphSAGEClassifier(**{"max_epochs": 3, "random_state": 0} | params)


class Diary(callbacks.Callback):
    def initialize(self):
        self.calls_ = []
        return self

    def note(self, hook, net, **seen):
        batch = net.history[-1, "batches", -1] if hook == "on_batch_end" else {}
        shapes = [part.shape for part in seen.get("batch", ())]
        self.calls_.append((hook, seen.get("training"), shapes, sorted(batch)))


for _hook in [name for name in vars(callbacks.Callback) if name.startswith("on_")]:
    setattr(Diary, _hook, functools.partialmethod(Diary.note, _hook))


@pytest.mark.parametrize(
    "settings",
    [
        {"optimizer": torch.optim.SGD, "optimizer__momentum": 0.9, "callbacks__rate__gamma": 0.5},
        {"optimizer": torch.optim.LBFGS, "optimizer__max_iter": 3},
    ],
)
def test_train_module_does_what_a_plain_skorch_net_does(settings):
    def chosen():
        return [
            Diary(),
            ("rate", LRScheduler(StepLR, step_size=1, gamma=0.9, step_every="batch")),
            callbacks.GradientNormClipping(0.1),
        ]

    loss = torch.nn.CrossEntropyLoss()
    batches = list(zip(INPUTS[:30].split(15), LABELS[:30].split(15), strict=True))
    held = INPUTS[30:], LABELS[30:]
    start, _ = sg.train_module(LINE, loss, batches, max_epochs=0)
    module = LINE()
    module.load_state_dict({name: torch.tensor(value) for name, value in start.items()})
    ours, theirs = chosen(), chosen()
    net = NeuralNet(
        module,
        loss,
        lr=0.1,
        max_epochs=3,
        batch_size=15,
        train_split=lambda data, y: (data, torch.utils.data.TensorDataset(*held)),
        callbacks=theirs,
        verbose=0,
        **settings,
    ).fit(INPUTS[:30], LABELS[:30])
    weights, history = sg.train_module(
        LINE,
        loss,
        batches,
        [held],
        learning_rate=0.1,
        max_epochs=3,
        weights=start,
        callbacks=[*ours, EarlyStopping(patience=9)],
        **settings,
    )
    assert ours[0].calls_ == theirs[0].calls_
    assert_allclose(weights["weight"], module.weight.detach(), atol=1e-6)
    assert_allclose([row["valid_loss"] for row in history], net.history[:, "valid_loss"])


@pytest.mark.parametrize("use_caching", [True, False])
def test_scorers_take_train_modules_net_for_a_classifier(use_caching):
    score = EpochScoring("roc_auc", lower_is_better=False, use_caching=use_caching)
    held = torch.utils.data.TensorDataset(INPUTS[20:], LABELS[20:])
    weights, history = sg.train_module(
        LINE,
        torch.nn.CrossEntropyLoss(),
        [(INPUTS[:20], LABELS[:20])],
        torch.utils.data.DataLoader(held, batch_size=7, shuffle=True),
        max_epochs=1,
        callbacks=[score],
        random_state=0,
    )
    risk = sg.restore_module(LINE, weights, "cpu")(INPUTS[20:]).softmax(1)[:, 1]
    assert history[0]["roc_auc"] == pytest.approx(roc_auc_score(LABELS[20:], risk))


@pytest.mark.parametrize("most_together", [0, 2048])
@pytest.mark.parametrize("use_caching", [True, False])
def test_a_held_out_row_is_scored_by_the_member_that_never_saw_it(
    use_caching, most_together, monkeypatch
):
    monkeypatch.setattr(_steps, "_MOST_TOGETHER", most_together)
    score = EpochScoring("neg_log_loss", lower_is_better=False, use_caching=use_caching)
    for row in sage(callbacks=[score]).fit(GRAPH, EVENT).history_:
        assert -row["neg_log_loss"] == pytest.approx(row["valid_loss"], rel=1e-5)


def test_a_callback_can_predict_for_a_graph_of_its_own():
    other, outcome = sg.make_cohort(50, random_state=1)
    graph = BUILDER.transform(other)

    def outside(net, X, y):
        return log_loss(outcome["event"], net.predict_proba(graph))

    score = EpochScoring(outside, on_train=True, use_caching=False)
    model = sage(callbacks=[score], early_stopping=False, dropout=0.5).fit(GRAPH, EVENT)
    expected = log_loss(outcome["event"], model.predict_proba(graph))
    assert model.history_[-1]["outside"] == pytest.approx(expected, rel=1e-5)


def test_callbacks_that_only_watch_change_nothing_and_see_every_epoch(capsys):
    watchers = [EpochScoring("accuracy"), callbacks.BatchScoring("f1"), callbacks.ProgressBar()]
    plain = sage(max_epochs=100, dropout=0.2).fit(GRAPH, EVENT)
    watched = clone(plain).set_params(callbacks=watchers).fit(GRAPH, EVENT)
    assert_array_equal(watched.predict_proba(GRAPH), plain.predict_proba(GRAPH))
    assert len(plain.history_) < 100
    assert set(watched.history_[-1]) == {"epoch", "train_loss", "valid_loss", "accuracy", "f1"}
    assert "0/3" in capsys.readouterr().err


def test_checkpoints_hold_the_fitted_weights(tmp_path):
    saving = [
        Checkpoint(dirname=tmp_path, f_pickle="net.pkl"),
        callbacks.TrainEndCheckpoint(dirname=tmp_path),
    ]
    model = sage(max_epochs=100, patience=2, callbacks=saving).fit(GRAPH, EVENT)
    for state in (
        torch.load(tmp_path / "params.pt"),
        torch.load(tmp_path / "train_end_params.pt"),
        pickle.loads((tmp_path / "net.pkl").read_bytes()).module_.state_dict(),
    ):
        assert_array_equal(state["dense.weight"], model.weights_["dense.weight"])
    assert len(json.loads((tmp_path / "history.json").read_text())) == len(model.history_) - 2


def test_a_checkpoint_that_another_fold_wrote_is_not_taken_for_the_best(tmp_path):
    checkpoint = Checkpoint(dirname=tmp_path, load_best=True)

    class OtherFold(callbacks.Callback):
        def on_train_end(self, net, **kwargs):
            sage(callbacks=[clone(checkpoint)]).fit(GRAPH[100:], EVENT[100:])

    sage(callbacks=[checkpoint]).fit(GRAPH[:100], EVENT[:100])
    with pytest.raises(ValueError, match="another fit wrote"):
        sage(callbacks=[OtherFold, checkpoint]).fit(GRAPH[:100], EVENT[:100])


def test_a_fit_resumes_from_a_checkpoint_with_its_optimizer(tmp_path):
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path)
    train = functools.partial(
        sg.train_module, LINE, torch.nn.CrossEntropyLoss(), [(INPUTS, LABELS)], random_state=0
    )
    train(max_epochs=2, callbacks=[checkpoint])
    weights, history = train(max_epochs=2, callbacks=[callbacks.LoadInitState(checkpoint)])
    expected, whole = train(max_epochs=4)
    assert [row["train_loss"] for row in history] == [row["train_loss"] for row in whole]
    assert_array_equal(weights["weight"], expected["weight"])


def test_a_fold_cannot_start_from_another_folds_checkpoint(tmp_path):
    checkpoint = Checkpoint(monitor=None, dirname=tmp_path)
    model = sage(callbacks=[checkpoint, callbacks.LoadInitState(checkpoint)])
    clone(model).fit(GRAPH[:100], EVENT[:100])
    assert len(clone(model).fit(GRAPH[:100], EVENT[:100]).history_) == 6
    with pytest.raises(ValueError, match="another fold"):
        clone(model).fit(GRAPH[100:], EVENT[100:])


def test_the_users_early_stopping_replaces_ours():
    ours = sage(max_epochs=100, patience=2).fit(GRAPH, EVENT)
    theirs = clone(ours).set_params(callbacks=[("stop", EarlyStopping(patience=9))])
    losses = [row["valid_loss"] for row in theirs.fit(GRAPH, EVENT).history_]
    assert len(losses) == np.argmin(losses) + 10
    assert theirs.set_params(callbacks__stop=None).fit(GRAPH, EVENT).history_ == ours.history_


def test_a_callback_can_stop_in_the_middle_of_an_epoch():
    class Stop(callbacks.Callback):
        def on_batch_end(self, net, **kwargs):
            if len(net.history) == 2:
                raise KeyboardInterrupt

    model = sage(callbacks=[Stop]).fit(GRAPH, EVENT)
    assert [len(row) for row in model.history_] == [3, 1]


def test_alpha_is_the_same_penalty_with_any_optimizer():
    """At the optimum the optimizer no longer matters, but the penalty does."""
    model = sage(n_members=1, hidden_size=1, early_stopping=False, batch_size=200, max_epochs=60)
    model.set_params(learning_rate=0.3, optimizer=torch.optim.Rprop)
    direct = [
        clone(model).set_params(**params).fit(GRAPH, EVENT).weights_["direct.weight"]
        for params in ({}, {"optimizer": torch.optim.SGD}, {"alpha": 3})
    ]
    assert_allclose(direct[0], direct[1], atol=0.01)
    assert abs(direct[2] - direct[0]).max() > 0.1


def test_a_search_reaches_nested_parameters_and_leaves_the_users_callback_alone():
    schedule = LRScheduler("StepLR", step_size=1)
    inner = sage(optimizer=torch.optim.SGD, learning_rate=0.1, callbacks=[("rate", schedule)])
    model = make_pipeline(BUILDER, sg.HorizonRisk(inner, horizon=1096))
    grid = {
        "horizonrisk__estimator__optimizer__momentum": [0, 0.9],
        "horizonrisk__estimator__callbacks__rate__gamma": [0.5, 0.1],
    }
    scoring = sg.horizon_brier_scorer(1096)
    search = GridSearchCV(model, grid, scoring=scoring, cv=sg.SurvivalKFold(2)).fit(X, Y)
    assert len(set(search.cv_results_["mean_test_score"])) == 4
    history = inner.set_params(callbacks__rate__gamma=0.5).fit(GRAPH, EVENT).history_
    assert_allclose([row["event_lr"] for row in history], [0.1, 0.05, 0.025])
    assert schedule.kwargs == {"step_size": 1}
    assert "callbacks__rate__gamma=0.5" in repr(inner)


@pytest.mark.parametrize(
    ("params", "said"),
    [
        ({"optimiser__momentum": 0.9}, "unexpected keyword argument 'optimiser__momentum'"),
        ({"optimizer__momentum": 0.9}, "unexpected keyword argument 'momentum'"),
        ({"optimizer": "sgd"}, "optimizer must be a class"),
        ({"callbacks": EarlyStopping()}, "must be a list of skorch callbacks"),
        ({"callbacks": [StepLR]}, "must be a list of skorch callbacks"),
        ({"callbacks__rate__gamma": 0.5}, "callback named 'rate'"),
        ({"callbacks": [LRScheduler], "callbacks__rate__gamma": 0.5}, "LRScheduler"),
        ({"callbacks": [EarlyStopping], "early_stopping": False}, "monitor='train_loss'"),
        ({"callbacks": [EpochScoring("f1")], "early_stopping": False}, "on_train=True"),
    ],
)
def test_misuse_is_explained(params, said):
    with pytest.raises((TypeError, ValueError), match=said):
        sage(**params).fit(GRAPH, EVENT)


@pytest.mark.parametrize("name", ["callbacks", "optimizer", "callbacks__print_log", "warm_start"])
def test_a_private_model_lets_nobody_see_or_alter_its_training(name):
    with pytest.raises(TypeError, match=name):
        sg.PrivateHinSAGEClassifier(**{name: None})
    with pytest.raises(ValueError, match="Invalid parameter"):
        sg.PrivateHinSAGEClassifier().set_params(**{name: None})


@pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")
def test_a_saved_model_keeps_its_optimizer_and_callbacks_without_their_state(tmp_path):
    chosen = [LRScheduler(StepLR, step_size=1), EarlyStopping(load_best=True), EpochScoring("f1")]
    model = sage(optimizer=torch.optim.AdamW, optimizer__betas=(0.8, 0.9), callbacks=chosen)
    sg.save(model.fit(GRAPH, EVENT), tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops")
    assert not hasattr(loaded.callbacks[0], "lr_scheduler_")
    assert clone(loaded).fit(GRAPH, EVENT).history_ == model.history_


@pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")
def test_a_callback_that_writes_files_must_be_trusted(tmp_path):
    model = sage(callbacks=[Checkpoint(dirname=str(tmp_path))]).fit(GRAPH, EVENT)
    sg.save(model, tmp_path / "model.skops")
    with pytest.raises(ValueError, match=r"does not vouch.*Checkpoint"):
        sg.load(tmp_path / "model.skops")
    loaded = sg.load(tmp_path / "model.skops", trusted=[Checkpoint])
    assert loaded.callbacks[0].dirname == str(tmp_path)


@pytest.mark.filterwarnings("ignore::skgraph.PrivacyWarning")
def test_frozen_weights_escape_the_penalty_too_and_the_model_saves(tmp_path):
    model = sage(callbacks=[callbacks.Freezer("first*")]).fit(GRAPH, EVENT)
    start = sage(max_epochs=0).fit(GRAPH, EVENT).weights_
    moved = {name for name in start if (start[name] != model.weights_[name]).any()}
    assert {name.partition(".")[0] for name in moved} == {"dense", "output", "direct"}
    sg.save(model, tmp_path / "model.skops")


@pytest.mark.parametrize(
    "forged",
    [
        Packed("torch class", ["subprocess", "Popen"]),
        Packed("torch class", ["skorch.callbacks", "LoadInitState"]),
        Packed("torch class", ["torch.optim.lr_scheduler", "partial"]),
        Packed("torch partial", [sg.KAnonymizer, [], {}]),
        Packed("callback", [sg.KAnonymizer, {}]),
    ],
)
def test_a_file_can_name_no_other_class_in_that_way(forged):
    with pytest.raises(ValueError, match="is no "):
        unpack(forged)


def test_a_warm_start_goes_on_with_the_same_rows_held_out():
    model = sage(random_state=None, warm_start=True, max_epochs=1).fit(GRAPH, EVENT)
    first = model.history_[0]["valid_loss"]
    model.set_params(learning_rate=1e-12).fit(GRAPH, EVENT)
    assert [row["epoch"] for row in model.history_] == [1, 2]
    assert model.history_[1]["valid_loss"] == pytest.approx(first, rel=1e-6)
    assert len(model.set_params(warm_start=False).fit(GRAPH, EVENT).history_) == 1


def test_a_warm_start_refuses_features_that_have_changed_their_meaning():
    model = make_pipeline(sg.CosineGraphBuilder(), sage(warm_start=True)).fit(X, EVENT)
    assert len(model.fit(X, EVENT)[-1].history_) == 6
    with pytest.raises(ValueError, match="may mean other things"):
        model.fit(X[X.columns[::-1]], EVENT)


def test_a_fit_that_fails_leaves_no_weights_of_the_last_one():
    model = sage().fit(GRAPH, EVENT)
    with pytest.raises(TypeError, match="optimizer must be"):
        model.set_params(optimizer="sgd").fit(GRAPH, np.where(EVENT, "a", "b"))
    with pytest.raises(NotFittedError):
        model.predict(GRAPH)


def test_partial_fit_learns_from_parts_that_lack_a_class():
    stage = X["stage"].to_numpy(str)
    early, late = np.flatnonzero(stage != "IV")[:60], np.arange(100, 200)
    model = sage(alpha=0.1, max_epochs=15, early_stopping=False)
    with pytest.raises(ValueError, match="not among the classes"):
        clone(model).partial_fit(GRAPH[early], stage[early]).partial_fit(GRAPH[late], stage[late])
    model.partial_fit(GRAPH[early], stage[early], classes=np.unique(stage))
    assert model.partial_fit(GRAPH[late], stage[late]).score(GRAPH, stage) > 0.95
    with pytest.raises(ValueError, match="classes must stay"):
        model.partial_fit(GRAPH, stage, classes=["I", "II"])
    with pytest.raises(ValueError, match="same fitted builder"):
        model.partial_fit(sg.CosineGraphBuilder().fit_transform(X[["age"]]), stage)
    with pytest.raises(ValueError, match="hidden_size cannot change"):
        model.set_params(hidden_size=3).partial_fit(GRAPH, stage)
