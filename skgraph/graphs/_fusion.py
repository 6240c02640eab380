"""The equations of similarity network fusion, on sparse matrices.

Each view has a kernel S over a patient's nearest neighbours and a status matrix P. A round
replaces each view's P by ``S @ mean(P of the other views) @ S.T``.
"""

from collections.abc import Sequence

import numpy as np
from scipy import sparse
from scipy.special import softmax

from ..containers._neighbors import GRID, as_sparse, row_blocks, top_products


class View:
    """The training patients as one group of columns places them."""

    def __init__(self, points: np.ndarray, n_neighbors: int, mu: float, n_kept: int) -> None:
        self.points, self.n_neighbors, self.mu = points, n_neighbors, mu
        self.step = float(np.linalg.norm(points.astype(float), axis=1).max() or 1) / GRID
        columns, distances = self._nearest(points, n_kept, own=True)
        self.radius = distances[:, :n_neighbors].mean(axis=1)
        self.kernel = self._affinity(columns[:, :n_neighbors], distances[:, :n_neighbors])
        self.first_status = with_self(self._affinity(columns, distances))

    def kernel_of(self, points: np.ndarray) -> sparse.csr_array:
        """Return the rows of S for new patients."""
        return self._affinity(*self._nearest(points, self.n_neighbors, own=False))

    def _nearest(self, points: np.ndarray, k: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        queries, reference = (np.rint(p.astype(float) / self.step) for p in (points, self.points))
        offset = -(reference**2).sum(axis=1) / 2
        columns, scores = top_products(queries, reference, k, own=own, offset=offset)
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
    n_rows, n_columns = terms[0][0].shape
    terms = [(rows, status, kernel.T.tocsr()) for rows, status, kernel in terms]
    blocks = []
    for block in row_blocks(n_rows, n_columns):
        total = 0
        for rows, status, transposed in terms:
            product = _keep_largest(rows[block] @ status, n_kept) @ transposed
            row = np.repeat(np.arange(product.shape[0]), np.diff(product.indptr))
            if own:
                product.data[product.indices == row + block.start] = 0
            mass = np.bincount(row, weights=product.data)
            product.data /= np.where(mass > 0, mass, 1)[row] * len(terms)
            total = total + product
        blocks.append(_keep_largest(total, n_out))
    return sparse.vstack(blocks, format="csr")


def _keep_largest(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    # Row by row, so that ties fall the same way in any batch.
    columns = np.zeros((matrix.shape[0], k), dtype=matrix.indices.dtype)
    weights = np.zeros((matrix.shape[0], k))
    for row, (start, stop) in enumerate(zip(matrix.indptr[:-1], matrix.indptr[1:], strict=True)):
        values, indices = matrix.data[start:stop], matrix.indices[start:stop]
        if len(values) > k:
            near = np.flatnonzero(values >= np.partition(values, -k)[-k])
            best = near[np.lexsort((indices[near], -values[near]))[:k]]
            values, indices = values[best], indices[best]
        columns[row, : len(values)], weights[row, : len(values)] = indices, values
    return as_sparse(columns, weights, matrix.shape[1])
