"""How new patients differ from the training ones, as far as the model itself knows those."""

from typing import Any

import numpy as np
import pandas as pd

from ...containers import label
from ...serving import Expected

_COLUMNS = ["column", "measure", "training", "here", "difference"]


def differences(X: pd.DataFrame, expected: dict[str, Expected], shares: Any) -> pd.DataFrame:
    """Return a row for each mean and share. `difference` is in standard deviations of training."""
    rows = []
    for name, own in expected.items():
        if not own.is_used:
            continue
        known = X[name].dropna()
        faults = {"share missing": X[name].isna()}
        if own.categories is None:
            mean = known.mean()
            rows.append((name, "mean", own.mean, mean, (mean - own.mean) / own.spread))
            faults["share out of range"] = (X[name] < own.low) | (X[name] > own.high)
        else:
            for category in filter(
                pd.notna, own.categories if not (own.is_list or own.codes) else ()
            ):
                old = shares.get(name, {}).get(str(label(category)), np.nan)
                new = (X[name] == category).mean()
                spread = np.sqrt((old * (1 - old) + new * (1 - new)) / 2)
                rows.append(
                    (name, f"share {label(category)}", old, new, (new - old) / (spread or 1))
                )
            faults["share unknown to the model"] = own.is_unknown(X[name])
        rows += [
            (name, what, np.nan, rows_.mean(), np.nan)
            for what, rows_ in faults.items()
            if rows_.any()
        ]
    return pd.DataFrame(rows, columns=_COLUMNS)
