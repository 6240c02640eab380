"""A fitted builder and embedder in one file: NumPy's .npz, of arrays and one JSON record.

It holds no pickle, so opening one runs no code, and no class path, so the code may move.
"""

import json
import zipfile
import zlib
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from ..graphs._ehr import EHRGraphBuilder
from ..models._gki._embedder import GKIEmbedder
from ..models._gki._fitted import Fitted

FORMAT = "skgraph embedding model"
FORMAT_VERSION = 1
_LEARNT = ("vocabulary_", "columns_", "typical_gap_", "typical_age_")


def write_model(model: Pipeline, path: Path) -> None:
    """Write a fitted pipeline of an EHRGraphBuilder and a GKIEmbedder."""
    builder, embedder = model
    description, arrays = embedder._fitted.stored()
    record = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "skgraph": version("skgraph"),
        "builder": builder.get_params(),
        "learnt": {name: getattr(builder, name) for name in _LEARNT},
        "embedder": embedder.get_params(),
        "fitted": description,
        "history": embedder.history_,
    }
    entries: dict[str, Any] = {"record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
    with path.open("wb") as file:
        np.savez_compressed(file, **entries, **arrays)


def read_model(path: Path) -> Pipeline:
    """Return the pipeline that `write_model` wrote."""
    with path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            record = json.loads(arrays.pop("record").tobytes())
            if record["format_version"] <= FORMAT_VERSION:
                return _pipeline(record, arrays)
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError):
            raise ValueError(
                f"{path.name} is damaged, or is not a model that skgraph embed --save-model wrote."
            ) from None
    raise ValueError(
        f"{path.name} has format {record['format_version']}, and this release reads up to "
        f"{FORMAT_VERSION}. Upgrade skgraph."
    )


def _pipeline(record: dict[str, Any], arrays: dict[str, np.ndarray]) -> Pipeline:
    builder, embedder = EHRGraphBuilder(**record["builder"]), GKIEmbedder(**record["embedder"])
    for name in _LEARNT:
        setattr(builder, name, record["learnt"][name])
    embedder._fitted = Fitted.from_stored(record["fitted"], arrays)
    embedder.history_ = record["history"]
    return make_pipeline(builder, embedder)
