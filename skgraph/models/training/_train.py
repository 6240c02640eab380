"""One training run: the net with its optimizer and callbacks, and what is kept of it."""

import contextlib
import functools
import math
import signal
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import torch
from skorch.callbacks import Checkpoint, EarlyStopping, LRScheduler

from ._callbacks import (
    Annealing,
    Penalty,
    Progress,
    checked,
    named,
    require_named,
    require_training_alone,
)
from ._checkpoints import OwnWeights
from ._devices import Weights, loaded, seeded
from ._net import Batches, Net

_ADAM = functools.partial(torch.optim.Adam, fused=True)
# What skorch notes for its own use. A duration would also make two equal fits differ.
_UNRECORDED = ("_best", "_batch_count")


def train(
    module: Callable[[], torch.nn.Module],
    criterion: type[torch.nn.Module],
    batches: Batches,
    validation: Batches | None = None,
    *,
    seed: int,
    device: torch.device,
    start: Weights | None = None,
    history: Sequence[dict[str, float]] = (),
    data: Any = None,
    patience: int = 0,
    penalties: Mapping[str, float] | None = None,
    annealed: bool = False,
    progress: bool = False,
    net_class: Callable[..., Net] = Net,
    optimizer: Any = None,
    callbacks: Any = None,
    **settings: Any,
) -> tuple[Weights, list[dict[str, float]]]:
    """Train a new module, or go on from the weights `start` and their `history`. Return both.

    With `validation`, training stops after `patience` epochs without gain, at the best epoch. An
    `annealed` rate rises and then falls. An ``EarlyStopping`` or an ``LRScheduler`` among the
    user's `callbacks` replaces either. The criterion returns the loss, or a dict of its terms.
    `data` are arrays that tell this fit's patients from others. `settings` go to skorch's net.
    """
    if optimizer is not None and not callable(optimizer):
        raise TypeError(
            f"optimizer must be a class, such as torch.optim.SGD, got {type(optimizer).__name__}. "
            "Give its arguments as optimizer__momentum=0.9."
        )
    given = checked(callbacks, settings)
    nested = list(settings)
    n_steps = settings["max_epochs"] * len(batches)
    own: dict[str, Any] = {}
    last = []
    if penalties:
        own["_penalty"] = Penalty(penalties)
    if annealed and not _has(LRScheduler, given, settings):
        own["_annealing"] = Annealing(n_steps)
    if progress:
        own["_progress"] = Progress(n_steps)
    if _has(Checkpoint, given, settings):
        own["_weights"] = OwnWeights(data)
    if validation is not None and not _has(EarlyStopping, given, settings):
        # In two, so that the user's callbacks see the last epoch end, and then the best weights.
        own["_best"] = EarlyStopping(patience=math.inf, load_best=True)
        last.append(("_stop", EarlyStopping(patience=patience)))
    if not settings.get("verbose", 1):
        # skorch would still lay out each epoch's line.
        settings["callbacks__print_log"] = None
    with seeded(seed, device), _honouring_ctrl_c():
        net = net_class(
            module() if start is None else loaded(module(), start),
            criterion,
            optimizer=optimizer or _ADAM,
            callbacks=[*own.items(), *given, *last],
            device=device,
            # An item of the net's datasets is a whole batch.
            batch_size=1,
            **settings,
        )
        net.is_watched = bool(given)
        net.initialize()
        names = [name for name, _ in [*map(named, given), *net.callbacks_]]
        require_named(nested, [name for name in names if not name.startswith("_")])
        if net.max_epochs:
            if validation is None:
                require_training_alone(net.callbacks_)
            net.partial_fit((batches, validation))
    weights = {name: value.cpu().numpy() for name, value in net.module_.state_dict().items()}
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise ValueError("Training diverged. Lower learning_rate, or scale the features.")
    if "_weights" in own and net.history:
        own["_weights"].require(net)
    later = [_recorded(row) | {"epoch": len(history) + row["epoch"]} for row in net.history]
    return weights, [*history, *later]


def _has(kind: type, callbacks: list[Any], settings: dict[str, Any]) -> bool:
    """Tell whether a callback is of this kind, once a search has swapped or removed it."""
    for name, callback in map(named, callbacks):
        used = settings.get(f"callbacks__{name}", callback)
        if issubclass(used if isinstance(used, type) else type(used), kind):
            return True
    return False


def _recorded(epoch: dict[str, Any]) -> dict[str, Any]:
    """Return an epoch's losses, and the numbers that callbacks added."""
    losses = {name: epoch[name] for name in ("epoch", "train_loss", "valid_loss") if name in epoch}
    return losses | {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in epoch.items()
        if isinstance(value, Real) and name != "dur" and not name.endswith(_UNRECORDED)
    }


@contextlib.contextmanager
def _honouring_ctrl_c() -> Iterator[None]:
    """Raise a real Ctrl-C. Callbacks stop a fit with the same exception, so skorch swallows it."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    raised = []

    def noting(*arguments: Any) -> None:
        try:
            handler(*arguments)
        except KeyboardInterrupt as interrupt:
            raised.append(interrupt)
            raise

    signal.signal(signal.SIGINT, noting)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
    if raised:
        raise raised[0]
