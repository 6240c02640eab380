"""From noisy reports back towards true values. It reads only reports, so it costs no privacy."""

from typing import Any

import numpy as np
import pandas as pd

from ._channels import Channel

_ROUNDS = 200


def deconvolve(channel: Channel, reports: np.ndarray) -> np.ndarray:
    """Estimate the distribution of a column's true values, by expectation maximisation."""
    rows, distinct = pd.factorize(reports, use_na_sentinel=False)
    chances, counts = channel.likelihood(distinct), np.bincount(rows)
    prior = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(_ROUNDS):
        # One patient added to each value keeps weak evidence from ruling any out.
        prior = prior * ((counts / (chances @ prior)) @ chances) + 1
        prior /= prior.sum()
    return prior


def denoised(channel: Channel, prior: np.ndarray, reports: np.ndarray, asked: np.ndarray) -> Any:
    """Return each row's expected true value: the prior's, if it was not asked."""
    picks = np.full(len(reports), -1)
    picks[asked], distinct = pd.factorize(reports[asked], use_na_sentinel=False)
    posterior = np.vstack([channel.likelihood(distinct), np.ones_like(prior)]) * prior
    return channel.expected(posterior / posterior.sum(axis=1, keepdims=True))[picks]
