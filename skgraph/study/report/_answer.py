"""Each privacy level's leading model, with intervals that hold whichever model had led."""

import functools
from typing import Any

import numpy as np
import pandas as pd

from ..plan import NO_PRIVACY
from ._labels import leading
from ._out_of_fold import Key

Contrast = tuple[Key, Key | None]
_CONFIDENCE = 0.95
_DRAWS = 20_000
# Without it, 93% of intervals held the true AUC on generated cohorts under k-anonymity.
_SHARED_TRAINING = 1.5
BETTER, UNCLEAR, BASELINE_LEADS, NOT_COMPARED = (
    "better",
    "unclear",
    "baseline leads",
    "not compared",
)
_COLUMNS = ["model", "auc", "auc_low", "auc_high", "kept", "change", "change_low", "change_high"]
_COLUMNS += ["baseline_auc", "lead", "lead_low", "lead_high", "verdict"]


def by_level(rows: pd.DataFrame, metric: str, statistic: Any = None) -> pd.DataFrame:
    """Return a statistic over folds, by model and level: by default the mean, if none failed."""
    statistic = statistic or (lambda values: values.mean(skipna=False))
    table = rows[metric].astype(float).groupby([rows["model"], rows["setting"]]).agg(statistic)
    table = table.unstack().reindex(index=rows["model"].unique(), columns=rows["setting"].unique())
    return table.rename_axis(columns=None)


def fold_aucs(results: pd.DataFrame, metric: str | None = None) -> pd.DataFrame:
    """Return a row for each (model, setting) that never failed, and a column for each fold."""
    aucs = results.set_index(["model", "setting", "fold"])[metric or leading(results)]
    table = aucs.astype(float).unstack()
    return table.reindex(pd.MultiIndex.from_frame(results[["model", "setting"]]).unique()).dropna()


def leaders(aucs: pd.DataFrame, baseline: str | None) -> dict[str, Key]:
    """Return each setting's fit with the highest mean. A tie goes to the baseline."""
    means = aucs.mean(axis=1) + 1e-12 * (aucs.index.get_level_values("model") == baseline)
    return dict(means.groupby(level="setting", sort=False).idxmax())


class Intervals:
    """Simultaneous intervals for mean AUCs and their paired differences.

    The variance is that over the scored patients, widened for the training rows that folds share.
    If the folds differ by more than that explains, as when noise upsets training, theirs is taken.
    """

    def __init__(self, aucs: pd.DataFrame, covariance: pd.DataFrame | None):
        self.aucs, self.covariance = aucs, None
        if covariance is not None and len(covariance):
            keys = pd.MultiIndex.from_frame(covariance[["model", "setting"]])
            matrix = pd.DataFrame(covariance["covariance"].tolist(), keys, keys)
            self.covariance = matrix.loc[aucs.index, aucs.index].to_numpy()

    def of(self, chosen: Contrast, family: list[Contrast]) -> np.ndarray:
        """Return the estimate and limits of a fit's AUC, less another's, as one of a family."""
        mean, error, covariance = self._moments(chosen, family)
        margin = np.nan if covariance is None else critical_value(covariance) * error
        return np.array([mean, mean - margin, mean + margin])

    def lead(self, leader: Key, simple: Key) -> np.ndarray:
        """Return a fit's lead over the baseline's, as one of all the leads at that level."""
        rivals = [key for key in self.aucs.index if key[1] == simple[1] and key != simple]
        return self.of((leader, simple), [(key, simple) for key in rivals])

    def luck(self, chosen: Contrast, family: list[Contrast]) -> float:
        """Return how much too good it would look on average, as the best of a family of equals."""
        _, error, covariance = self._moments(chosen, family)
        return error * (0.0 if covariance is None else _extremes(*_key(covariance))[1])

    def _moments(self, chosen: Contrast, family: list[Contrast]) -> tuple[float, float, Any]:
        contrasts = np.zeros((len(family), len(self.aucs)))
        for row, (first, second) in zip(contrasts, family, strict=True):
            row[self.aucs.index.get_loc(first)] += 1
            if second is not None:
                row[self.aucs.index.get_loc(second)] -= 1
        own = family.index(chosen)
        folds = contrasts[own] @ self.aucs.to_numpy()
        if self.covariance is None:
            return folds.mean(), np.nan, None
        covariance = contrasts @ self.covariance @ contrasts.T
        between = folds.var(ddof=1) if len(folds) > 1 else 0
        variance = max(_SHARED_TRAINING * covariance[own, own], between / len(folds))
        return folds.mean(), np.sqrt(variance), covariance


def critical_value(covariance: np.ndarray) -> float:
    """Return the multiple of their errors that correlated normal estimates all stay within."""
    return _extremes(*_key(covariance))[0]


def _key(covariance: np.ndarray) -> tuple[bytes, int]:
    return covariance.astype(float).tobytes(), len(covariance)


# A report asks the same of one family for each of its levels, and again for each of its parts.
@functools.lru_cache(256)
def _extremes(covariance: bytes, size: int) -> tuple[float, float]:
    """Return the critical value, and by how much the largest estimate exceeds their mean."""
    if not (draws := _draws(np.frombuffer(covariance).reshape(size, size))).size:
        return 1.96, 0.0
    critical = float(np.quantile(np.abs(draws).max(axis=1), _CONFIDENCE))
    return max(critical, 1.96), float((draws.max(axis=1) - draws.mean(axis=1)).mean())


def _draws(covariance: np.ndarray) -> np.ndarray:
    """Simulate the estimates that vary, each in units of its own error."""
    varies = np.diag(covariance) > 1e-16
    errors = np.sqrt(np.diag(covariance)[varies])
    values, vectors = np.linalg.eigh(covariance[varies][:, varies] / np.outer(errors, errors))
    normal = np.random.default_rng(0).standard_normal((_DRAWS, len(errors)))
    return normal @ (vectors * np.sqrt(values.clip(0))) @ vectors.T


def answer_table(intervals: Intervals, settings: list[str], baseline: str | None) -> pd.DataFrame:
    """Return a row for each of the `settings`; see `StudyResult.answer`."""
    keys, best = list(intervals.aucs.index), leaders(intervals.aucs, baseline)
    raw, unknown, rows = [key for key in keys if key[1] == NO_PRIVACY], np.full(3, np.nan), {}
    for setting, leader in best.items():
        rivals = [key for key in keys if key[1] == setting]
        auc = intervals.of((leader, None), [(key, None) for key in rivals]).clip(0, 1)
        change, kept, lead, verdict = unknown, np.nan, unknown, NOT_COMPARED
        if raw and setting != NO_PRIVACY:
            pairs = [(key, other) for key in rivals for other in raw]
            change = intervals.of((leader, best[NO_PRIVACY]), list(pairs))
            # A share of what may be no more than chance would mean nothing.
            if not intervals.of((best[NO_PRIVACY], None), [(key, None) for key in raw])[1] <= 0.5:
                margin = auc[0] - change[0] - 0.5
                kept = max(auc[0] - 0.5, 0) / margin if margin > 0 else np.nan
        if leader[0] == baseline:
            lead, verdict = np.array([0, np.nan, np.nan]), BASELINE_LEADS
        elif baseline is not None and (simple := (baseline, setting)) in rivals:
            lead = intervals.lead(leader, simple)
            verdict = BETTER if lead[1] > 0 else UNCLEAR
        rows[setting] = [leader[0], *auc, kept, *change, auc[0] - lead[0], *lead, verdict]
    table = pd.DataFrame(list(rows.values()), list(rows), _COLUMNS).reindex(
        pd.Index(settings, name="setting")
    )
    return table.assign(verdict=[rows[s][-1] if s in rows else NOT_COMPARED for s in settings])
