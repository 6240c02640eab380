"""InfoGraph as a scikit-learn transformer, trained through skgraph's adapter."""

import functools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Self

import numpy as np
import torch
from sklearn.preprocessing import StandardScaler
from sklearn.utils import check_scalar, gen_batches

import skgraph as sg

from ._base import Embedder, adjacency, node_labels, owners, positions
from ._network import Graphs, InfoGraph, jensen_shannon_loss


class InfoGraphEmbedder(sg.NestedParamsMixin, Embedder):
    """Learn a vector for each graph without labels, by matching graphs with their own nodes.

    A node's input is its code, or its in-degree if there are no codes, and any continuous features.
    Messages are weighted by the edges' weights, which the paper's graphs lack.

    Parameters
    ----------
    hidden_size : int, default=32
    n_layers : int, default=3
        A vector has `hidden_size` values a layer.
    max_epochs : int, default=20
        0 gives the untrained control.
    batch_size : int, default=128
        Graphs in a step. Memory grows with this times their nodes.
    learning_rate : float, default=0.01
    optimizer : class, optional
        One of torch's, or your own. By default Adam.
    callbacks : list, optional
        skorch's, or your own. No graphs are held out, so they can watch only ``train_loss``.
    device : str, default="auto"
        "auto" takes a CUDA device if there is one.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int or RandomState, optional
    **nested
        As in skorch: ``optimizer__momentum=0.9``, or ``callbacks__NAME__gamma=0.5``.

    Attributes
    ----------
    weights_ : dict of ndarray
    history_ : list of dict
        ``epoch``, ``train_loss``, and the numbers that callbacks record.

    Examples
    --------
    >>> import skgraph as sg
    >>> from skgraph_baselines import InfoGraphEmbedder
    >>> histories, _ = sg.make_histories(50, n_events=10, random_state=0)
    >>> graphs = sg.EHRGraphBuilder().fit_transform(histories)
    >>> InfoGraphEmbedder(max_epochs=2).fit_transform(graphs).shape
    (50, 96)
    """

    # A model that was saved without these has neither.
    optimizer: Any = None
    callbacks: Any = None

    def __init__(
        self,
        *,
        hidden_size: int = 32,
        n_layers: int = 3,
        max_epochs: int = 20,
        batch_size: int = 128,
        learning_rate: float = 0.01,
        optimizer: Any = None,
        callbacks: list[Any] | None = None,
        device: str = "auto",
        verbose: int = 0,
        random_state: Any = None,
        **nested: Any,
    ) -> None:
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.optimizer = optimizer
        self.callbacks = callbacks
        self.device = device
        self.verbose = verbose
        self.random_state = random_state
        self.set_nested(nested)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on a GraphSet or PyG graphs. `y` is ignored."""
        for name, least in (("hidden_size", 1), ("n_layers", 1), ("batch_size", 2)):
            check_scalar(getattr(self, name), name, Integral, min_val=least)
        graphs = self._graphs(X, reset=True)
        if len(graphs) < 2:
            raise ValueError("InfoGraph learns by telling graphs apart, so it needs two or more.")
        self._labels = np.unique(node_labels(graphs))
        self._scaler = None
        if graphs.features is not None:
            self._scaler = StandardScaler().set_output(transform="default").fit(graphs.features)
        n_features = getattr(self._scaler, "n_features_in_", 0)
        self._sizes = (len(self._labels), n_features, self.hidden_size, self.n_layers)
        self._n_features_out = self.hidden_size * self.n_layers
        self.weights_, self.history_ = sg.train_module(
            functools.partial(InfoGraph, *self._sizes),
            jensen_shannon_loss,
            _Epoch(graphs, self.batch_size, self._tensors),
            max_epochs=self.max_epochs,
            learning_rate=self.learning_rate,
            random_state=self.random_state,
            device=self.device,
            verbose=self.verbose,
            **self.training_params(),
        )
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Return a vector for each graph, as 32-bit floats."""
        graphs = self._graphs(X, reset=False)
        module = functools.partial(InfoGraph, *self._sizes)
        network = sg.restore_module(module, self.weights_, self.device)
        vectors = []
        for rows in gen_batches(len(graphs), self.batch_size):
            batch = self._tensors(graphs[rows], torch.float64)
            batch = Graphs(*(part.to(network.features.device) for part in batch))
            vectors.append(network.encode(batch)[1].float().cpu().numpy())
        return np.vstack(vectors)

    def _tensors(self, graphs: sg.GraphSet, dtype: torch.dtype = torch.float32) -> Graphs:
        labels = positions(self._labels, node_labels(graphs)) + 1
        features = np.empty((len(labels), 0))
        if self._scaler is not None:
            features = self._scaler.transform(graphs.features)
        weights = np.ones(len(graphs.edges)) if graphs.weights is None else graphs.weights
        entries = adjacency(graphs, weights).tocoo()
        matrix = torch.sparse_coo_tensor(
            torch.tensor(np.array(entries.coords)),
            torch.tensor(entries.data, dtype=dtype),
            entries.shape,
            is_coalesced=True,
            check_invariants=False,
        )
        inputs = torch.tensor(features, dtype=dtype)
        return Graphs(torch.tensor(labels), inputs, matrix, torch.tensor(owners(graphs)))


@dataclass
class _Epoch:
    """Batches drawn afresh on each pass, of even sizes so that none holds a graph alone."""

    graphs: sg.GraphSet
    batch_size: int
    tensors: Callable[[sg.GraphSet], Graphs]

    def __len__(self) -> int:
        return min(math.ceil(len(self.graphs) / self.batch_size), len(self.graphs) // 2)

    def __iter__(self) -> Iterator[tuple[Graphs, torch.Tensor]]:
        for rows in torch.randperm(len(self.graphs)).tensor_split(len(self)):
            batch = self.tensors(self.graphs[rows.numpy()])
            yield batch, batch.owners
