"""skgraph's own callbacks, and the checks on a user's."""

import copy
import fnmatch
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from skorch import NeuralNet
from skorch.callbacks import Callback, EpochScoring, LRScheduler, ParamMapper
from tqdm.auto import tqdm

from ...utils import listing
from ._params import params_for


class Progress(Callback):
    """One bar over all the epochs."""

    def __init__(self, n_steps: int) -> None:
        self.n_steps = n_steps

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar_ = tqdm(desc="Training", total=self.n_steps, unit="batch")

    def on_batch_end(self, net: NeuralNet, training: bool, **kwargs: Any) -> None:
        self.bar_.update(training)

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        loss = {"loss": net.history[-1, "train_loss"]} if net.shows_loss else {}
        self.bar_.set_postfix(epoch=len(net.history), **loss)

    def on_train_end(self, net: NeuralNet, **kwargs: Any) -> None:
        self.bar_.close()

    def __getstate__(self) -> dict[str, Any]:
        # A checkpoint may pickle the net, and a bar holds the terminal.
        return {"n_steps": self.n_steps}


class Annealing(Callback):
    """Raise the rate over the first tenth of `n_steps`, and then let it fall to nothing."""

    def __init__(self, n_steps: int) -> None:
        self.n_steps = n_steps

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        share = (np.arange(self.n_steps) + 0.5) / self.n_steps
        self.factors_ = iter(np.minimum(10 * share, (1 + np.cos(np.pi * share)) / 2).tolist())
        self.rates_ = [group["lr"] for group in net.optimizer_.param_groups]

    def on_batch_begin(self, net: NeuralNet, training: bool, **kwargs: Any) -> None:
        if training:
            factor = next(self.factors_)
            for group, rate in zip(net.optimizer_.param_groups, self.rates_, strict=True):
                group["lr"] = rate * factor


class Penalty(Callback):
    """Add an L2 penalty's gradient, so that the penalty is the same with any optimizer.

    `factors` go by patterns of the weights' names, of which the first match counts.
    """

    def __init__(self, factors: Mapping[str, float]) -> None:
        self.factors = factors

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.penalised_ = []
        for name, weight in net.module_.named_parameters():
            factor = next(
                f for pattern, f in self.factors.items() if fnmatch.fnmatch(name, pattern)
            )
            if factor:
                self.penalised_.append((weight, weight.detach(), factor))

    def on_grad_computed(self, net: NeuralNet, **kwargs: Any) -> None:
        for weight, values, factor in self.penalised_:
            if weight.grad is not None:
                weight.grad.add_(values, alpha=factor)


def named(item: Any) -> tuple[str, Any]:
    """Return an item of ``callbacks`` as its name and its callback, as skorch reads it."""
    if isinstance(item, tuple | list):
        return item[0], item[1]
    return (item if isinstance(item, type) else type(item)).__name__, item


def checked(callbacks: Any, nested: Mapping[str, Any]) -> list[Any]:
    """Return the user's callbacks, with a copy of each whose parameters a fit would change."""
    if callbacks is None:
        return []
    if not isinstance(callbacks, list | tuple) or not all(map(_is_callback, callbacks)):
        raise TypeError(
            "callbacks must be a list of skorch callbacks, each alone or as (name, callback), got "
            f"{callbacks!r}."
        )
    items = []
    for item in callbacks:
        name, callback = named(item)
        is_set = any(key.startswith(f"callbacks__{name}_") for key in nested)
        # A Freezer and its kin replace their own parameters with methods, which cannot be saved.
        if is_set or isinstance(callback, ParamMapper):
            is_named = item is not callback
            callback = copy.copy(callback)
            item = (name, callback) if is_named else callback
        if is_set and isinstance(callback, LRScheduler):
            # skorch would set only those of the policy's arguments that it was made with.
            vars(callback).update(params_for(f"callbacks__{name}", nested))
        items.append(item)
    return items


def _is_callback(item: Any) -> bool:
    if isinstance(item, tuple | list) and len(item) == 2 and isinstance(item[0], str):
        item = item[1]
    return hasattr(item, "on_epoch_end")


def require_named(nested: Iterable[str], names: Iterable[str]) -> None:
    """Refuse a parameter of a callback that is not there, which skorch would ignore."""
    known = set(names)
    for key in nested:
        prefix, name, *_ = [*key.split("__"), ""]
        if prefix == "callbacks" and name not in known:
            there = f"They are {listing(sorted(known))}." if known else "None was given."
            raise ValueError(f"{key} is for a callback named {name!r}, but none is. {there}")


def require_training_alone(callbacks: Iterable[tuple[str, Any]]) -> None:
    """Refuse a callback that watches held-out rows, when there are none."""
    for name, callback in callbacks:
        if str(getattr(callback, "monitor", "")).startswith("valid_"):
            remedy = f"monitor={callback.monitor.replace('valid_', 'train_')!r}"
        elif isinstance(callback, EpochScoring) and not callback.on_train:
            remedy = "on_train=True"
        else:
            continue
        raise ValueError(
            f"The callback {name} watches held-out rows, but this fit holds none out. Give it "
            f"{remedy}."
        )
