"""A guard against weights that another fit wrote, and which may have learnt from the test rows.

The folds of a search all write to one checkpoint.
"""

from typing import Any

import joblib
from skorch import NeuralNet
from skorch.callbacks import Callback, Checkpoint, LoadInitState


class OwnWeights(Callback):
    """Refuse to start or to end on another fold's weights. `data` tells one fold from another."""

    def __init__(self, data: Any) -> None:
        self.mark_ = None if data is None else joblib.hash(data)

    def on_train_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        self.seen_ = [_sums(net)]

    def on_epoch_begin(self, net: NeuralNet, **kwargs: Any) -> None:
        resumes = any(isinstance(own, LoadInitState) for _, own in net.callbacks_)
        if resumes and len(self.seen_) == 1 and _sums(net) not in self.seen_:
            earlier = net.history[0]["batches"]
            if self.mark_ and not (earlier and earlier[0].get("data") == self.mark_):
                raise ValueError(
                    "LoadInitState loaded a checkpoint whose history does not show these patients. "
                    "In a search it would come from another fold, which learnt from this one's "
                    "test patients. To go on with other patients, use partial_fit."
                )
        self.seen_.append(_sums(net))

    def on_epoch_end(self, net: NeuralNet, **kwargs: Any) -> None:
        # On a batch, since skorch prints all that an epoch records.
        net.history[-1]["batches"][0]["data"] = self.mark_
        self.seen_.append(_sums(net))

    def require(self, net: NeuralNet) -> None:
        """Raise if the net loaded its best weights, and they are of none of its own epochs."""
        loads = any(isinstance(own, Checkpoint) and own.load_best for _, own in net.callbacks_)
        if loads and _sums(net) not in self.seen_:
            raise ValueError(
                "Checkpoint(load_best=True) loaded weights that another fit wrote. Fits that run "
                "at once, as in a search, must not share its files. Let EarlyStopping load the "
                "best weights."
            )


def _sums(net: NeuralNet) -> list[float]:
    return [weight.sum().item() for weight in net.module_.parameters()]
