"""The embedding model of skgraph 0.1: NumPy's .npz, of arrays and one JSON record. Only read."""

import io
import json
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline, make_pipeline

from ..graphs import EHRGraphBuilder

NPZ_FORMAT = "skgraph embedding model"


def npz_record(content: bytes) -> dict[str, Any]:
    """Return the record, which names the format and holds the parameters."""
    return json.loads(np.lib.npyio.NpzFile(io.BytesIO(content))["record"].tobytes())


def npz_pipeline(content: bytes, record: dict[str, Any]) -> Pipeline:
    """Return the fitted builder and embedder."""
    from ..models import restored_embedder

    builder = EHRGraphBuilder(**record["builder"], values=False)
    for name in ("vocabulary_", "columns_", "typical_gap_", "typical_age_"):
        setattr(builder, name, record["learnt"][name])
    groups: dict[str, Any] = {"coding": {}, "weights": {}, "heads": {}, "whitening": {}}
    for path, array in np.lib.npyio.NpzFile(io.BytesIO(content)).items():
        if path != "record":
            group, name = path.split("/")
            groups[group][name] = array
    return make_pipeline(builder, restored_embedder(record, groups))
