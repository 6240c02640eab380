"""The estimator that trains Graph Kernel Infomax and embeds graphs with it."""

import functools
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ...containers import (
    GRAPH_SET,
    NUMBERS,
    GraphSet,
    as_graph_set,
    offsets_of,
    with_flow,
    without_absent_types,
)
from ...utils import Seed, check_count, check_flag, check_number, check_option, listing
from ..convs import LayerMaker, layer_maker, require_graphs_apart
from ..training import NestedParamsMixin, predicting_device, resolve_device
from ._batch import Architecture
from ._coding import NodeCoding
from ._epoch import Overview, overview
from ._fitted import Fitted, grown
from ._layers import ENCODERS
from ._moments import Targets
from ._training import trained

# These numbers are rules of thumb.
# Nodes from which landmarks are drawn and the layers' moments are measured.
_CALIBRATION_NODES = 50_000
# Graphs from which the output's moments are measured.
_WHITENING_GRAPHS = 5_000
# With more codes than this, the landmarks blur the rare ones.
_MANY_CODES = 256


class GKIEmbedder(
    NestedParamsMixin, ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator
):
    """Learn a vector for each graph without labels, by Graph Kernel Infomax.

    A graph network embeds the nodes. At each layer a node is described by its closeness to learnt
    landmarks, under a Euclidean and a spherical kernel, and a graph by the sum over its nodes.
    Training makes the two views pick each other out among the graphs of a batch.

    If histories have values, the nodes are moments: a patient's events of one time step. Each
    moment passes a state on to the next, and training also forecasts from that state how long it is
    until each common code, and each high or low value, next comes [2]_. The vector then holds the
    states, the latest values, and how abnormal the results are and are expected to become.

    It takes a :class:`GraphSet`, or a list or dataset of PyG ``Data`` or ``HeteroData``, as
    :meth:`GraphSet.from_pyg` reads them. A graph's vector does not depend on the graphs that are
    transformed with it. The paper's settings, which differ from the defaults, are
    given in ``docs/methods/papers.md``.

    Parameters
    ----------
    encoder : {"gcn", "gat", "gin"} or callable, default="gcn"
        The built-in layers are the quickest, and weight their messages by the edges' weights. Or
        give a PyG layer's class, such as ``GATv2Conv``, or any function from the sizes in and out
        to a layer. It gets the graphs' own nodes and edges, with no self-loop added. It gets the
        weights if it takes ``edge_weight``, or has ``edge_dim=1``, and else ignores them. A layer
        that lets one graph of a batch affect another is refused.
    n_layers : int, default=2
        Rounds of message passing. 0 is the control that ignores the edges.
    hidden_size : int, default=128
    n_landmarks : int, default=128
        For each layer. A vector has twice this many values a layer.
    landmark_init : {"nodes", "random"}, default="nodes"
        Start the landmarks at the embeddings of random nodes, or at random points.
    gamma : float, default=3.0
        Both kernels are exp(-gamma * distance).
    pseudo_inverse : bool, default=False
        Multiply by the pseudo-inverse of the landmarks' own kernel matrix (Nystrom's method).
    pooling : {"log", "sum", "mean"}, default="log"
        "log" is the logarithm of the sum, which keeps large graphs from dominating.
    include_inputs : bool, default=True
        Give landmarks to the nodes' own embeddings too, before any message: a layer 0.
    normalize : bool, default=True
        Standardise each layer's node embeddings, and what the projection heads take.
    whiten : bool, default=True
        Decorrelate each layer's values, append the standardised sum of each continuous node
        feature, and scale the vector to length one. The columns of a history's vector are then
        principal components, the strongest first. Otherwise return the pooled values.
    layer_decay : float, default=0.5
        When whitening, each layer is scaled by this against the one below. Raise it to 1 if
        structure matters as much as the codes.
    degree : bool or "auto", default="auto"
        Give each node its in-degree, one-hot, with degrees above 16 in bands. "auto" does so if the
        nodes have no codes and `n_layers` is not 0.
    temperature : float, default=0.2
        Of the contrastive losses.
    balance_loss : bool, default=True
        Average the losses over a graph's nodes, and contrast the nodes of every layer. Otherwise
        sum over nodes, and contrast the last layer's alone.
    clustering_weight : float, default=0.1
        The weight of the loss that draws the landmarks to the nodes.
    forecast_weight : float or "auto", default="auto"
        The weight of the forecasts' loss. 0 is the paper's loss alone. "auto" is 30 if the graphs
        have values, and otherwise 0. A number above 0 makes moments of any histories.
    count_weight : float or "auto", default="auto"
        When whitening the vectors of histories, how much the TF-IDF of their codes counts. It
        keeps the rare codes that a search relies on. "auto" is 1 if there are over 256 codes, and
        otherwise 0.
    loss_nodes : int or None, default=16
        The nodes of a graph, drawn afresh at each step, that stand for all in the losses over
        nodes. A moment counts as eight. None takes every node.
    dropout : float, default=0.2
        On the nodes' inputs. With a built-in layer, nodes of a batch whose inputs are equal share a
        mask. With moments, about twice this share of a patient's codes are hidden at each step.
    max_epochs : int or "auto", default="auto"
        "auto" is enough epochs for 260 batches, or with moments 900, and at most 50. 0 gives the
        untrained control.
    batch_size : int, default=128
        Graphs in a training step; fewer if they would have over 80,000 nodes.
    learning_rate : float, default=0.005
        With moments, the rate rises to this and then falls to nothing, unless `callbacks` has an
        ``LRScheduler``.
    optimizer : class, optional
        One of torch's, or your own. By default Adam.
    callbacks : list, optional
        skorch's, or your own. No graphs are held out, so give ``EarlyStopping`` and ``Checkpoint``
        a ``monitor`` of the training loss, and ``EpochScoring`` a function and ``on_train=True``.
        With ``use_caching=False``, that function can call ``net.predict(graphs)`` on any graphs,
        for their vectors before whitening.
    mixed_precision : bool, default=False
        Train the projection heads in bfloat16. The kernels and the vectors keep full precision.
    warm_start : bool, default=False
        Go on from the last fit, with a fresh optimiser. New codes are taken in, and the old ones
        are found by name. Set it in the builder too.
    device : str, default="auto"
        "auto" takes a CUDA device if there is one. If the GPU is absent, a fitted embedder
        transforms on the CPU.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, RandomState or None, default=None
    **nested
        As in skorch: ``encoder__heads=2``, ``optimizer__momentum=0.9``, or
        ``callbacks__NAME__gamma=0.5``.

    Attributes
    ----------
    history_ : list of dict
        For each epoch: ``epoch``, ``train_loss``, and its terms ``node_graph``, ``graph_graph``,
        ``clustering`` and perhaps ``forecast``; and the numbers that callbacks record.
    weights_ : dict of ndarray

    References
    ----------
    .. [1] H.-R. Yao, N. Cao, K. Russell, D.-C. Chang, O. Frieder and J. Fineman (2022).
       Self-supervised representation learning on electronic health records with Graph Kernel
       Infomax.
    .. [2] E. Steinberg, J. Fries, Y. Xu and N. Shah (2024). MOTOR: a time-to-event foundation model
       for structured medical records.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> histories, _ = sg.make_histories(100, n_events=10, random_state=0)
    >>> embed = make_pipeline(sg.EHRGraphBuilder(), sg.GKIEmbedder(max_epochs=2, random_state=0))
    >>> embed.fit_transform(histories).shape
    (100, 769)
    >>> from torch_geometric.nn import GATv2Conv
    >>> embedder = sg.GKIEmbedder(encoder=GATv2Conv, encoder__edge_dim=1, max_epochs=1)
    >>> embedder.fit_transform(embed[0].transform(histories[:20])).shape
    (20, 769)
    """

    prefixes = ("encoder", "optimizer", "callbacks")
    history_: list[dict[str, float]]
    _fitted: Fitted

    def __init__(
        self,
        *,
        encoder: str | LayerMaker = "gcn",
        n_layers: int = 2,
        hidden_size: int = 128,
        n_landmarks: int = 128,
        landmark_init: str = "nodes",
        gamma: float = 3.0,
        pseudo_inverse: bool = False,
        pooling: str = "log",
        include_inputs: bool = True,
        normalize: bool = True,
        whiten: bool = True,
        layer_decay: float = 0.5,
        degree: bool | str = "auto",
        temperature: float = 0.2,
        balance_loss: bool = True,
        clustering_weight: float = 0.1,
        forecast_weight: float | str = "auto",
        count_weight: float | str = "auto",
        loss_nodes: int | None = 16,
        dropout: float = 0.2,
        max_epochs: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float = 0.005,
        optimizer: Any = None,
        callbacks: list[Any] | None = None,
        mixed_precision: bool = False,
        warm_start: bool = False,
        device: str = "auto",
        verbose: int = 0,
        random_state: Seed = None,
        **nested: Any,
    ) -> None:
        self.encoder = encoder
        self.n_layers = n_layers
        self.hidden_size = hidden_size
        self.n_landmarks = n_landmarks
        self.landmark_init = landmark_init
        self.gamma = gamma
        self.pseudo_inverse = pseudo_inverse
        self.pooling = pooling
        self.include_inputs = include_inputs
        self.normalize = normalize
        self.whiten = whiten
        self.layer_decay = layer_decay
        self.degree = degree
        self.temperature = temperature
        self.balance_loss = balance_loss
        self.clustering_weight = clustering_weight
        self.forecast_weight = forecast_weight
        self.count_weight = count_weight
        self.loss_nodes = loss_nodes
        self.dropout = dropout
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.optimizer = optimizer
        self.callbacks = callbacks
        self.mixed_precision = mixed_precision
        self.warm_start = warm_start
        self.device = device
        self.verbose = verbose
        self.random_state = random_state
        self.set_nested(nested)

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the graphs `X`. `y` is ignored."""
        return self._fit(as_graph_set(X), self.warm_start)

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Train for `max_epochs` more on the graphs `X`, as ``fit`` does under `warm_start`.

        The optimizer and the callbacks start afresh, and the whitening is learnt from `X` alone.
        So vectors from before and after cannot be compared.
        """
        return self._fit(as_graph_set(X), warm=True)

    def fit_parts(self, parts: Sequence[GraphSet]) -> Self:
        """Train on graphs that come in parts, with only one of them in memory at a time."""
        if len(parts) == 1:
            return self.fit(parts[0])
        return self._fit_parts(parts, self.warm_start and hasattr(self, "history_"))

    def _fit(self, graphs: GraphSet, warm: bool) -> Self:
        graphs = without_absent_types(graphs)
        resumed = warm and hasattr(self, "history_")
        if resumed:
            known = self._fitted.coding.node_types
            new = [kind for kind in graphs.node_types or () if known and kind not in known]
            if new:
                raise ValueError(
                    f"Nodes of the type {listing(new)} cannot begin under warm_start. Fit a new "
                    "embedder."
                )
            graphs = graphs.with_node_types(known)
        return self._fit_parts([graphs], resumed)

    def _fit_parts(self, parts: Sequence[GraphSet], resumed: bool) -> Self:
        self._check_params()
        device = resolve_device(self.device)
        history = self.history_ if resumed else []
        # The epochs so far enter the seed, or a warm start would repeat their batches.
        seed = check_random_state(self.random_state).randint(2**31)
        rng = np.random.RandomState([seed, len(history)])
        seen = overview(parts, self.batch_size, seed)
        graphs = seen.sample
        start = self._resumed(seen, rng) if resumed else self._fresh(seen)
        order = rng.permutation(len(graphs))
        few = order[offsets_of(start.costs(graphs)[order])[:-1] < _CALIBRATION_NODES]
        fitted, history = trained(self, start, history, parts, seen, graphs[few], device, rng)
        if self.whiten:
            some = graphs[order[:_WHITENING_GRAPHS]]
            has_many = len(seen.codes) > _MANY_CODES
            counts = float(has_many if self.count_weight == "auto" else self.count_weight)
            fitted = fitted.whitened(some, self.layer_decay, counts, device)
        self._fitted = fitted
        self.history_ = history
        return self

    def _fresh(self, seen: Overview) -> Fitted:
        graphs = seen.sample
        targets = None
        if len(seen.measured) or self.forecast_weight not in ("auto", 0):
            if graphs.steps is None:
                raise ValueError(
                    "forecast_weight needs graphs with time steps, as EHRGraphBuilder makes them."
                )
            targets = Targets.learn(graphs, seen.measured)
        coding = NodeCoding.learn(graphs, seen.codes, of_patients=targets is not None)
        return Fitted(coding, self._architecture(coding), {}, {}, targets=targets)

    def _resumed(self, seen: Overview, rng: np.random.RandomState) -> Fitted:
        self._fitted.check(seen.sample, may_grow=True)
        wanted = self._architecture(self._fitted.coding)
        for name, value in self._fitted.spec._asdict().items():
            if _unwrapped(value) != _unwrapped(getattr(wanted, name)):
                raise ValueError(f"{name} cannot change under warm_start. Fit a new embedder.")
        if self._fitted.targets is None and self.forecast_weight not in ("auto", 0):
            raise ValueError("Forecasting cannot begin under warm_start. Fit a new embedder.")
        return grown(self._fitted, seen.sample, seen.codes, seen.measured, rng)

    def transform(self, X: Any) -> np.ndarray:
        """Return a vector for each of the graphs `X`, as 32-bit floats."""
        check_is_fitted(self)
        return self._fitted.embed(as_graph_set(X), predicting_device(self.device))

    @property
    def weights_(self) -> dict[str, np.ndarray]:
        """The encoder's weights and landmarks."""
        return self._fitted.weights

    @property
    def _n_features_out(self) -> int:
        return self._fitted.n_outputs

    def _check_params(self) -> None:
        check_option("landmark_init", self.landmark_init, ["nodes", "random"])
        check_option("pooling", self.pooling, ["log", "sum", "mean"])
        for name in ("pseudo_inverse", "include_inputs", "normalize", "whiten", "balance_loss"):
            check_flag(name, getattr(self, name))
        check_flag("mixed_precision", self.mixed_precision)
        if self.degree != "auto":
            check_flag("degree, unless 'auto',", self.degree)
        check_count("n_layers", self.n_layers, 0 if self.include_inputs else 1)
        for name in ("hidden_size", "n_landmarks", "batch_size"):
            check_count(name, getattr(self, name), 2)
        if self.loss_nodes is not None:
            check_count("loss_nodes, unless None,", self.loss_nodes)
        if self.max_epochs != "auto":
            check_count("max_epochs, unless 'auto',", self.max_epochs, 0)
        for name in ("gamma", "layer_decay", "temperature", "learning_rate"):
            check_number(name, getattr(self, name))
        check_number("clustering_weight", self.clustering_weight, zero=True)
        for name in ("forecast_weight", "count_weight"):
            if getattr(self, name) != "auto":
                check_number(f"{name}, unless 'auto',", getattr(self, name), zero=True)
        check_number("dropout", self.dropout, below=1, zero=True)
        encoder = self._layers()
        if not isinstance(encoder, str):
            require_graphs_apart(encoder, self.hidden_size)

    def _layers(self) -> str | LayerMaker:
        """Return the name of the built-in layers, or what makes the user's."""
        nested = self.params_for("encoder")
        if not isinstance(self.encoder, str):
            return layer_maker("encoder", self.encoder, nested)
        check_option("encoder, unless a PyG layer's class,", self.encoder, ENCODERS)
        if nested:
            raise ValueError(
                f"encoder__{next(iter(nested))} is for a PyG layer, such as encoder=GATv2Conv. "
                f"The built-in {self.encoder!r} has no parameters."
            )
        return self.encoder

    def _architecture(self, coding: NodeCoding) -> Architecture:
        wanted = self.n_layers > 0 and not len(coding.codes)
        degree = bool(wanted if self.degree == "auto" else self.degree)
        shared = {name: getattr(self, name) for name in Architecture._fields[4:]}
        return Architecture(len(coding.codes), len(coding.scale), degree, self._layers(), **shared)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=(GRAPH_SET,), gives=NUMBERS)


def _unwrapped(value: Any) -> Any:
    """Return a setting in a form that can be compared, as two equal partials cannot."""
    if isinstance(value, functools.partial):
        return value.func, value.args, value.keywords
    return value
