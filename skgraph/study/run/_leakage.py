"""Membership inference: how well a model's risks tell its training patients from others."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import get_tags

from ...survival import Outcome, auc_of

_MOST_ROWS = 2000


def quietly(method: Any, X: Any) -> Any:
    """Call a fitted step on the attacker's rows. One of noised rows may not read true ones."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return method(X)
    except (TypeError, ValueError):
        return None


class Attack:
    """An attacker who holds true records, outcomes included, and can ask the model for risks.

    They take a patient for a member if the model fits them well (Yeom et al., 2018). Patients are
    compared only with those of the same outcome, so the event rate does not pass for a leak.
    """

    def __init__(
        self,
        X: pd.DataFrame,
        y: np.ndarray,
        split: tuple[np.ndarray, np.ndarray],
        privatizer: Any,
        seed: int,
    ) -> None:
        rng = np.random.default_rng(seed)
        members, others = (rng.permutation(rows)[:_MOST_ROWS] for rows in split)
        rows = np.r_[members, others]
        self.X, self.outcome = X.iloc[rows], Outcome.of(y[rows])
        self.is_member = np.arange(len(rows)) < len(members)
        # Fresh noise would only blunt the attacker's own question.
        if privatizer is not None and not get_tags(privatizer).non_deterministic:
            self.X = privatizer.transform(self.X)

    def auc(self, model: Any, X: Any, horizon: float) -> float:
        """Return the AUC on its rows as prepared in `X`, averaged over the two outcomes."""
        risk = None if X is None else quietly(model.predict, X)
        if risk is None or not np.isfinite(risk).all():
            return np.nan
        groups = (
            (self.outcome.event_by(horizon), risk),
            (self.outcome.controls(horizon), -risk),
        )
        # Rounding keeps the last bits of equal risks from ordering them.
        found = [
            auc_of(self.is_member[rows], fit[rows].round(10))
            for rows, fit in groups
            if len(set(self.is_member[rows])) == 2
        ]
        return float(np.mean(found)) if found else np.nan
