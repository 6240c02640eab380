"""The likely truth behind noisy counts. It looks at no patient, so it costs no budget."""

import numpy as np
from scipy.special import softmax

# What a cell may hold, as a multiple of what was expected there.
# The last stands for anything at all.
_RATIOS = np.r_[0, 2.0 ** np.linspace(-5, 6, 45), 1]
_START = np.r_[0.25, 0.7 * softmax(-np.abs(np.log(_RATIOS[1:-1])) / 1.5), 0.05]
# The start weighs as much as this many cells.
_TRUST = 3


def denoise(counts: np.ndarray, spread: float, expected: np.ndarray) -> np.ndarray:
    """Return each cell's posterior mean, with the prior learnt from all the cells.

    Cutting negative counts off at zero would fill every empty cell with half its noise. Here a
    sparse table stays sparse, and one that is as expected stays smooth.
    """
    seen, options = counts.reshape(-1, 1), expected.reshape(-1, 1) * _RATIOS
    # The options lie 19% apart, so each stands for a range.
    blur = spread**2 + (0.09 * options) ** 2
    blur[:, -1] += counts.max() ** 2
    likelihood = softmax(-((seen - options) ** 2) / (2 * blur) - np.log(blur) / 2, axis=1) + 1e-300
    prior = _START
    for _ in range(30):
        found = prior * ((1 / (likelihood @ prior)) @ likelihood)
        prior = (found + _TRUST * _START) / (len(seen) + _TRUST)
    means = options + (1 - spread**2 / blur) * (seen - options)
    posterior = (likelihood * means) @ prior / (likelihood @ prior)
    return np.maximum(posterior, 1e-9).reshape(counts.shape)
