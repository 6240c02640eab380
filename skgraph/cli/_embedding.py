"""The builder and embedder that the commands train, and their vectors as a table."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import normalize

from .._notation import Spec
from ..containers._histories import Histories
from ..containers._tags import HISTORIES, NUMBERS, gives, takes
from ..models._gki._embedder import GKIEmbedder
from ..registry import _made
from ._vectors import PREFIXES

_DEMO_EPOCHS = 10
_FLAGS = {"max_epochs": "--epochs", "random_state": "--seed", "roll_up": "--roll-up"}
# The file has a column for each value.
_WIDEST = 16_000


def new_model(
    builder: Spec | None, embedder: Spec | None, flags: dict[str, Any], is_demo: bool, quiet: bool
) -> Pipeline:
    """Return an unfitted builder and embedder. Each of `flags` sets the parameter of its name."""
    specs = [builder or Spec("ehr", {}), embedder or Spec("gki", {})]
    steps = [_made(specs[0], "graph_builder"), _made(specs[1], "model")]
    _check_flow(steps[0], steps[1], specs[0].name, specs[1].name)
    for name in flags:
        flag = _FLAGS.get(name, f"--{name}")
        if any(name in spec.params for spec in specs):
            raise ValueError(f"{flag} and {name}= set the same thing. Give it once.")
        if not any(name in step.get_params() for step in steps):
            raise ValueError(f"{flag} applies to neither {specs[0].name} nor {specs[1].name}.")
    defaults = {"random_state": 0, "verbose": int(not quiet)}
    if is_demo and isinstance(steps[1], GKIEmbedder):
        defaults["max_epochs"] = _DEMO_EPOCHS
    for spec, step in zip(specs, steps, strict=True):
        unset = step.get_params().keys() - spec.params.keys()
        step.set_params(**{key: value for key, value in (defaults | flags).items() if key in unset})
    return make_pipeline(*steps)


def as_table(embedder: Any, graphs: Any, histories: Histories) -> pd.DataFrame:
    """Return vectors of length one, indexed by patient_id."""
    vectors, is_gki = embedder.transform(graphs), isinstance(embedder, GKIEmbedder)
    if not is_gki and (width := vectors.shape[1]) > _WIDEST:
        raise ValueError(f"The vectors have {width} values, and a file takes up to {_WIDEST}.")
    if not (is_gki and embedder.whiten):
        dense = vectors.toarray() if sparse.issparse(vectors) else vectors
        vectors = normalize(np.asarray(dense, np.float32))
    names = [f"{PREFIXES[not is_gki]}{i}" for i in range(vectors.shape[1])]
    return pd.DataFrame(vectors, pd.Index(histories.patients["patient_id"]), names, copy=False)


def _check_flow(builder: Any, embedder: Any, builder_name: str, embedder_name: str) -> None:
    if HISTORIES not in takes(builder):
        raise ValueError(f"The builder {builder_name} does not take histories. Try ehr.")
    if not hasattr(embedder, "transform") or gives(embedder) != NUMBERS:
        raise ValueError(f"{embedder_name} gives no vectors. Choose an embedder, such as gki.")
    if gives(builder) not in takes(embedder):
        raise ValueError(
            f"The builder {builder_name} gives: {gives(builder)}, but {embedder_name} takes: "
            f"{' or '.join(takes(embedder))}."
        )
