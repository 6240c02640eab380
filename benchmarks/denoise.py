"""Learning with the known noise: each report becomes its expected true value.

This did not raise AUC, so it is not part of skgraph. local_noise.py measures it.
"""

import numpy as np
import pandas as pd

import skgraph as sg
from skgraph.privacy.noise._channels import GRID_STEPS, NumberChannel

SUPPORT = np.linspace(0, GRID_STEPS, 21)


def likelihood(channel, reports):
    """Return, up to a factor for each report, its chance under each true value."""
    if not isinstance(channel, NumberChannel):
        is_true = reports[:, None] == np.arange(len(channel.domain.options))
        return np.where(is_true, 1, np.exp(-channel.epsilon))
    gaps, epsilon = np.nan_to_num(reports)[:, None] - SUPPORT, channel._share
    if channel.mechanism == "piecewise":
        half = SUPPORT[1] / 2
        inside = np.clip(gaps + half, 0, channel._width) - np.clip(gaps - half, 0, channel._width)
        chance = inside / (2 * half) * -np.expm1(-epsilon) + np.exp(-epsilon)
    else:
        gaps = np.abs(gaps)
        chance = np.exp(-epsilon / GRID_STEPS * (gaps - gaps.min(axis=1, keepdims=True)))
    return np.where(np.isnan(reports)[:, None], 1, chance)


class Denoising:
    """A channel that estimates its column's distribution from the first reports it sees."""

    def __init__(self, channel):
        self.channel, self.domain, self.report, self.prior = (
            channel,
            channel.domain,
            channel.report,
            None,
        )

    def values(self, reports, asked):
        """Return each row's expected true value: the prior's, if it was not asked."""
        picks = np.full(len(reports), -1)
        picks[asked], distinct = pd.factorize(reports[asked], use_na_sentinel=False)
        chances, counts = likelihood(self.channel, distinct), np.bincount(picks[asked])
        if self.prior is None:
            self.prior = np.full(chances.shape[1], 1 / chances.shape[1])
            # Expectation maximisation, with one patient added to each value.
            for _ in range(200):
                self.prior = self.prior * ((counts / (chances @ self.prior)) @ chances) + 1
                self.prior /= self.prior.sum()
        posterior = np.vstack([chances, np.ones_like(self.prior)]) * self.prior
        posterior /= posterior.sum(axis=1, keepdims=True)
        if isinstance(self.channel, NumberChannel):
            return (
                self.domain.low
                + np.ptp(self.domain.written) * (posterior @ SUPPORT)[picks] / GRID_STEPS
            )
        sets = [sg.CategorySet(dict(zip(self.domain.options, p, strict=True))) for p in posterior]
        return np.array(sets, dtype=object)[picks]


def denoise(privatizer):
    """Make a fitted LaplacePrivatizer denoise what it returns."""
    privatizer._channels = {name: Denoising(item) for name, item in privatizer._channels.items()}
