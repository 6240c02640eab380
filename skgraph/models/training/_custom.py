"""The public way into the skorch adapter, for modules that skgraph did not write."""

import copy
import functools
from collections.abc import Callable, Iterator, Mapping, Sized
from typing import Any

import torch
from sklearn.utils import check_random_state

from ...utils import Seed, check_count, check_number
from ._devices import Module, Weights, predicting_device, resolve_device, restore
from ._net import ClassifierNet, Counted, Net, Step
from ._params import SKORCH_PREFIXES
from ._train import train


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
    optimizer: Any = None,
    callbacks: list[Any] | None = None,
    weights: Weights | None = None,
    random_state: Seed = None,
    device: str = "auto",
    verbose: int = 0,
    **nested: Any,
) -> tuple[Weights, list[dict[str, float]]]:
    """Train a torch module through the skorch adapter that skgraph's models use.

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
        If not 0, it goes to the optimizer.
    patience : int, default=5
        Epochs without gain on `validation` after which training stops.
    optimizer : class, optional
        One of torch's, or your own. By default Adam.
    callbacks : list, optional
        skorch's callbacks, or your own. They see a batch as its input and its first target. Scorers
        take the net for a classifier if `criterion` is a ``CrossEntropyLoss``. An ``EarlyStopping``
        replaces `patience`.
    weights : dict of ndarray, optional
        Start from these, as an earlier call returned them. The optimizer starts afresh.
    random_state : int or RandomState, optional
        Seeds all that draws from torch: the weights, dropout and a ``DataLoader``'s shuffling.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N"; "auto" takes a GPU if there is one.
    verbose : int, default=0
        If not 0, show a progress bar.
    **nested
        As in skorch: ``optimizer__momentum=0.9``, or ``callbacks__NAME__gamma=0.5``.
        :class:`NestedParamsMixin` lets your estimator take them too.

    Returns
    -------
    weights : dict of ndarray
        The module's state, which loads on any device.
    history : list of dict
        For each epoch: ``epoch``, ``train_loss``, any ``valid_loss``, the loss's terms, and the
        numbers that callbacks record.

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
    for name in nested:
        if not name.startswith(SKORCH_PREFIXES):
            raise TypeError(f"train_module() got an unexpected keyword argument {name!r}")
    if weight_decay:
        nested.setdefault("optimizer__weight_decay", weight_decay)
    target = resolve_device(device)
    return train(
        module,
        _Loss,
        _Steps("batches", batches, target),
        None if validation is None else _Steps("validation", validation, target),
        patience=patience,
        seed=check_random_state(random_state).randint(2**31),
        device=target,
        start=weights,
        progress=bool(verbose),
        net_class=ClassifierNet if isinstance(criterion, torch.nn.CrossEntropyLoss) else Net,
        optimizer=optimizer,
        callbacks=callbacks,
        verbose=0,
        lr=learning_rate,
        max_epochs=max_epochs,
        criterion__loss=criterion,
        **nested,
    )


def restore_module(module: Callable[[], Module], weights: Weights, device: str = "auto") -> Module:
    """Rebuild a module that :func:`train_module` trained, ready to predict.

    It is in evaluation mode, needs no gradients, and works in double precision so that rounding
    does not show a patient's batch. It brings its inputs to that precision and to its device,
    so it takes them as they were in training, and a graph as ``to_pyg`` returns it.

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
    >>> restored(torch.tensor([2.0])).item()
    6.0
    """
    _check_factory(module)
    target = predicting_device(device)
    restored = restore(module, weights, target).requires_grad_(False)
    restored.register_forward_pre_hook(functools.partial(_doubled, target), with_kwargs=True)
    return restored


def _doubled(device: torch.device, module: Any, args: Any, kwargs: Any) -> Any:
    return _moved((args, kwargs), device, torch.float64)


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


def _moved(value: Any, device: torch.device, dtype: torch.dtype | None = None) -> Any:
    """Return `value` with its tensors on `device`, and those of real numbers perhaps as `dtype`."""
    move = functools.partial(_moved, device=device, dtype=dtype)
    if torch.is_tensor(value):
        return value.to(device, dtype if value.is_floating_point() else None)
    if hasattr(value, "stores"):
        # It is PyG's, which would change the caller's own graph.
        return copy.copy(value).apply(move)
    if hasattr(value, "to"):
        return copy.copy(value).to(device)
    if isinstance(value, Mapping):
        return {key: move(item) for key, item in value.items()}
    if isinstance(value, tuple | list):
        return getattr(value, "_make", type(value))([move(item) for item in value])
    return value


class _Loss(torch.nn.Module):
    def __init__(self, loss: Callable[..., Any]) -> None:
        super().__init__()
        self.loss = loss

    def forward(self, *arguments: Any) -> Any:
        return self.loss(*arguments)
