"""The embedder of an ``.npz`` model, whose arrays nothing else vouches for."""

from typing import Any

import numpy as np
import torch

from ._batch import Architecture
from ._coding import NodeCoding
from ._embedder import GKIEmbedder
from ._fitted import Fitted
from ._network import Infomax
from ._whitening import Whitening

Shapes = dict[str, dict[str, tuple[int, ...]]]


def restored_embedder(record: dict[str, Any], arrays: dict[str, Any]) -> GKIEmbedder:
    """Return the embedder from its record and its arrays by group, or raise if any is amiss."""
    embedder = GKIEmbedder(**record["embedder"], count_weight=0)
    spec = Architecture(**record["fitted"]["architecture"])
    for group, shapes in _shapes(spec, embedder.whiten).items():
        for name in sorted(shapes.keys() | arrays[group].keys()):
            array = arrays[group].get(name)
            if array is None:
                raise ValueError(f"it lacks {group}/{name}")
            if array.shape != shapes.get(name) or not np.isfinite(array).all():
                raise ValueError(f"{group}/{name} does not fit the network")
    names = record["fitted"]["vocabulary"]
    embedder.history_ = record["history"]
    embedder._fitted = Fitted(
        NodeCoding(vocabulary=None if names is None else tuple(names), **arrays["coding"]),
        spec,
        arrays["weights"],
        arrays["heads"],
        Whitening(**arrays["whitening"]) if embedder.whiten else None,
    )
    return embedder


def _shapes(spec: Architecture, whiten: bool) -> Shapes:
    # On this device nothing is allocated, and nothing is drawn at random.
    with torch.device("meta"):
        state = Infomax(spec, dropout=0, every_layer=True).state_dict()
    features, layers, width = (spec.n_features,), len(spec.depths), 2 * spec.n_landmarks
    shapes: Shapes = {
        "coding": {"codes": (spec.n_codes,), "center": features, "scale": features},
        "weights": {},
        "heads": {},
        "whitening": {},
    }
    for name, weight in state.items():
        group = "weights" if name.startswith("encoder.") else "heads"
        shapes[group][name.removeprefix("encoder.")] = tuple(weight.shape)
    if whiten:
        shapes["whitening"] = {
            "centers": (layers, width),
            "maps": (layers, width, width),
            "sum_center": features,
            "sum_scale": features,
        }
    return shapes
