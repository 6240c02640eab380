"""Outcomes drawn so that an analysis of them finds the model's effects, and little chance."""

import numpy as np
from sklearn.utils import gen_batches

from ...survival import Outcome
from ._follow_up import FollowUp

_N_DRAWS = 4
_N_BLOCKS = 1000


def draw_balanced(
    follow_up: FollowUp, terms: np.ndarray, scores: np.ndarray, rng: np.random.Generator
) -> Outcome:
    """Draw a few outcomes for each patient, and keep the one that evens out the earlier ones.

    Independent draws would add a second sampling error to the real cohort's, which a researcher's
    intervals know nothing of.
    """
    hazards = follow_up.hazards(scores)
    draws = [follow_up.draw(hazards, rng) for _ in range(_N_DRAWS)]
    by_interval = np.stack([follow_up.residuals(hazards, draw) for draw in draws])
    slopes = np.stack([follow_up.by_score(residuals) for residuals in by_interval])
    slopes /= slopes.std(axis=(0, 1)) + 1e-9
    # A curve adds up its intervals' errors, and matters as much as all the effects together.
    by_interval = by_interval.cumsum(axis=2)
    by_interval /= by_interval.std(axis=(0, 3), keepdims=True) + 0.05
    by_interval *= np.sqrt((terms**2).sum(axis=1).mean() / len(follow_up.ends) + 1)
    effect_error, curve_error = (
        np.zeros((terms.shape[1], follow_up.n_scores)),
        np.zeros(hazards.shape[:2]),
    )
    chosen = np.zeros(len(terms), dtype=int)
    for block in gen_batches(len(terms), len(terms) // _N_BLOCKS + 1):
        rows = np.arange(block.start, block.stop)
        worsens = (slopes[:, block] * (terms[block] @ effect_error)).sum(axis=2)
        worsens += np.einsum("dwip,wi->dp", by_interval[..., block], curve_error)
        chosen[block] = best = worsens.argmin(axis=0)
        effect_error += terms[block].T @ slopes[best, rows]
        curve_error += by_interval[best, :, :, rows].sum(axis=0)
    return Outcome.of(np.stack([draw.y for draw in draws])[chosen, np.arange(len(chosen))])
