"""How the embedder's settings become one run of the skorch adapter."""

import functools
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from sklearn.base import BaseEstimator

from ...containers import GraphSet
from ..training import train
from ._epoch import Epoch, EpochInParts, Overview
from ._fitted import Fitted
from ._future import mean_log_hazards
from ._loss import InfomaxLoss
from ._moments import Chains, MomentCollator
from ._net import InfomaxNet
from ._network import Infomax
from ._resident import ResidentEpoch

# These numbers are rules of thumb.
# What "auto" trains for: so many batches, without and with forecasts, but at most so many epochs.
_AUTO_BATCHES, _FORECAST_BATCHES, _AUTO_EPOCHS = 260, 900, 50
_FORECAST_WEIGHT = 30.0
# In the losses over nodes, a moment counts as this many.
_NODES_PER_MOMENT = 8
_ENCODER, _HAZARDS = "encoder.", "hazards.bias"
_CPU = torch.device("cpu")


def trained(
    settings: BaseEstimator,
    start: Fitted,
    history: list[dict[str, float]],
    parts: Sequence[GraphSet],
    seen: Overview,
    few: GraphSet,
    device: torch.device,
    rng: np.random.RandomState,
) -> tuple[Fitted, list[dict[str, float]]]:
    """Train from `start`, or afresh if it has no weights. `few` give the layers' moments."""
    collate = start.collator(_CPU)
    calibration = collate(few)
    saved = start.heads | {_ENCODER + name: w for name, w in start.weights.items()}
    # The hazards are new in a first fit, and in an embedder that was saved without them.
    first_hazards = None
    if isinstance(collate, MomentCollator) and not np.any(saved.get(_HAZARDS, 0)):
        first_hazards = mean_log_hazards(collate.future(few, Chains.of(few)))
        if saved:
            saved[_HAZARDS] = first_hazards.numpy()

    def module() -> Infomax:
        network = Infomax(
            start.spec,
            settings.dropout,
            settings.balance_loss,
            settings.mixed_precision,
            start.targets,
        )
        if not saved:
            network.encoder.calibrate(calibration, settings.landmark_init == "nodes")
            if first_hazards is not None:
                network.get_parameter(_HAZARDS).data.copy_(first_hazards)
        return network

    epoch = _epoch(settings, start, parts, seen.n_batches, device, rng)
    if settings.max_epochs == "auto":
        n_batches = _FORECAST_BATCHES if start.targets else _AUTO_BATCHES
        n_epochs = min(math.ceil(n_batches / len(epoch)), _AUTO_EPOCHS)
    else:
        n_epochs = int(settings.max_epochs)
    forecast_weight = settings.forecast_weight
    if forecast_weight == "auto":
        forecast_weight = _FORECAST_WEIGHT
    learnt, history = train(
        module,
        InfomaxLoss,
        epoch,
        seed=rng.randint(2**31),
        device=device,
        start=saved or None,
        history=history,
        data=seen.sample,
        annealed=start.targets is not None,
        progress=bool(settings.verbose),
        net_class=functools.partial(InfomaxNet, start=start),
        verbose=0,
        lr=settings.learning_rate,
        max_epochs=n_epochs,
        criterion__temperature=settings.temperature,
        criterion__balance=settings.balance_loss,
        criterion__clustering_weight=settings.clustering_weight,
        criterion__forecast_weight=forecast_weight,
        **settings.training_params(),
    )
    heads = {name: learnt.pop(name) for name in list(learnt) if not name.startswith(_ENCODER)}
    weights = {name.removeprefix(_ENCODER): w for name, w in learnt.items()}
    # The running moments saw dropout, and lag behind the weights.
    encoder = replace(start, weights=weights).encoder(_CPU).float()
    encoder.calibrate(calibration, place_landmarks=False)
    weights = {name: w.numpy() for name, w in encoder.state_dict().items()}
    return replace(start, weights=weights, heads=heads), history


def _epoch(
    settings: BaseEstimator,
    start: Fitted,
    parts: Sequence[GraphSet],
    n_batches: int,
    device: torch.device,
    rng: np.random.RandomState,
) -> Epoch | EpochInParts:
    loss_nodes = settings.loss_nodes
    if start.targets and loss_nodes:
        loss_nodes = math.ceil(loss_nodes / _NODES_PER_MOMENT)

    def epoch_of(graphs: GraphSet) -> Epoch:
        kind = Epoch if device.type == "cpu" or start.targets else ResidentEpoch
        return kind(graphs, start.collator(device), settings.batch_size, loss_nodes, rng)

    return epoch_of(parts[0]) if len(parts) == 1 else EpochInParts(parts, epoch_of, n_batches, rng)
