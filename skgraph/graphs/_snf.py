"""G2: patients linked by similarity network fusion."""

from collections.abc import Hashable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.utils import Tags

from ..containers import CohortGraph, select_columns, with_traits
from ..utils import check_count, check_flag, check_number, check_size
from ._builder import BaseGraphBuilder, as_features, new_encoder
from ._fusion import View, averaged, cross_view, diffuse
from ._nearest import is_approximate

_MOST_DENSE = 10_000
_CANDIDATES, _MOST_WIDE = 100, 20_000


class SNFGraphBuilder(BaseGraphBuilder):
    """Link patients by fusing one similarity network for each view of their columns.

    In each round, every view's network is passed through the neighbourhoods of the others, so
    that links which several views support grow stronger. A new patient takes the last round
    against the fitted networks, which do not change. With one view there is nothing to fuse,
    and the links are that view's nearest neighbours. The links do not depend on a view's scale,
    and their weights stay spread over the neighbours however many columns it has.

    ``fit_transform`` links the training rows to each other and leaves each row itself out;
    ``transform`` treats every row as a new patient. So ``fit(X).transform(X)`` differs from
    ``fit_transform(X)``; see :meth:`CohortGraph.for_training`.

    Parameters
    ----------
    views : list of lists of column names, optional
        By default one view of all columns. Columns in no view are still node features. A name may
        be a pattern, such as ``"mirna.*"``. For principal components, which must not be
        standardised, give ``encoder=FunctionTransformer()``.
    n_neighbors : int, default=20
        Size of a neighbourhood within a view, and the most links of a patient after fusion.
    mu : float, default=0.5
        Width of the kernel, relative to how much a patient's neighbours differ in distance. A
        smaller one gives more of the weight to the nearest.
    n_iter : int, default=5
        Rounds of fusion. Each leaves less of the starting networks. 0 takes their plain mean, as
        the survival paper's Algorithm 1 does, and discounts no distance.
    weighted : bool, default=True
        Weigh a link by its fused similarity. With False all weigh the same, as in that paper.
    n_candidates : int, "auto" or None, default="auto"
        Similarities kept for each patient between rounds, at least `n_neighbors`. "auto" is 100, or
        that least number above 20,000 patients. None keeps all: the dense algorithm, which is
        limited to 10,000 patients.
    search : {"auto", "exact", "approximate"}, default="auto"
        "exact" takes time that grows with the square of the patients, and is limited to 200,000.
        "approximate" uses faiss, and can miss a neighbour. "auto" takes it above 20,000,
        or above 200,000 without the extra ``skgraph[approximate]``.
    encoder : transformer, optional
        Turns the table, and each view, into features; :class:`TableEncoder` by default.

    Attributes
    ----------
    encoder_ : transformer
        The fitted encoder.
    reference_ : object
        The graph of the training rows; see :class:`CohortGraph`. It holds those rows, encoded.

    Notes
    -----
    In each view, a patient's gap to another is their squared Euclidean distance, less that to the
    patient's nearest neighbour. The affinity is ``exp(-gap / (4 mu g))``, where g is the mean gap
    of the patient's neighbours. In a view of over ten features, the squared distance to a patient
    is first reduced by that patient's mean squared distance to their ``3 * n_neighbors`` nearest,
    by at most twice the median such discount.

    Each view has two matrices whose rows add up to one. S puts half of a row's weight on the
    patient, and shares the rest among their neighbours by affinity. P puts two fifths on the
    patient, or a quarter in a wide view. A round sets each view's P to ``S @ mean(P of the other
    views) @ S.T``, and scales it again. In the last round the first S holds only the neighbours, as
    a new patient's row does. The largest entries of the mean P become the links, which are not made
    symmetric.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction. Graph G2.
    .. [2] B. Wang, A. Mezlini, F. Demir, M. Fiume, Z. Tu, M. Brudno, B. Haibe-Kains and
       A. Goldenberg (2014). Similarity network fusion for aggregating data types on a genomic
       scale. Nature Methods 11, 333-337.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(200, random_state=0)
    >>> builder = sg.SNFGraphBuilder([["age", "sex"], ["marker", "stage"]], n_neighbors=10)
    >>> builder.fit(X[:150]).transform(X[150:])
    <CohortGraph: 50 patients, 1 relations, mean degree 10.0>
    """

    def __init__(
        self,
        views: Sequence[Sequence[Hashable]] | None = None,
        *,
        n_neighbors: int = 20,
        mu: float = 0.5,
        n_iter: int = 5,
        weighted: bool = True,
        n_candidates: int | str | None = "auto",
        search: str = "auto",
        encoder: Any = None,
    ) -> None:
        self.views = views
        self.n_neighbors = n_neighbors
        self.mu = mu
        self.n_iter = n_iter
        self.weighted = weighted
        self.n_candidates = n_candidates
        self.search = search
        self.encoder = encoder

    def learn(self, table: pd.DataFrame, features: np.ndarray, y: Any) -> CohortGraph:
        """Fuse the views of the training rows into one graph."""
        check_count("n_neighbors", self.n_neighbors)
        check_count("n_iter", self.n_iter, 0)
        check_flag("weighted", self.weighted)
        check_number("mu", self.mu)
        n_candidates: Any = self.n_candidates
        if n_candidates == "auto":
            n_candidates = _CANDIDATES if len(table) <= _MOST_WIDE else self.n_neighbors
        if n_candidates is not None:
            check_count("n_candidates", n_candidates)
        if len(table) < 2:
            raise ValueError("A similarity network needs two patients, but X has 1 sample.")

        approximate = is_approximate(self.search, len(table))
        self._encoders = [(columns, new_encoder(self)) for columns in self._view_columns(table)]
        if self.n_candidates is None and len(self._encoders) > 1:
            remedy = "Give n_candidates a number, such as 100."
            check_size("n_candidates=None", "patients", len(table), _MOST_DENSE, remedy)
        points = [
            as_features(encoder.fit_transform(table[columns], y))
            for columns, encoder in self._encoders
        ] or [features]
        self._n_kept = self.n_neighbors
        if len(points) > 1:
            self._n_kept = max(self._n_kept, min(n_candidates or len(table), len(table)))
        is_fused = len(points) > 1 and self.n_iter > 0
        n_status = self._n_kept if is_fused else self.n_neighbors
        self._views = [
            View(view, self.n_neighbors, self.mu, n_status, approximate, is_fused=is_fused)
            for view in points
        ]
        self._others = self._fuse() if is_fused else []
        return CohortGraph.from_edges(features, self._links(points, own=True))

    def link(self, table: pd.DataFrame, features: np.ndarray) -> Any:
        """Link each row to the training rows by the fusion's last round."""
        points = [
            as_features(encoder.transform(table[columns])) for columns, encoder in self._encoders
        ] or [features]
        return self._links(points, own=False)

    def _view_columns(self, table: pd.DataFrame) -> list[list[Hashable]]:
        if self.views is None:
            return []
        views = list(self.views)
        if not views or not all(pd.api.types.is_list_like(view) and len(view) for view in views):
            raise ValueError(
                "views must be a list of lists of columns, such as [['age', 'sex'], ['stage']], "
                f"got {self.views!r}."
            )

        def meant(name: Hashable) -> list[Hashable]:
            is_pattern = isinstance(name, str) and name not in table
            found = [own for own in table if fnmatchcase(str(own), str(name))] if is_pattern else []
            return found or [name]

        named = ([own for name in view for own in meant(name)] for view in views)
        return [select_columns(table, view, "views") for view in named]

    def _fuse(self) -> list[sparse.csr_array]:
        """Run all rounds but the last, and return what each view hears from the others."""
        n_kept, kernels = self._n_kept, [view.neighborhoods() for view in self._views]
        others = cross_view([view.first_status for view in self._views])
        for _ in range(self.n_iter - 1):
            others = cross_view(
                [
                    view.status(diffuse([(kernel, status, kernel)], n_kept, n_kept, own=True))
                    for view, kernel, status in zip(self._views, kernels, others, strict=True)
                ]
            )
        return others

    def _links(self, points: list[np.ndarray], own: bool) -> sparse.csr_array:
        """Return the links of rows that each view places at `points`: with `own`, the fitted."""
        pairs = list(zip(self._views, points, strict=True))
        if len(pairs) > 1 and not self._others:
            networks = [view.affinities(rows, self._n_kept, own=own) for view, rows in pairs]
            links = averaged(networks, self.n_neighbors).sorted_indices()
        elif own:
            links = self._last_round([view.kernel for view in self._views], own)
        else:
            kernels = [view.affinities(rows, self.n_neighbors, own=own) for view, rows in pairs]
            links = self._last_round(kernels, own)
        return links if self.weighted else links.sign()

    def _last_round(self, kernels: list[sparse.csr_array], own: bool) -> sparse.csr_array:
        if not self._others:
            return kernels[0]
        fitted = [view.neighborhoods() for view in self._views]
        terms = zip(kernels, self._others, fitted, strict=True)
        return diffuse(list(terms), self._n_kept, self.n_neighbors, own=own).sorted_indices()

    def __sklearn_tags__(self) -> Tags:
        return with_traits(super().__sklearn_tags__(), grid={"n_neighbors": [20, 10]})
