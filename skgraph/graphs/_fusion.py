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

# A view of up to this many features has few hubs, and is spared the second search.
_NARROW = 10
# No discount exceeds this multiple of the median, or rare patients would become the hubs.
_MOST_DISCOUNT = 2
# These were chosen on generated views; see benchmarks/fusion.py.
_WIDTH = 4  # The kernel's width at mu=1, in mean gaps.
_DISCOUNT_REACH = 3  # The neighbourhoods over which a patient's discount is averaged.
_OWN_IN_KERNEL = 0.5  # A patient's own share of their row of S.
# And of P. A wide view's neighbours are less certain, so its patients hear more from the others.
_OWN_IN_STATUS, _OWN_IN_WIDE_STATUS = 0.4, 0.25
# Gaps below this share of the squared distance are rounding, and count as ties.
_ROUNDING = 1e-4


class View:
    """The training patients as one group of columns places them."""

    # Only a stored view has this, whose kernel is scaled by it.
    radius: np.ndarray | None = None

    def __init__(
        self,
        points: np.ndarray,
        n_neighbors: int,
        mu: float,
        n_kept: int,
        approximate: bool,
        *,
        is_fused: bool,
    ) -> None:
        self.points, self.n_neighbors, self.mu = points, n_neighbors, mu
        self.own_share = _OWN_IN_KERNEL
        self.lift: np.ndarray | None = None
        self.step = float(np.linalg.norm(points.astype(float), axis=1).max() or 1) / GRID
        self.search = Nearest(self._snapped(points), approximate)
        if is_fused and points.shape[1] > _NARROW:
            _, squared = self._nearest(points, _DISCOUNT_REACH * n_neighbors, own=True)
            self.lift = hub_lift(squared)
            self.search = Nearest(self._snapped(points, self.lift), approximate)
        columns, squared = self._nearest(points, n_kept, own=True)
        self.kernel = self._affinity(columns[:, :n_neighbors], squared[:, :n_neighbors])
        self.first_status = self.status(self._affinity(columns, squared))

    def affinities(self, points: np.ndarray, k: int, *, own: bool) -> sparse.csr_array:
        """Return each row's affinities to its `k` nearest training rows, which add up to one."""
        return self._affinity(*self._nearest(points, k, own))

    def neighborhoods(self) -> sparse.csr_array:
        """Return S, in which each training patient is among their own neighbours."""
        return with_self(self.kernel, self.own_share) if self.own_share else self.kernel

    def status(self, others: sparse.csr_array) -> sparse.csr_array:
        """Return P, from each training patient's weights on the others."""
        return with_self(others, _OWN_IN_STATUS if self.lift is None else _OWN_IN_WIDE_STATUS)

    def _snapped(self, points: np.ndarray, lift: np.ndarray | None = None) -> np.ndarray:
        snapped = np.rint(points.astype(float) / self.step)
        return snapped if lift is None else np.column_stack([snapped, lift])

    def _nearest(self, points: np.ndarray, k: int, own: bool) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's `k` nearest training rows, and the squared distances, in steps."""
        queries = self._snapped(points, None if self.lift is None else np.zeros(len(points)))
        reference = self._snapped(self.points, self.lift)
        offset = -(reference**2).sum(axis=1) / 2
        columns, scores = self.search.top(queries, reference, k, own, offset)
        return columns, np.maximum((queries**2).sum(axis=1, keepdims=True) - 2 * scores, 0)

    def _affinity(self, columns: np.ndarray, squared: np.ndarray) -> sparse.csr_array:
        if self.radius is None:
            exponents = log_affinity(squared, self.n_neighbors, self.mu)
        else:
            # The earlier kernel: exp(-d^2 / (mu * e)), where e is the mean of d and both radii.
            distances = self.step * np.sqrt(squared)
            radius = distances[:, : self.n_neighbors].mean(axis=1, keepdims=True)
            scale = np.maximum((radius + self.radius[columns] + distances) / 3, self.step)
            exponents = -(distances**2) / (self.mu * scale)
        return as_sparse(columns, softmax(exponents, axis=1), len(self.points))


def log_affinity(squared: np.ndarray, n_neighbors: int, mu: float) -> np.ndarray:
    """Return log W(i, j) = -gap(i, j) / (4 * mu * the mean gap of i's neighbours).

    A gap is a squared distance less the row's least, which comes first. So neither the data's
    scale nor the noise that many columns add to every distance changes the weights.
    """
    least = squared[:, :1]
    gaps = squared - least
    usual = np.maximum(gaps[:, :n_neighbors].mean(axis=1, keepdims=True), _ROUNDING * least + 1)
    return -gaps / (_WIDTH * mu * usual)


def hub_lift(squared: np.ndarray) -> np.ndarray:
    """Return one more coordinate for each patient, from the squared distances to their neighbours.

    In a wide view a few central patients, the hubs, are nearest to everyone. So the squared
    distance to a patient is discounted by their own mean one. Seen from a coordinate of zero,
    this one does that, up to a constant, and the search stays Euclidean.
    """
    discount = squared.mean(axis=1)
    discount = np.minimum(discount, _MOST_DISCOUNT * np.median(discount))
    return np.rint(np.sqrt(discount.max() - discount))


def with_self(others: sparse.csr_array, share: float) -> sparse.csr_array:
    """Put a share of each row's weight on the patient, and the rest on the others."""
    return sparse.csr_array((1 - share) * others + share * sparse.eye_array(others.shape[0]))


def averaged(networks: Sequence[sparse.csr_array], n_out: int) -> sparse.csr_array:
    """Return the plain mean of the views' networks, with the `n_out` largest in each row."""
    mean = sum(networks) / len(networks)
    return _largest_of_product(mean, sparse.eye_array(networks[0].shape[1]), n_out)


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
