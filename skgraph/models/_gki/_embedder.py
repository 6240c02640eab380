"""The estimator that trains Graph Kernel Infomax and embeds graphs with it."""

import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import Tags, check_random_state

from ..._validation import Seed, check_count, check_flag, check_number, check_option
from ...containers._graph_set import GraphSet, as_graph_set
from ...containers._rows import blocks, offsets_of
from ...containers._tags import GRAPH_SET, NUMBERS, with_flow
from .._training import resolve_device, restore, train
from ._batch import Architecture, Collator, Epoch
from ._coding import NodeCoding
from ._layers import ENCODERS
from ._loss import InfomaxLoss
from ._network import Encoder, Infomax

# A node costs about as much as this many edges.
_EDGES_PER_NODE = 100
# Nodes embedded at once: on a processor, few enough to stay in its cache.
_BLOCK_NODES = {"cpu": 2_000, "cuda": 200_000}
# Nodes from which landmarks are drawn and the layers' moments are measured.
_CALIBRATION_NODES = 50_000
# Graphs from which the output's moments are measured.
_WHITENING_GRAPHS = 5_000
_AUTO_BATCHES, _AUTO_EPOCHS = 260, 50
_ENCODER = "encoder."
_CPU = torch.device("cpu")


class GKIEmbedder(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """DOC"""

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
        degree: bool | str = "auto",
        temperature: float = 0.2,
        balance_loss: bool = True,
        clustering_weight: float = 0.1,
        loss_nodes: int | None = 16,
        dropout: float = 0.2,
        max_epochs: int | str = "auto",
        batch_size: int = 128,
        learning_rate: float = 0.01,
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
        self.degree = degree
        self.temperature = temperature
        self.balance_loss = balance_loss
        self.clustering_weight = clustering_weight
        self.loss_nodes = loss_nodes
        self.dropout = dropout
        self.max_epochs = max_epochs
        self.batch_size = batch_size
        self.learning_rate = learning_rate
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
        resumed = self.warm_start and hasattr(self, "weights_")
        coding = self._coding if resumed else NodeCoding.learn(graphs)
        coding.check(graphs)
        spec = self._architecture(coding)
        if resumed and spec != self._spec:
            changed = [
                name for name, old in self._spec._asdict().items() if old != getattr(spec, name)
            ]
            raise ValueError(f"{changed[0]} cannot change under warm_start. Fit a new embedder.")
        history = self.history_ if resumed else []

        # The epochs so far enter the seed, or a warm start would repeat their batches.
        seed = check_random_state(self.random_state).randint(2**31)
        rng = np.random.RandomState([seed, len(history)])
        order = rng.permutation(len(graphs))
        few = graphs[order[offsets_of(_costs(graphs)[order])[:-1] < _CALIBRATION_NODES]]
        calibration = Collator(coding, spec, _CPU)(few)

        def module() -> Infomax:
            network = Infomax(spec, self.dropout, every_layer=self.balance_loss)
            if resumed:
                weights = self._heads | {_ENCODER + name: w for name, w in self.weights_.items()}
                network.load_state_dict({name: torch.tensor(w) for name, w in weights.items()})
            else:
                network.encoder.calibrate(calibration, self.landmark_init == "nodes")
            return network

        epoch = Epoch(graphs, Collator(coding, spec, device), self.batch_size, self.loss_nodes, rng)
        n_epochs = min(-(-_AUTO_BATCHES // len(epoch)), _AUTO_EPOCHS)
        trained, losses = train(
            module,
            InfomaxLoss,
            epoch,
            seed=rng.randint(2**31),
            device=device,
            progress=bool(self.verbose),
            verbose=0,
            lr=self.learning_rate,
            max_epochs=n_epochs if self.max_epochs == "auto" else self.max_epochs,
            criterion__temperature=self.temperature,
            criterion__balance=self.balance_loss,
            criterion__clustering_weight=self.clustering_weight,
        )
        heads = {name: w for name, w in trained.items() if not name.startswith(_ENCODER)}
        weights = {
            name.removeprefix(_ENCODER): trained[name] for name in trained if name not in heads
        }
        # The running moments saw dropout, and lag behind the weights.
        encoder = restore(functools.partial(Encoder, spec), weights, _CPU).float()
        encoder.calibrate(calibration, place_landmarks=False)

        self._coding, self._spec, self._heads = coding, spec, heads
        self.weights_ = {name: w.numpy() for name, w in encoder.state_dict().items()}
        self.history_ = [*history, *(e | {"epoch": e["epoch"] + len(history)} for e in losses)]
        return self

    def _check_params(self) -> None:
        check_option("encoder", self.encoder, ENCODERS)
        check_option("landmark_init", self.landmark_init, ["nodes", "random"])
        check_option("pooling", self.pooling, ["log", "sum", "mean"])
        for name in ("pseudo_inverse", "include_inputs", "normalize", "whiten", "balance_loss"):
            check_flag(name, getattr(self, name))
        if self.degree != "auto":
            check_flag("degree, unless 'auto',", self.degree)
        check_count("n_layers", self.n_layers, 0 if self.include_inputs else 1)
        for name in ("hidden_size", "n_landmarks", "batch_size"):
            check_count(name, getattr(self, name), 2)
        if self.loss_nodes is not None:
            check_count("loss_nodes, unless None,", self.loss_nodes)
        if self.max_epochs != "auto":
            check_count("max_epochs, unless 'auto',", self.max_epochs, 0)
        for name in ("gamma", "temperature", "learning_rate"):
            check_number(name, getattr(self, name))
        check_number("clustering_weight", self.clustering_weight, zero=True)
        check_number("dropout", self.dropout, below=1, zero=True)

    def _architecture(self, coding: NodeCoding) -> Architecture:
        degree = not len(coding.codes) if self.degree == "auto" else bool(self.degree)
        shared = {name: getattr(self, name) for name in Architecture._fields[3:]}
        return Architecture(len(coding.codes), len(coding.scale), degree, **shared)

    def _pooled(self, graphs: GraphSet) -> Iterator[tuple[slice, np.ndarray]]:
        """Yield blocks of rows, with their values of shape (graphs, layers, 2 * landmarks)."""
        device = resolve_device(self.device)
        encoder = restore(functools.partial(Encoder, self._spec), self.weights_, device)
        collate = Collator(self._coding, self._spec, device, torch.float64)
        for rows in blocks(_costs(graphs), _BLOCK_NODES[device.type]):
            with torch.no_grad():
                values = encoder(collate(graphs[rows]))
            yield rows, values.numpy(force=True)

    def transform(self, X):
        return np.concatenate([v for _, v in self._pooled(as_graph_set(X))])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.input_tags.two_d_array = False
        return with_flow(tags, takes=(GRAPH_SET,), gives=NUMBERS)


def _costs(graphs: GraphSet) -> np.ndarray:
    return graphs.n_nodes + graphs.n_edges // _EDGES_PER_NODE
