"""AUROC with intervals that come from drawing the scored patients again."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from ...survival import Scored, bootstrap_errors, limits, share_limits, weighted_auc
from ._target import Target

_COLUMNS = ["labels", "model", "auroc", "lower", "upper", "lead", "lead_lower", "lead_upper"]


def aurocs(
    risks: Mapping[tuple[int, str], np.ndarray], target: Target, fold: np.ndarray, seed: int
) -> pd.DataFrame:
    """Return a row for each number of labels and model, whose `risks` are fits by scored rows.

    The AUROC is the mean over fits and folds. `lead` is the first model's, less the row's own.
    Censoring is estimated from all the folds together, and again in each draw.
    """
    keys = list(risks)
    first_places = [keys.index((n_labels, keys[0][1])) for n_labels, _ in keys]
    folds = [np.flatnonzero(fold == number) for number in np.unique(fold)]
    case, weight = target.outcome.scoring_labels(target.horizon)

    def figures(weights: np.ndarray) -> np.ndarray:
        """Return a row for each row of weights: every AUROC, and then every lead."""
        parts = [(rows, weights.take(rows, axis=1)) for rows in folds]
        means = np.empty((len(weights), len(keys)))
        for i, fits in enumerate(risks.values()):
            each = [
                weighted_auc(case[rows], risk[rows], own) for risk in fits for rows, own in parts
            ]
            means[:, i] = pd.DataFrame(each).mean()  # Skips a fold that is left with one class.
        return np.hstack([means, means[:, first_places] - means])

    def of_draws(counts: np.ndarray) -> np.ndarray:
        if (weight == 1).all():
            return figures(counts)
        return figures(np.array([_weights_in(own, target) for own in counts]))

    scores, leads = figures(weight[None]).reshape(2, -1)
    errors = bootstrap_errors(of_draws, target.patients, np.random.default_rng(seed))
    score_errors, lead_errors = errors.to_numpy().reshape(2, -1)
    rows = []
    for i, key in enumerate(keys):
        score_limits = share_limits(scores[i], score_errors[i])
        rows.append([*key, scores[i], *score_limits, leads[i], *limits(leads[i], lead_errors[i])])
    return pd.DataFrame(rows, columns=_COLUMNS)


def _weights_in(counts: np.ndarray, target: Target) -> np.ndarray:
    """Return each row's weight in a draw that has it `counts` times."""
    weights = np.zeros(len(counts))
    is_drawn = counts > 0
    cohort = Scored(target.outcome, np.zeros(len(counts)), target.horizon, target.patients)
    weights[is_drawn] = cohort[is_drawn].labels(counts[is_drawn])[1]
    return weights
