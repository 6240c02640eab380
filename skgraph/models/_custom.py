"""The public way into the skorch adapter, for modules that skgraph did not write."""

import copy
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

import torch
from sklearn.utils import check_random_state

from ..utils import Seed, check_count, check_number
from .training import (
    Counted,
    Module,
    Step,
    Weights,
    predicting_device,
    resolve_device,
    restore,
    train,
)


def train_module(
    module: Callable[[], torch.nn.Module],
    criterion: Callable[..., Any],
    batches: Any,
    validation: Any = None,
    *,
    max_epochs: int = 100,
    learning_rate: float = 0.01,
    weight_decay: float = 0.0,
    patience: int = 5,
    random_state: Seed = None,
    device: str = "auto",
    verbose: int = 0,
) -> tuple[Weights, list[dict[str, float]]]:
    """Train a torch module with Adam, through the skorch adapter that skgraph's models use.

    Call it in an estimator's ``fit``, keep the weights, and predict with :func:`restore_module`.
    The caller's random streams are left as they were, and Ctrl-C is raised, not swallowed.

    Parameters
    ----------
    module : callable
        Takes no argument and returns a new module: its class, or a ``functools.partial``.
    criterion : callable
        ``criterion(output, *targets)`` returns the loss, or a dict of terms to be added up. It is
        not trained, so any weights belong in the module.
    batches : list, DataLoader or the like
        Has a length, and is gone through once an epoch. Each item is a tuple of the module's one
        input and then the targets, or the input alone. Tensors and PyG graphs are moved to the
        device, also inside tuples, lists and dicts.
    validation : list, DataLoader or the like, optional
        With it, training stops early and keeps the epoch with the lowest loss on these batches.
    max_epochs : int, default=100
        0 gives the untrained control.
    learning_rate : float, default=0.01
    weight_decay : float, default=0.0
    patience : int, default=5
        Epochs without gain on `validation` after which training stops.
    random_state : int or RandomState, optional
        Seeds all that draws from torch: the weights, dropout and a ``DataLoader``'s shuffling.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N"; "auto" takes a GPU if there is one.
    verbose : int, default=0
        If not 0, show a progress bar.

    Returns
    -------
    weights : dict of ndarray
        The module's state, which loads on any device.
    history : list of dict
        For each epoch: ``epoch``, ``train_loss``, any ``valid_loss``, and the loss's terms.

    Examples
    --------
    >>> import functools, torch, skgraph as sg
    >>> x = torch.linspace(-1, 1, 20)[:, None]
    >>> line = functools.partial(torch.nn.Linear, 1, 1)
    >>> weights, history = sg.train_module(
    ...     line, torch.nn.MSELoss(), [(x, 3 * x)], learning_rate=0.2, random_state=0
    ... )
    >>> round(weights["weight"].item(), 1), len(history)
    (3.0, 100)
    """
    _check_factory(module)
    if isinstance(criterion, type):
        raise TypeError(f"criterion must compute the loss. Pass {criterion.__name__}(), called.")
    check_count("max_epochs", max_epochs, 0)
    check_count("patience", patience)
    check_number("learning_rate", learning_rate)
    check_number("weight_decay", weight_decay, zero=True)
    target = resolve_device(device)
    return train(
        module,
        _Loss,
        _Steps("batches", batches, target),
        None if validation is None else _Steps("validation", validation, target),
        patience=patience,
        seed=check_random_state(random_state).randint(2**31),
        device=target,
        progress=bool(verbose),
        verbose=0,
        lr=learning_rate,
        max_epochs=max_epochs,
        criterion__loss=criterion,
        optimizer__weight_decay=weight_decay,
    )


def restore_module(module: Callable[[], Module], weights: Weights, device: str = "auto") -> Module:
    """Rebuild a module that :func:`train_module` trained, ready to predict.

    It is in evaluation mode, needs no gradients, and works in double precision so that rounding
    does not show a patient's batch. Give it inputs of type ``torch.float64`` on its device.

    Parameters
    ----------
    module : callable
        As given to :func:`train_module`.
    weights : dict of ndarray
        As it returned them.
    device : str, default="auto"
        If that GPU is absent, the CPU is used, so that a model predicts on any machine.

    Returns
    -------
    torch.nn.Module

    Examples
    --------
    >>> import functools, numpy as np, torch, skgraph as sg
    >>> line = functools.partial(torch.nn.Linear, 1, 1, bias=False)
    >>> restored = sg.restore_module(line, {"weight": np.array([[3.0]])}, "cpu")
    >>> restored(torch.tensor([2.0]).double()).item()
    6.0
    """
    _check_factory(module)
    return restore(module, weights, predicting_device(device)).requires_grad_(False)


def _check_factory(module: Any) -> None:
    if isinstance(module, torch.nn.Module):
        raise TypeError(
            "module must be a class or a functools.partial. An instance would carry its weights "
            "from one fold into the next."
        )


def _size(value: Any, *targets: Any) -> int:
    """Count a batch's samples, to weight its loss in the epoch's mean."""
    if hasattr(value, "num_graphs"):
        return value.num_graphs
    return next((len(x) for x in (*targets, value) if torch.is_tensor(x) and x.ndim), 1)


class _Steps:
    def __init__(self, name: str, batches: Any, device: torch.device) -> None:
        if not isinstance(batches, Sized) or torch.is_tensor(batches) or not len(batches):
            raise TypeError(f"{name} must be a list or a DataLoader of at least one batch.")
        self.batches: Any = batches
        self.device = device

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Step]:
        for batch in self.batches:
            # A named tuple is one input with parts.
            parts = batch if type(batch) in (tuple, list) else [batch]
            value, *targets = (_moved(part, self.device) for part in parts)
            yield Counted(value, _size(value, *targets)), tuple(targets)


def _moved(value: Any, device: torch.device) -> Any:
    if hasattr(value, "to"):
        # PyG's `to` would move the caller's own graph.
        return (value if torch.is_tensor(value) else copy.copy(value)).to(device)
    if isinstance(value, Mapping):
        return {key: _moved(item, device) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([_moved(item, device) for item in value])
    return value


class _Loss(torch.nn.Module):
    def __init__(self, loss: Callable[..., Any]) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, *arguments: Any) -> Any:
        return self.loss(*arguments)
