"""A skorch net over ready-made batches, which skorch would otherwise try to count and collate."""

import functools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from skorch import NeuralNet
from skorch.dataset import Dataset
from skorch.utils import to_device, to_numpy, to_tensor

# The module's input, and the criterion's arguments after the module's output.
Step = tuple[Any, tuple[Any, ...]]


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


class Net(NeuralNet):
    """A net whose callbacks see skorch's usual ``(X, y)`` and ``y_pred`` for each step."""

    shows_loss = True
    # Whether the user gave callbacks. Without them, nothing needs a batch's loss at once.
    is_watched = False

    def target(self, step: Step) -> Any:
        """Return what callbacks take for a step's ``y``."""
        return step[1][0] if step[1] and torch.is_tensor(step[1][0]) else None

    def prediction(self, step: Step, output: Any) -> Any:
        """Return what callbacks take for a step's ``y_pred``."""
        return output

    def steps_of(self, X: Any) -> Batches:
        """Return the steps for data of its own that a callback asks the net to predict."""
        return [(to_tensor(X, self.device), ())]

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> Any:
        """Return the training and validation batches, which `X` holds as they were given."""
        return [None if batches is None else _Steps(batches, self) for batches in X]

    def get_iterator(self, dataset: "_Steps", training: bool = False) -> Batches:
        """Return the batches, which iterate by themselves."""
        return dataset.batches

    def infer(self, x: Any, **fit_params: Any) -> Any:
        """Run the module on one batch's input."""
        return self.module_(_uncounted(x))

    def forward_iter(self, X: Any, training: bool = False, device: Any = "cpu") -> Iterator[Any]:
        """Yield the prediction of each step."""
        for step in X.batches if isinstance(X, _Steps) else self.steps_of(X):
            was_training = self.module_.training
            output = self.evaluation_step(step, training)
            self.module_.train(was_training)
            yield to_device(self.prediction(step, output), device)

    def train_step_single(self, batch: Step, **fit_params: Any) -> dict[str, Any]:
        """Find the gradients of one batch."""
        result = self._result(batch)
        result["loss"].backward()
        return result

    @torch.no_grad()
    def validation_step(self, batch: Step, **fit_params: Any) -> dict[str, Any]:
        """Find the loss of a held-out batch."""
        return self._result(batch)

    def _result(self, step: Step) -> dict[str, Any]:
        output = self.infer(step[0])
        loss = self.criterion_(output, *step[1])
        if isinstance(loss, dict):
            return {"loss": sum(loss.values()), "y_pred": output, "terms": loss}
        return {"loss": loss, "y_pred": output}

    def notify(self, method_name: str, **arguments: Any) -> None:
        """Call a hook of each callback."""
        if self.is_watched and "batch" in arguments:
            step = arguments["batch"]
            arguments["batch"] = _uncounted(step[0]), self.target(step)
            if "y_pred" in arguments:
                arguments["y_pred"] = self.prediction(step, arguments["y_pred"])
        super().notify(method_name, **arguments)

    def run_single_epoch(
        self, iterator: Batches | None, training: bool, prefix: str, step_fn: Any, **fit_params: Any
    ) -> None:
        """Read the losses at the end. skorch would wait for the device after every batch."""
        if iterator is None:
            return
        self._set_training(training)
        losses, sizes = [], []
        terms = defaultdict(list)
        for step in iterator:
            self.notify("on_batch_begin", batch=step, training=training)
            result = step_fn(step)
            losses.append(result["loss"].detach().reshape(()))
            sizes.append(len(step[0]))
            for name, term in result.pop("terms", {}).items():
                terms[name].append(term.detach().reshape(()))
            self.history.record_batch(f"{prefix}_batch_size", sizes[-1])
            if self.is_watched:
                self.history.record_batch(f"{prefix}_loss", losses[-1].item())
            self.notify("on_batch_end", batch=step, training=training, **result)
            if self.is_watched:
                self._set_training(training)  # A callback may have left the module in another mode.
        records = self.history[-1]["batches"][-len(losses) :]
        for record, loss in zip(records, torch.stack(losses).tolist(), strict=True):
            record[f"{prefix}_loss"] = loss
        self.history.record(f"{prefix}_batch_count", len(losses))
        if training:
            for name, values in terms.items():
                mean = np.average(torch.stack(values).tolist(), weights=sizes)
                self.history.record(name, float(mean))


class ClassifierNet(ClassifierMixin, Net):
    """A net whose predictions are logits, so that scikit-learn's scorers take it."""

    def prediction(self, step: Step, output: Any) -> Any:
        """Return the logits, of shape (samples, classes)."""
        self.classes_ = np.arange(output.shape[1])
        return output

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each sample's probability of each class."""
        return self.forward(X).softmax(1).numpy(force=True)

    def predict(self, X: Any) -> np.ndarray:
        """Return the place of each sample's most probable class."""
        return self.predict_proba(X).argmax(axis=1)


class _Steps(Dataset):
    """Batches as skorch's dataset, from which a scorer that uses no cache takes `X` and `y`."""

    def __init__(self, batches: Batches, net: Net) -> None:
        self.batches = batches
        self.net = net

    def __len__(self) -> int:
        return len(self.batches)

    @functools.cached_property
    def X(self) -> "_Steps":
        """The steps in one order, which is that of `y`."""
        # Steps without targets need no order, and may not all fit in memory.
        return _Steps(list(self.batches), self.net) if self._has_targets else self

    @functools.cached_property
    def y(self) -> np.ndarray | None:
        """The targets, if there are any."""
        if not self._has_targets:
            return None
        return np.concatenate([to_numpy(self.net.target(step)) for step in self.X.batches])

    @functools.cached_property
    def _has_targets(self) -> bool:
        return self.net.target(next(iter(self.batches))) is not None


def _uncounted(x: Any) -> Any:
    return x.value if isinstance(x, Counted) else x
