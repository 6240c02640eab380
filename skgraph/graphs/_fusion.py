"""The equations of similarity network fusion, on sparse matrices.

Each view has a kernel S over a patient's nearest neighbours and a status matrix P. A round
replaces each view's P by ``S @ mean(P of the other views) @ S.T``.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax
from sparse_dot_topn import sp_matmul_topn

from ..containers import GRID, as_sparse
from ._nearest import Nearest


class View:
    """The training patients as one group of columns places them."""

    def __init__(
        self, points: np.ndarray, n_neighbors: int, mu: float, n_kept: int, approximate: bool
    ) -> None:
        self.points, self.n_neighbors, self.mu = points, n_neighbors, mu
        self.step = float(np.linalg.norm(points.astype(float), axis=1).max() or 1) / GRID
        self.search = Nearest(self._snapped(points), approximate)
        columns, distances = self._nearest(points, n_kept, own=True)
        self.radius = distances[:, :n_neighbors].mean(axis=1)
        self.kernel = self._affinity(columns[:, :n_neighbors], distances[:, :n_neighbors])
        self.first_status = with_self(self._affinity(columns, distances))

    def kernel_of(self, points: np.ndarray) -> sparse.csr_array:
        """Return the rows of S for new patients."""
        return self._affinity(*self._nearest(points, self.n_neighbors, own=False))

    def _snapped(self, points: np.ndarray) -> np.ndarray:
        return np.rint(points.astype(float) / self.step)

    def _nearest(self, points: np.ndarray, k: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        queries, reference = self._snapped(points), self._snapped(self.points)
        offset = -(reference**2).sum(axis=1) / 2
        columns, scores = self.search.top(queries, reference, k, own, offset)
        squared = (queries**2).sum(axis=1, keepdims=True) - 2 * scores
        return columns, self.step * np.sqrt(np.maximum(squared, 0))

    def _affinity(self, columns: np.ndarray, distances: np.ndarray) -> sparse.csr_array:
        """Return W(i, j) = exp(-d(i, j)^2 / (mu * e(i, j))), scaled to add up to one by row.

        e(i, j) is the mean of d(i, j) and of the two patients' mean distances to their neighbours.
        """
        radius = distances[:, : self.n_neighbors].mean(axis=1, keepdims=True)
        scale = np.maximum((radius + self.radius[columns] + distances) / 3, self.step)
        weights = softmax(-(distances**2) / (self.mu * scale), axis=1)
        return as_sparse(columns, weights, len(self.points))


def with_self(others: sparse.csr_array) -> sparse.csr_array:
    """Return P: half of a row's weight on the patient, half on the others."""
    return sparse.csr_array((others + sparse.eye_array(others.shape[0])) / 2)


def cross_view(statuses: Sequence[sparse.csr_array]) -> list[sparse.csr_array]:
    """Return for each view the mean status of the other views."""
    return [
        sum(status for other, status in enumerate(statuses) if other != view) / (len(statuses) - 1)
        for view in range(len(statuses))
    ]


Factors = tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]


def diffuse(terms: Sequence[Factors], n_kept: int, n_out: int, *, own: bool) -> sparse.csr_array:
    """Average ``rows @ P @ S.T`` over the (rows, P, S) in `terms`; keep `n_out` in each row.

    ``rows @ P`` keeps its `n_kept` largest, or the product would be nearly dense. Each product is
    scaled to add up to one by row, without the diagonal if `own`.
    """
    factors = []
    for rows, status, kernel in terms:
        heard = _largest_of_product(rows, status, n_kept)
        # The product's row sums and diagonal, without the product.
        total = heard @ kernel.sum(axis=0)
        mass = total - heard.multiply(kernel).sum(axis=1) if own else total
        mass = np.where(mass > 1e-9 * total, mass, 1) * len(terms)
        heard.data /= np.repeat(mass, np.diff(heard.indptr))
        factors.append(heard)
    transposed = sparse.hstack([kernel for _, _, kernel in terms], format="csr").T.tocsr()
    found = _largest_of_product(sparse.hstack(factors, format="csr"), transposed, n_out + own)
    return _without_own(found, n_out) if own else found


def _largest_of_product(
    left: sparse.csr_array, right: sparse.csr_array, k: int
) -> sparse.csr_array:
    """Keep each row's `k` largest entries. A row is summed alone, so the batch plays no part."""
    pair = sparse.csr_matrix(left), sparse.csr_matrix(right)
    return sparse.csr_array(sp_matmul_topn(*pair, min(k, right.shape[1]), threshold=0.0))


def _without_own(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """Drop the diagonal, and the least entry of a row that would still have more than `k`."""
    sizes = np.diff(matrix.indptr)
    row = np.repeat(np.arange(len(sizes), dtype=matrix.indices.dtype), sizes)
    matrix.data[matrix.indices == row] = 0
    starts = matrix.indptr[:-1][sizes > k]
    entries = starts[:, None] + np.arange(k + 1, dtype=starts.dtype)
    matrix.data[starts + matrix.data[entries].argmin(axis=1)] = 0
    matrix.eliminate_zeros()
    return matrix
