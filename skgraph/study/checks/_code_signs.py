"""The codes in a column of lists that most deserve the checks that a column gets."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from ...containers import code_matrix, list_columns
from ...survival import Outcome

_FOR_EACH_SIGN = 5


def with_telling_codes(
    X: pd.DataFrame, outcome: Outcome, horizon: float
) -> tuple[pd.DataFrame, dict[Hashable, tuple[Hashable, str]]]:
    """Replace each column of lists by its count and some codes. Also say what each stands for."""
    flat, owners = (
        X.drop(columns=(lists := list_columns(X))),
        dict[Hashable, tuple[Hashable, str]](),
    )
    signs = [outcome.event, outcome.ended, outcome.event_by(horizon)]
    signs += [outcome.censored_before(horizon)]
    centred = np.column_stack([sign - sign.mean() for sign in signs])
    for name in lists:
        held, codes = code_matrix(X[name])
        sizes = held.sum(axis=0, dtype=float)
        strength = abs(held.T @ centred) / np.sqrt(sizes * (1 - sizes / len(X)) + 1)[:, None]
        chosen = np.unique(np.argsort(-strength, axis=0, kind="stable")[:_FOR_EACH_SIGN])
        own = {"the number of codes": np.diff(held.indptr)}
        own |= {f"the code {codes[i]!r}": held[:, [i]].toarray()[:, 0] for i in chosen}
        for what, values in own.items():
            flat[key := f"{name}: {what}"], owners[key] = values, (name, what)
    return flat, owners
