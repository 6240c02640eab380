"""The estimator that trains Graph Kernel Infomax and embeds graphs with it."""

import functools
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ...containers import GRAPH_SET, NUMBERS, GraphSet, as_graph_set, offsets_of, with_flow
from ...utils import Seed, check_count, check_flag, check_number, check_option
from ..training import predicting_device, resolve_device, restore, train
from ._batch import Architecture, Collator, Epoch
from ._coding import NodeCoding
from ._fitted import Fitted, costs
from ._layers import ENCODERS
from ._loss import InfomaxLoss
from ._network import Encoder, Infomax
from ._resident import ResidentEpoch
from ._whitening import Whitening

# Nodes from which landmarks are drawn and the layers' moments are measured.
_CALIBRATION_NODES = 50_000
# Graphs from which the output's moments are measured.
_WHITENING_GRAPHS = 5_000
_AUTO_BATCHES, _AUTO_EPOCHS = 260, 50
_ENCODER = "encoder."
_CPU = torch.device("cpu")


class GKIEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Learn a vector for each graph without labels, by Graph Kernel Infomax.

    A graph network embeds the nodes. At each layer a node is described by its closeness to learnt
    landmarks, under a Euclidean and a spherical kernel, and a graph by the sum over its nodes.
    Training makes the two views pick each other out among the graphs of a batch.

    It takes a :class:`GraphSet`, a list of PyG ``Data`` or a PyG dataset. A graph's vector does not
    depend on the graphs that are transformed with it. The paper's settings, which differ from the
    defaults, are given in ``docs/methods.md``.

    Parameters
    ----------
    encoder : {"gcn", "gat", "gin"}, default="gcn"
        Each weights its messages by the edges' weights.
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
        feature, and scale the vector to length one. Otherwise return the pooled values.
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
    loss_nodes : int or None, default=16
        The nodes of a graph, drawn afresh at each step, that stand for all in the losses over
        nodes. None takes every node.
    dropout : float, default=0.2
        On the nodes' inputs. Nodes of a batch whose inputs are equal share a mask.
    max_epochs : int or "auto", default="auto"
        "auto" is enough epochs for 260 batches, and at most 50. 0 gives the untrained control.
    batch_size : int, default=128
        Graphs in a training step. Memory grows with their nodes.
    learning_rate : float, default=0.005
    mixed_precision : bool, default=False
        Train the projection heads in bfloat16. The kernels and the vectors keep full precision.
    warm_start : bool, default=False
        Go on from the last fit, with its codes and a fresh optimiser.
    device : str, default="auto"
        "auto" takes a CUDA device if there is one. If the GPU is absent, a fitted embedder
        transforms on the CPU.
    verbose : int, default=0
        1 shows a progress bar.
    random_state : int, RandomState or None, default=None

    Attributes
    ----------
    history_ : list of dict
        For each epoch: ``epoch``, ``train_loss``, and its terms ``node_graph``, ``graph_graph``
        and ``clustering``.
    weights_ : dict of ndarray

    References
    ----------
    .. [1] H.-R. Yao, N. Cao, K. Russell, D.-C. Chang, O. Frieder and J. Fineman (2022).
       Self-supervised representation learning on electronic health records with Graph Kernel
       Infomax.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> histories, _ = sg.make_histories(100, n_events=10, random_state=0)
    >>> embed = make_pipeline(sg.EHRGraphBuilder(), sg.GKIEmbedder(max_epochs=2, random_state=0))
    >>> embed.fit_transform(histories).shape
    (100, 769)
    """

    history_: list[dict[str, float]]
    _fitted: Fitted

    def __init__(
        self,
        *,
        encoder: str = "gcn",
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
        loss_nodes: int | None = 16,
        dropout: float = 0.2,
        max_epochs: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float = 0.005,
        mixed_precision: bool = False,
        warm_start: bool = False,
        device: str = "auto",
        verbose: int = 0,
        random_state: Seed = None,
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
        self.loss_nodes = loss_nodes
        self.dropout = dropout
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
        self.mixed_precision = mixed_precision
        self.warm_start = warm_start
        self.device = device
        self.verbose = verbose
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Train on the graphs `X`. `y` is ignored."""
        self._check_params()
        device, graphs = resolve_device(self.device), as_graph_set(X)
        if len(graphs) < 2:
            raise ValueError("GKIEmbedder learns by telling graphs apart, so it needs two or more.")
        resumed = self.warm_start and hasattr(self, "history_")
        history = self.history_ if resumed else []
        coding = self._fitted.coding if resumed else NodeCoding.learn(graphs)
        coding.check(graphs)
        start = Fitted(coding, self._architecture(coding), {}, {})
        if resumed:
            for name, value in self._fitted.spec._asdict().items():
                if value != getattr(start.spec, name):
                    raise ValueError(f"{name} cannot change under warm_start. Fit a new embedder.")
            start = self._fitted

        # The epochs so far enter the seed, or a warm start would repeat their batches.
        seed = check_random_state(self.random_state).randint(2**31)
        rng = np.random.RandomState([seed, len(history)])
        order = rng.permutation(len(graphs))
        few = order[offsets_of(costs(graphs)[order])[:-1] < _CALIBRATION_NODES]
        fitted, losses = self._train(start, graphs, graphs[few], device, rng)
        if self.whiten:
            fitted = fitted.whitened(graphs[order[:_WHITENING_GRAPHS]], self.layer_decay, device)
        self._fitted = fitted
        self.history_ = [
            *history,
            *(row | {"epoch": row["epoch"] + len(history)} for row in losses),
        ]
        return self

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

    def _train(
        self,
        start: Fitted,
        graphs: GraphSet,
        few: GraphSet,
        device: torch.device,
        rng: np.random.RandomState,
    ) -> tuple[Fitted, list[dict[str, float]]]:
        """Train from `start`, or afresh if it has no weights. `few` give the layers' moments."""
        coding, spec = start.coding, start.spec
        calibration = Collator(coding, spec, _CPU)(few)

        def module() -> Infomax:
            network = Infomax(spec, self.dropout, self.balance_loss, self.mixed_precision)
            if start.weights:
                saved = start.heads | {_ENCODER + name: w for name, w in start.weights.items()}
                network.load_state_dict({name: torch.tensor(w) for name, w in saved.items()})
            else:
                network.encoder.calibrate(calibration, self.landmark_init == "nodes")
            return network

        epochs = Epoch if device.type == "cpu" else ResidentEpoch
        epoch = epochs(
            graphs, Collator(coding, spec, device), self.batch_size, self.loss_nodes, rng
        )
        enough = min(-(-_AUTO_BATCHES // len(epoch)), _AUTO_EPOCHS)
        trained, losses = train(
            module,
            InfomaxLoss,
            epoch,
            seed=rng.randint(2**31),
            device=device,
            progress=bool(self.verbose),
            verbose=0,
            lr=self.learning_rate,
            max_epochs=enough if self.max_epochs == "auto" else self.max_epochs,
            criterion__temperature=self.temperature,
            criterion__balance=self.balance_loss,
            criterion__clustering_weight=self.clustering_weight,
        )
        heads = {name: trained.pop(name) for name in list(trained) if not name.startswith(_ENCODER)}
        weights = {name.removeprefix(_ENCODER): w for name, w in trained.items()}
        # The running moments saw dropout, and lag behind the weights.
        encoder = restore(functools.partial(Encoder, spec), weights, _CPU).float()
        encoder.calibrate(calibration, place_landmarks=False)
        weights = {name: w.numpy() for name, w in encoder.state_dict().items()}
        return Fitted(coding, spec, weights, heads), losses

    def _check_params(self) -> None:
        check_option("encoder", self.encoder, ENCODERS)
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
        check_number("dropout", self.dropout, below=1, zero=True)

    def _architecture(self, coding: NodeCoding) -> Architecture:
        wanted = self.n_layers > 0 and not len(coding.codes)
        degree = bool(wanted if self.degree == "auto" else self.degree)
        shared = {name: getattr(self, name) for name in Architecture._fields[3:]}
        return Architecture(len(coding.codes), len(coding.scale), degree, **shared)

    def __sklearn_tags__(self) -> Tags:
        return with_flow(super().__sklearn_tags__(), takes=(GRAPH_SET,), gives=NUMBERS)


def restored_embedder(record: dict[str, Any], arrays: dict[str, Any]) -> GKIEmbedder:
    """Return the embedder of an ``.npz`` model, from its record and its arrays by group."""
    embedder, names = GKIEmbedder(**record["embedder"]), record["fitted"]["vocabulary"]
    embedder.history_ = record["history"]
    embedder._fitted = Fitted(
        NodeCoding(vocabulary=None if names is None else tuple(names), **arrays["coding"]),
        Architecture(**record["fitted"]["architecture"]),
        arrays["weights"],
        arrays["heads"],
        Whitening(**arrays["whitening"]) if arrays["whitening"] else None,
    )
    return embedder
