"""The one adapter through which every torch module is trained by skorch."""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

import numpy as np
import torch
from skorch import NeuralNet
from skorch.callbacks import Callback, EarlyStopping
from torch.optim.adam import adam
from tqdm.auto import tqdm

Module = TypeVar("Module", bound=torch.nn.Module)
Weights = dict[str, np.ndarray]
# The module's input, and the criterion's arguments after the module's output.
Step = tuple[Any, tuple[Any, ...]]
_RECORDED: tuple[str, ...] = ("epoch", "train_loss", "valid_loss")
# torch has one stream for the process, so threads, such as a Dask worker's, must take turns.
_TORCH_STREAM = threading.RLock()
_ADAM = functools.partial(torch.optim.Adam, fused=True)
_ADAM_DEFAULTS: dict[str, Any] = dict(
    beta1=0.9, beta2=0.999, eps=1e-8, amsgrad=False, maximize=False, fused=True
)


class AnnealedAdam(torch.optim.Adam):
    """Adam whose rate rises over the first tenth of `n_steps`, and then falls to nothing."""

    def __init__(self, params: Any, lr: float, n_steps: int) -> None:
        super().__init__(params, lr, fused=True)
        share = (np.arange(n_steps) + 0.5) / max(n_steps, 1)
        self.rates = iter(lr * np.minimum(10 * share, (1 + np.cos(np.pi * share)) / 2))

    def step(self, closure: Any = None) -> Any:
        """Take a step at the next rate."""
        self.param_groups[0]["lr"] = float(next(self.rates))
        return super().step(closure)


class LeanAdam(torch.optim.Optimizer):
    """torch's Adam without its bookkeeping, which takes longer than a small network's step.

    `groups` may each have a ``weight_decay``. Every weight must get a gradient in every step.
    """

    def __init__(self, groups: list[dict[str, Any]], lr: float) -> None:
        super().__init__([own for own in groups if own["params"]], {"lr": lr, "weight_decay": 0.0})
        self.states: list[dict[str, Any]] = [
            {
                "exp_avgs": [torch.zeros_like(w) for w in group["params"]],
                "exp_avg_sqs": [torch.zeros_like(w) for w in group["params"]],
                "state_steps": [w.new_zeros(()) for w in group["params"]],
            }
            for group in self.param_groups
        ]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drop the gradients."""
        for group in self.param_groups:
            for weight in group["params"]:
                weight.grad = None

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move the weights."""
        for group, state in zip(self.param_groups, self.states, strict=True):
            weights, rates = group["params"], {key: group[key] for key in ("lr", "weight_decay")}
            adam(
                weights,
                [w.grad for w in weights],
                max_exp_avg_sqs=[],
                **state,
                **rates,
                **_ADAM_DEFAULTS,
            )


class Batches(Protocol):
    """The steps of an epoch, which can be gone through again and again."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Step]: ...


@dataclass
class Counted:
    """An input with its number of samples, since skorch miscounts graphs, lists and dicts."""

    value: Any
    size: int

    def __len__(self) -> int:
        return self.size


class Shuffled:
    """Fixed batches, in a new order on each pass."""

    def __init__(self, batches: Sequence[Step]) -> None:
        self.batches = batches

    def __len__(self) -> int:
        return len(self.batches)

    def __iter__(self) -> Iterator[Step]:
        return (self.batches[i] for i in torch.randperm(len(self.batches)).tolist())


def resolve_device(device: Any) -> torch.device:
    """Return the device that a ``device`` parameter asks for."""
    if device == "auto":
        return torch.device("cuda" if torch.cuda.is_available() else "cpu")
    try:
        resolved = torch.device(device)
    except (RuntimeError, TypeError):
        resolved = None
    if resolved is None or resolved.type not in ("cpu", "cuda"):
        raise ValueError(f"device must be 'auto', 'cpu', 'cuda' or 'cuda:N', got {device!r}.")
    if resolved.type == "cuda" and (resolved.index or 0) >= torch.cuda.device_count():
        raise ValueError(f"device={device!r}, but torch finds no such GPU. Use device='auto'.")
    return resolved


def predicting_device(device: Any) -> torch.device:
    """Return the CPU if a model's GPU is absent, so that it predicts on any machine."""
    if not torch.cuda.is_available():
        return torch.device("cpu")
    kind, _, number = str(device).partition(":")
    is_absent = kind == "cuda" and number.isdecimal() and int(number) >= torch.cuda.device_count()
    return resolve_device("cpu" if is_absent else device)


@contextlib.contextmanager
def _seeded(seed: int, device: torch.device) -> Iterator[None]:
    """Seed torch for one fit, and leave the caller's streams as they were."""
    on_gpu = device.type == "cuda"
    with _TORCH_STREAM, torch.random.fork_rng(devices=[device] if on_gpu else []):
        torch.default_generator.manual_seed(seed)
        if on_gpu:
            with torch.cuda.device(device):
                torch.cuda.manual_seed(seed)
        yield


class Net(NeuralNet):
    """A net over ready-made batches, which skorch would otherwise try to count and collate."""

    interrupted = False
    shows_loss = True

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Return the training and validation batches as they were given."""
        return X

    def get_iterator(self, dataset: Batches, training: bool = False) -> Any:
        """Return the batches, which iterate by themselves."""
        return dataset

    def infer(self, x: Any, **fit_params: Any) -> torch.Tensor:
        """Run the module on one batch's input."""
        return self.module_(x.value if isinstance(x, Counted) else x)

    def get_loss(self, y_pred: Any, y_true: Any, X: Any = None, training: bool = False) -> Any:
        """Return the loss, or the sum of its terms, which are recorded."""
        loss = self.criterion_(y_pred, *y_true)
        if not isinstance(loss, dict):
            return loss
        self.history.record_batch("terms", {name: term.detach() for name, term in loss.items()})
        return sum(loss.values())

    def train_step(self, batch: Step, **fit_params: Any) -> dict[str, Any]:
        """Take one step of the optimizer."""
        self.optimizer_.zero_grad()
        loss = self.get_loss(self.infer(batch[0]), batch[1])
        loss.backward()
        self.optimizer_.step()
        return {"loss": loss}

    @torch.no_grad()
    def validation_step(self, batch: Step, **fit_params: Any) -> dict[str, Any]:
        """Return the loss of a held-out batch."""
        return {"loss": self.get_loss(self.infer(batch[0]), batch[1])}

    def run_single_epoch(
        self, iterator: Batches | None, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        """Read the losses once, at the end. skorch would wait for the device after every batch."""
        if iterator is None:
            return
        self.module_.train(training)
        self.criterion_.train(training)
        losses = []
        for batch in iterator:
            self.history.new_batch()
            losses.append(step_fn(batch)["loss"].detach().reshape(()))
            self.history.record_batch(f"{prefix}_batch_size", len(batch[0]))
            self.on_step(training)
        records = self.history[-1]["batches"][-len(losses) :]
        for record, loss in zip(records, torch.stack(losses).tolist(), strict=True):
            record[f"{prefix}_loss"] = loss
        self.history.record(f"{prefix}_batch_count", len(losses))

    def on_step(self, training: bool) -> None:
        """Move the progress bar."""
        self.callbacks[-1].bar.update(training)

    def fit_loop(self, *args: Any, **kwargs: Any) -> Any:
        """Note a real Ctrl-C. skorch stops early by raising one, and so swallows both."""
        try:
            return super().fit_loop(*args, **kwargs)
        except KeyboardInterrupt:
            stops = [item for item in self.callbacks if isinstance(item, EarlyStopping)]
            self.interrupted = not any(stop.misses_ == stop.patience for stop in stops)
            raise


class _Progress(Callback):
    """One bar over all the epochs."""

    def __init__(self, bar: tqdm) -> None:
        self.bar = bar

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        loss = {"loss": net.history[-1, "train_loss"]} if net.shows_loss else {}
        self.bar.set_postfix(epoch=len(net.history), **loss)


def _losses(epoch: dict[str, Any]) -> dict[str, float]:
    """Return an epoch's losses, with the mean of each term if the criterion gives terms."""
    losses = {key: epoch[key] for key in _RECORDED if key in epoch}
    steps = [step for step in epoch["batches"] if "terms" in step and "train_loss" in step]
    sizes = [step["train_batch_size"] for step in steps]
    for name in steps[0]["terms"] if steps else ():
        terms = [float(step["terms"][name]) for step in steps]
        losses[name] = float(np.average(terms, weights=sizes))
    return losses


def train(
    module: Callable[[], torch.nn.Module],
    criterion: type[torch.nn.Module],
    batches: Batches,
    validation: Batches | None = None,
    *,
    patience: int = 0,
    seed: int,
    device: torch.device,
    progress: bool = False,
    net_class: type[Net] = Net,
    optimizer: Any = _ADAM,
    **settings: Any,
) -> tuple[Weights, list[dict[str, float]]]:
    """Train a new module; return its weights and the losses of each epoch.

    With `validation`, training stops after `patience` epochs without gain, at the best epoch.
    The criterion returns the loss, or a dict of its terms. `settings` go to
    :class:`skorch.NeuralNet`.
    """
    stop = [] if validation is None else [EarlyStopping(patience=patience, load_best=True)]
    steps = settings["max_epochs"] * len(batches)
    bar = tqdm(desc="Training", total=steps, unit="batch", disable=not (progress and steps))
    if not settings.get("verbose", 1):
        # skorch would still lay out each epoch's line.
        settings["callbacks__print_log"] = None
    net = net_class(
        module,
        criterion,
        optimizer=optimizer,
        callbacks=[*stop, _Progress(bar)],
        device=device,
        **settings,
    )
    with bar, _seeded(seed, device):
        net.initialize()
        if net.max_epochs:
            net.partial_fit((batches, validation))
    if net.interrupted:
        raise KeyboardInterrupt
    weights = {name: value.cpu().numpy() for name, value in net.module_.state_dict().items()}
    history = [_losses(epoch) for epoch in net.history]
    if not all(np.isfinite(value).all() for value in weights.values()):
        raise ValueError("Training diverged. Lower learning_rate, or scale the features.")
    return weights, history


def restore(module: Callable[[], Module], weights: Weights, device: torch.device) -> Module:
    """Rebuild a trained module for prediction.

    It works in double precision, so that rounding does not show a patient's batch.
    """
    with _seeded(0, torch.device("cpu")):
        restored = module()
    restored.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})
    return restored.to(device, torch.float64).eval()
