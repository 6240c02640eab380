"""What the classifiers and the survival models share: training a network, and running it."""

import functools
import zlib
from collections.abc import Callable, Iterator
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted

from ...containers import (
    KNOWLEDGE_GRAPH,
    PATIENT,
    CohortGraph,
    with_flow,
    with_traits,
)
from ...utils import Seed, check_count, check_flag, check_number, check_size
from ..convs import layer_maker, reach_of
from ..training import (
    NestedParamsMixin,
    Shuffled,
    Weights,
    predicting_device,
    resolve_device,
    restore,
    train,
)
from ._batches import BaseBatcher, Batch, Batcher, Sample, Schema
from ._conv import ConvBatcher, ConvNetwork
from ._network import PENALTIES, SageNetwork
from ._steps import SCORED_ROWS, Steps, Targets, chunks, held_out

# The limits that `n_neighbors` documents. They bound a batch's memory; see benchmarks/scale.py.
_SAMPLED = 10
_MOST_UNSAMPLED = 20_000
_MOST_DEEP = 100_000
# A rule of thumb, which spares the builders' similar patients, and bounds a concept's members.
_SAMPLED_FOR_CONV = 32
# What `batch_size="auto"` means: this many steps an epoch, within these sizes.
_STEPS_AN_EPOCH = 8
_BATCH_SIZES = (128, 1024)


class SageEstimator(NestedParamsMixin, BaseEstimator):
    """The base of GraphSAGE and HinSAGE. A subclass says what the outputs mean."""

    prefixes = ("conv", "optimizer", "callbacks")
    _takes: ClassVar[tuple[str, ...]]
    # The name of its counterpart that takes a knowledge graph.
    _for_concepts: ClassVar[str]
    history_: list[dict[str, float]]
    weights_: Weights
    _architecture: dict[str, Any]
    _seed: Any

    def __init__(
        self,
        *,
        conv: Any,
        hidden_size: int,
        n_layers: int | str,
        n_neighbors: int | str | None,
        n_members: int,
        direct_path: bool,
        dropout: float,
        alpha: float,
        learning_rate: float,
        optimizer: Any,
        callbacks: list[Any] | None,
        batch_size: int | str,
        max_epochs: int,
        early_stopping: bool,
        validation_fraction: float,
        patience: int,
        warm_start: bool,
        random_state: Seed,
        device: str,
        verbose: int,
        **nested: Any,
    ) -> None:
        self.conv = conv
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.n_neighbors = n_neighbors
        self.n_members = n_members
        self.direct_path = direct_path
        self.dropout = dropout
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.optimizer = optimizer
        self.callbacks = callbacks
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.warm_start = warm_start
        self.random_state = random_state
        self.device = device
        self.verbose = verbose
        self.set_nested(nested)

    def _begin(self, X: CohortGraph, resumed: bool) -> CohortGraph:
        """Check all but the outcome, and return the graph to train on."""
        self._check_parameters()
        self._check_graph(X)
        X = X.for_training()
        if resumed:
            self._check_resumable(X)
        elif hasattr(self, "weights_"):
            # If this fit fails, the last one's weights must not meet its graph and classes.
            del self.weights_
        return X

    def _train(self, X: CohortGraph, targets: Targets, loss: Any, net_class: Any) -> Self:
        """Train the planned network, from its weights if it has some."""
        device = resolve_device(self.device)
        resumed = hasattr(self, "weights_")
        self._architecture["dropout"] = self.dropout
        # One seed for every call, so that the rows that were held out stay so.
        rng = np.random.RandomState(self._seed)
        self._sample = self._draw(X, rng)
        known = np.flatnonzero(targets.weight)
        batches, validation = self._batches(X[known], targets.among(known), device, rng)
        history = self.history_ if resumed else []
        # The loss is a mean over patients and members.
        penalty = self.alpha / (len(known) * self.n_members)
        self.weights_, self.history_ = train(
            self._module(),
            loss,
            Shuffled(batches),
            validation,
            seed=rng.randint(2**31) + len(history),
            device=device,
            start=self.weights_ if resumed else None,
            history=history,
            data=(X.features, targets.y),
            patience=self.patience,
            penalties={names: factor * penalty for names, factor in PENALTIES.items()},
            net_class=functools.partial(net_class, batches_of=self._scored),
            lr=self.learning_rate,
            max_epochs=self.max_epochs,
            verbose=self.verbose,
            **self.training_params(),
        )
        return self

    def _outputs(self, X: CohortGraph, read: Callable[[SageNetwork, Batch], Any]) -> np.ndarray:
        """Return the rows that `read` makes of each batch of `X`, with the fitted network."""
        check_is_fitted(self, "weights_")
        device = predicting_device(self.device)
        batches = self._scored(X, torch.float64, device)
        network = restore(self._module(), self.weights_, device)
        with torch.no_grad():
            return np.concatenate([read(network, batch) for batch in batches])

    def _plan(self, X: CohortGraph, log_prior: list[float]) -> None:
        """Settle what every later call must keep to."""
        self.n_features_in_ = X.shape[1]
        self._schema = Schema.of(X)
        self._reference = _checksum(X)
        self._architecture = {"log_prior": log_prior, **self._shape()}
        if self.conv is not None:
            make = layer_maker("conv", self.conv, self.params_for("conv"))
            self._reach = reach_of(make, self.hidden_size)
        self._seed = self.random_state
        if not isinstance(self._seed, Integral):
            self._seed = check_random_state(self.random_state).randint(2**31)

    def _shape(self) -> dict[str, Any]:
        """Return the parameters that decide which weights there are."""
        auto_layers = 2 if any(r.source != PATIENT for r in self._schema.into(PATIENT)) else 1
        return {
            "hidden_size": self.hidden_size,
            "n_layers": auto_layers if self.n_layers == "auto" else self.n_layers,
            "n_members": self.n_members,
            "direct_path": self.direct_path,
            "conv": self.conv,
            "conv_params": self.params_for("conv"),
        }

    def _module(self) -> Any:
        network = SageNetwork if self._architecture["conv"] is None else ConvNetwork
        return functools.partial(network, self._network_schema(), **self._architecture)

    def _network_schema(self) -> Schema:
        """Return the schema of the graph that `_batcher` hands the network."""
        return self._schema

    def _batcher(self, X: CohortGraph, dtype: torch.dtype, device: torch.device) -> BaseBatcher:
        arguments = X, self._architecture["n_layers"], dtype, device, self._sample
        if self._architecture["conv"] is None:
            return Batcher(*arguments)
        return ConvBatcher(*arguments, self._reach)

    def _scored(self, X: CohortGraph, dtype: torch.dtype, device: torch.device) -> Iterator[Batch]:
        """Return the batches in which the patients of `X` are predicted."""
        self._check_graph(X)
        self._check_schema(X)
        if X.rows is not None and _checksum(X) != self._reference:
            raise ValueError(
                "This graph has other patients than the one seen in fit, and they would hear each "
                "other. Fit a pipeline that starts with SubgraphBuilder()."
            )
        return map(self._batcher(X, dtype, device).batch, chunks(np.arange(len(X)), SCORED_ROWS))

    def _draw(self, X: CohortGraph, rng: np.random.RandomState) -> Sample | None:
        n_patients = len(X.reference.features.get(PATIENT, ()))
        n_layers = self._architecture["n_layers"]
        size = self.n_neighbors
        if size == "auto" and n_patients > _MOST_UNSAMPLED:
            size = _SAMPLED
        elif size == "auto":
            size = None if self.conv is None else _SAMPLED_FOR_CONV
        if size is None and (n_layers > 2 or self.conv is not None):
            setting = "n_neighbors=None with conv or three layers"
            check_size(setting, "patients", n_patients, _MOST_DEEP, "Use n_neighbors='auto'.")
        if self.conv is not None:
            has_chains = any(r.source == r.target for r in self._schema.relations)
            if n_layers * (self._reach if has_chains else 1) > 2:
                setting = "A conv that hears over two links away"
                check_size(setting, "patients", n_patients, _MOST_DEEP, "Use fewer layers.")
        return None if size is None else Sample(int(size), rng.randint(2**31))

    def _batches(
        self, graph: CohortGraph, targets: Targets, device: torch.device, rng: np.random.RandomState
    ) -> tuple[Any, Any]:
        n = len(graph)
        if self.batch_size == "auto":
            size = np.clip(n // _STEPS_AN_EPOCH, *_BATCH_SIZES)
        else:
            size = int(self.batch_size)
        batches = [np.sort(rows) for rows in chunks(rng.permutation(n), size)]
        steps = Steps(self._batcher(graph, torch.float32, device), targets)
        held = held_out(targets.kinds, self.n_members, self.validation_fraction, rng)
        if not self.early_stopping or not held.any() or held.all():
            return steps.training(np.ones_like(held), batches), None
        return steps.training(~held, batches), steps.validation(held)

    def _check_parameters(self) -> None:
        for name in ("hidden_size", "n_members", "patience"):
            check_count(name, getattr(self, name))
        check_count("max_epochs", self.max_epochs, 0)
        for name in ("n_layers", "batch_size"):
            if getattr(self, name) != "auto":
                check_count(name, getattr(self, name))
        if self.n_neighbors not in ("auto", None):
            check_count("n_neighbors, unless 'auto' or None,", self.n_neighbors)
        check_number("alpha", self.alpha, zero=True)
        check_number("dropout", self.dropout, zero=True, below=1)
        check_number("learning_rate", self.learning_rate)
        check_number("validation_fraction", self.validation_fraction, below=1)
        for name in ("direct_path", "warm_start"):
            check_flag(name, getattr(self, name))
        nested = self.params_for("conv")
        if nested and self.conv is None:
            raise ValueError(f"conv__{next(iter(nested))} needs a layer. Give one as conv.")

    def _check_resumable(self, X: CohortGraph) -> None:
        self._check_schema(X)
        if self._reference not in (None, _checksum(X)):
            raise ValueError(
                "Training cannot go on, because this graph's builder was fitted on other rows, so "
                "its features may mean other things. Use the first builder's transform, or wrap it "
                "in a FrozenEstimator."
            )
        for name, value in self._shape().items():
            if value != self._architecture[name]:
                raise ValueError(f"{name} cannot change while training goes on. Fit a new model.")

    def _check_schema(self, X: CohortGraph) -> None:
        if Schema.of(X) != self._schema:
            raise ValueError(
                "This graph has other features or relations than the one seen in fit. Use the "
                "same fitted builder for both."
            )

    def _check_graph(self, X: Any) -> None:
        if not isinstance(X, CohortGraph):
            raise TypeError(
                f"{type(self).__name__} takes a CohortGraph, not a {type(X).__name__}. Put a "
                "graph builder before it in the pipeline."
            )
        if not len(X):
            raise ValueError("The graph has no patients.")
        if KNOWLEDGE_GRAPH not in self._takes and _has_concepts(X):
            raise TypeError(
                f"{type(self).__name__} needs links between patients, but this graph links them "
                f"to concepts. Use {self._for_concepts}, or the SNF or cosine builder."
            )

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "weights_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=self._takes)
        return with_traits(tags, grid={"alpha": [30.0, 10.0, 100.0]})


def _checksum(graph: CohortGraph) -> int:
    """Tell one reference from another, by its patients' features."""
    features = np.ascontiguousarray(graph.reference.features.get(PATIENT, ()))
    return zlib.crc32(features.data)


def _has_concepts(graph: CohortGraph) -> bool:
    return any(relation.source != PATIENT for relation in graph.links)
