"""The directions in which vectors vary, and how much of the budget each of them is worth."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import sparse
from scipy.optimize import isotonic_regression
from sklearn.utils import check_array, gen_batches
from sklearn.utils.extmath import randomized_svd

from ...guarantees import Allowance
from ._patients import Patients

# These are rules of thumb, and no guarantee rests on them.
# The values that are dense at once, and the most directions, bound the memory.
_BLOCK_VALUES = 2**22
_MOST_DIRECTIONS = 1024
# Vectors are clipped to the length that this share of the public ones stay within.
_UNCLIPPED = 0.99
# Chance does not explain more than this share of vectors that are both public and private.
_MOST_SHARED = 0.4
# A variance below this share of the whole is rounding.
_CONSTANT = 1e-12
# A direction keeps this share of its expected variance, or scaling would blow up mere noise.
_LEAST_VARIANCE = 1e-4
# Columns are taken for principal components if the first is this many times as wide as is typical.
_STEEP = 3
# Noise alone seldom has a mean square of over this many times its variance.
_NOISE_MARGIN = 1.5
# The shares of the budget for the mean and for the spreads.
_MEAN_SHARE, _SPREAD_SHARE = 0.02, 0.03


def clipped(X: Any, radius: float) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of rows in units of `radius`, each cut to length one. NaN counts as zero."""
    for rows in gen_batches(X.shape[0], max(_BLOCK_VALUES // X.shape[1], 1)):
        block = X[rows].toarray() if sparse.issparse(X) else X[rows]
        block = np.nan_to_num(block.astype(float), copy=False)
        # Without this, the square of a huge value would overflow.
        block /= np.maximum(abs(block).max(axis=1, keepdims=True), radius)
        block /= np.maximum(np.linalg.norm(block, axis=1, keepdims=True), 1)
        yield rows, block


def require_apart(X: Any, public: Any, radius: float) -> None:
    """Refuse public vectors that are plainly the private patients' own."""

    def singles(vectors: Any) -> np.ndarray:
        # Patients may well share a vector that recurs, as when their histories are empty.
        blocks = (block.astype(np.float32) for _, block in clipped(vectors, radius))
        keys, counts = np.unique(
            [hash(row.tobytes()) for b in blocks for row in b], return_counts=True
        )
        return keys[counts == 1]

    n_shared = len(np.intersect1d(singles(X), singles(public)))
    if n_shared > _MOST_SHARED * min(X.shape[0], public.shape[0]):
        raise ValueError(
            f"{n_shared} of the vectors in public are also in X, and no guarantee covers what is "
            "learnt from public. Give it other patients' vectors, or leave it out."
        )


@dataclass(frozen=True)
class Directions:
    """The radius to which vectors are clipped, and the moments of what that leaves."""

    radius: float
    # A column for each direction, or None for the vectors' own coordinates.
    axes: np.ndarray | None
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def unknown(cls, width: int) -> Self:
        """Expect vectors of length one around zero."""
        return cls(1.0, None, np.zeros(width), np.full(width, 1 / width))

    @classmethod
    def of_public(cls, public: Any, width: int) -> Self:
        """Find the principal components of public patients' vectors."""
        public = check_array(public, "csr", dtype=float, ensure_min_samples=2, input_name="public")
        if public.shape[1] != width:
            raise ValueError(
                f"public has {public.shape[1]} columns, and X has {width}. Make both with the same "
                "embedder."
            )
        norm = sparse.linalg.norm if sparse.issparse(public) else np.linalg.norm
        radius = float(np.quantile(norm(public, axis=1), _UNCLIPPED)) or 1.0
        rows = np.vstack([block for _, block in clipped(public, radius)])
        mean = rows.mean(axis=0)
        rows -= mean
        if width <= _MOST_DIRECTIONS:
            axes = np.linalg.eigh(rows.T @ rows)[1][:, ::-1]
        else:
            axes = randomized_svd(rows, _MOST_DIRECTIONS, random_state=0)[2].T
        variances = (rows @ axes).var(axis=0)
        if variances.sum() < _CONSTANT:
            raise ValueError("The vectors in public are all the same, so they show no direction.")
        return cls(radius, axes, mean @ axes, variances)

    def centred(self, X: Any) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield blocks of clipped rows along the directions, less their means."""
        for rows, block in clipped(X, self.radius):
            yield rows, (block if self.axes is None else block @ self.axes) - self.means

    def measured(self, X: Any, patients: Patients, size: float, allowance: Allowance) -> Self:
        """Move the moments towards those of about `size` private patients, as the noise allows."""

        def mean_of(directions: Self, change: Any, share: float) -> tuple[np.ndarray, float]:
            unit = np.sqrt(self.variances.sum())
            blocks = ((rows, change(block) / unit) for rows, block in directions.centred(X))
            noisy = patients.total(blocks, allowance.part(share))
            return noisy * unit / size, allowance.spread(share) * unit / size

        moved = replace(self, means=self.means + _shrunk(*mean_of(self, np.positive, _MEAN_SHARE)))
        # A square is too small to be seen through the noise, and an absolute value is not.
        deviations, noise = mean_of(moved, np.abs, _SPREAD_SHARE)
        variances = np.pi / 2 * self._smoothed(deviations, noise) ** 2
        least = _LEAST_VARIANCE * self.variances + _CONSTANT * self.variances.sum()
        return replace(moved, variances=np.maximum(variances, least))

    def _smoothed(self, deviations: np.ndarray, noise: float) -> np.ndarray:
        """Return mean absolute deviations, from noisy ones and from what was to be expected."""
        if self.axes is None:
            expected = _falling(deviations).clip(noise / len(deviations) ** 0.5)
            typical = np.sqrt(np.mean(expected**2))
            if expected[0] < _STEEP * typical:
                # Correlated columns can be narrow and yet add up to a wide direction.
                return np.full(len(deviations), typical)
        else:
            expected = np.sqrt(2 / np.pi * self.variances)
        return np.maximum(expected + _shrunk(deviations - expected, noise), 0)


def _falling(values: np.ndarray) -> np.ndarray:
    return isotonic_regression(values, increasing=False).x


def _shrunk(values: np.ndarray, noise: float) -> np.ndarray:
    """Keep of each value the share that its neighbours' squares show not to be noise."""
    least = _NOISE_MARGIN * noise**2
    return values * (1 - least / np.maximum(_falling(values**2), least))


def allotted(priors: np.ndarray, sampling: float, privacy: float) -> np.ndarray:
    """Share a squared length of one among the directions, so that their errors sum to the least.

    A direction's effect has the prior variance v. With the share s, it is measured with the
    variance ``sampling + privacy / s``. What is learnt of it is then v^2 s / ((v + sampling) s +
    privacy). The sum of those is greatest where each that gets a share has the same slope in s.
    """
    widest = np.argsort(-priors, kind="stable")[:_MOST_DIRECTIONS]
    prior = priors[widest]
    levels = (1 + np.cumsum(privacy / (prior + sampling))) / np.cumsum(prior / (prior + sampling))
    n_used = max(np.sum(prior * levels > privacy), 1)
    shares = np.zeros(len(priors))
    shares[widest] = (prior * levels[n_used - 1] - privacy).clip(0) / (prior + sampling)
    return shares
