"""GraphSAGE and HinSAGE as scikit-learn classifiers."""

import functools
import inspect
from typing import Any, ClassVar, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from ...containers import (
    KNOWLEDGE_GRAPH,
    PATIENT,
    PATIENT_GRAPH,
    CohortGraph,
    with_flow,
    with_traits,
)
from ...utils import Seed, check_count, check_number, check_size
from ..training import Shuffled, predicting_device, resolve_device, restore, train
from ._batches import Batcher, Sample, Schema
from ._labels import check_labels
from ._network import PENALTIES, MemberLoss, SageNetwork
from ._steps import SCORED_ROWS, Steps, chunks, held_out

# The limits that `n_neighbors` documents. They bound a batch's memory; see benchmarks/scale.py.
_SAMPLED = 10
_MOST_UNSAMPLED = 20_000
_MOST_DEEP = 100_000
# What `batch_size="auto"` means: this many steps an epoch, within these sizes.
_STEPS_AN_EPOCH = 8
_BATCH_SIZES = (128, 1024)

_SHARED_DOC = """
    Parameters
    ----------
    hidden_size : int, default=32
        Width of the graph layers and of the dense head.
    n_layers : int or "auto", default="auto"
        Graph layers, which is how many hops away a node can be heard. "auto" is enough to hear
        other patients: one in a graph of patients, two through concepts.
    n_neighbors : int, "auto" or None, default="auto"
        Layers after the first hear a fixed sample of this many neighbours in each relation; the
        first always hears all. "auto" is 10 above 20,000 patients, and else all. None is all, and
        is limited to 100,000 patients if there are three layers or more.
    n_members : int, default=5
        Networks trained side by side, whose probabilities are averaged.
    dropout : float, default=0.0
        Share of the embedding that is dropped in training.
    alpha : float, default=30.0
        L2 penalty, against a loss summed over patients, so it fades as the cohort grows.
    learning_rate : float, default=0.01
        Adam's step size.
    batch_size : int or "auto", default="auto"
        Patients in a step. "auto" is an eighth of them, between 128 and 1,024.
    max_epochs : int, default=100
        The most passes over the patients. 0 gives the untrained control.
    early_stopping : bool, default=True
        Hold rows out, and keep the epoch with their lowest loss. Each member holds out different
        rows, so with the defaults every row is both learnt from and validated on.
    validation_fraction : float, default=0.2
        Share of the rows that a member holds out.
    patience : int, default=5
        Epochs without gain after which training stops.
    class_weight : dict or "balanced", optional
        Multiplies the sample weights. It shifts the probabilities; :class:`HorizonRisk` shifts
        them back.
    random_state : int or RandomState, optional
        Seeds the weights, batches and held-out rows.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N"; "auto" takes a GPU if there is one. The fitted weights are NumPy
        arrays, and a model whose GPU is absent predicts on the CPU.
    verbose : int, default=0
        If not 0, print the losses of each epoch.

    Attributes
    ----------
    classes_ : ndarray
        The class labels.
    history_ : list of dict
        ``epoch``, ``train_loss`` and, with early stopping, ``valid_loss``.
    weights_ : dict of ndarray
        The fitted weights.

    Examples
    --------"""


def _documented(cls: Any) -> Any:
    own = inspect.cleandoc(cls.__doc__ or "")
    cls.__doc__ = own.replace("Examples\n--------", inspect.cleandoc(_SHARED_DOC))
    return cls


class _SageClassifier(ClassifierMixin, BaseEstimator):
    _takes: ClassVar[tuple[str, ...]]
    classes_: np.ndarray

    def __init__(
        self,
        *,
        hidden_size: int = 32,
        n_layers: int | str = "auto",
        n_neighbors: int | str | None = "auto",
        n_members: int = 5,
        dropout: float = 0.0,
        alpha: float = 30.0,
        learning_rate: float = 0.01,
        batch_size: int | str = "auto",
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 5,
        class_weight: Any = None,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.hidden_size = hidden_size
        self.n_layers = n_layers
        self.n_neighbors = n_neighbors
        self.n_members = n_members
        self.dropout = dropout
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.max_epochs = max_epochs
        self.early_stopping = early_stopping
        self.validation_fraction = validation_fraction
        self.patience = patience
        self.class_weight = class_weight
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: CohortGraph, y: Any, sample_weight: Any = None) -> Self:
        """Learn the labels `y` of the patients of the graph `X`.

        Only the ratios of `sample_weight` matter. A patient of weight zero is not learnt from,
        but remains a neighbour of others.
        """
        self._check_parameters()
        self._check_graph(X)
        X = X.for_training()
        device, rng = resolve_device(self.device), check_random_state(self.random_state)
        labels, weight = self._read_labels(X, y, sample_weight)
        prior = np.bincount(labels, weight, len(self.classes_)) / weight.sum()
        self.n_features_in_ = X.shape[1]
        self._schema = Schema.of(X)
        auto_layers = 2 if any(r.source != PATIENT for r in self._schema.into(PATIENT)) else 1
        self._architecture: dict[str, Any] = {
            "log_prior": np.log(np.maximum(prior, 1e-12)).tolist(),
            "hidden_size": self.hidden_size,
            "n_layers": auto_layers if self.n_layers == "auto" else self.n_layers,
            "n_members": self.n_members,
            "dropout": self.dropout,
        }
        self._sample = self._draw(X, rng)
        known = np.flatnonzero(weight)
        batches, validation = self._batches(X[known], labels[known], weight[known], device, rng)
        self.weights_, self.history_ = train(
            self._module(),
            MemberLoss,
            Shuffled(batches),
            validation,
            patience=self.patience,
            seed=rng.randint(2**31),
            device=device,
            lr=self.learning_rate,
            max_epochs=self.max_epochs,
            verbose=self.verbose,
            # The loss is a mean over patients and members.
            penalties={
                names: factor * self.alpha / (len(known) * self.n_members)
                for names, factor in PENALTIES.items()
            },
        )
        return self

    def predict_proba(self, X: CohortGraph) -> np.ndarray:
        """Return each patient's probability of each class, in the order of `classes_`."""
        check_is_fitted(self, "weights_")
        self._check_graph(X)
        if Schema.of(X) != self._schema:
            raise ValueError(
                "This graph has other features or relations than the one seen in fit. Use the "
                "same fitted builder for both."
            )
        device = predicting_device(self.device)
        network = restore(self._module(), self.weights_, device)
        batcher = Batcher(X, self._architecture["n_layers"], torch.float64, device, self._sample)
        batches = map(batcher.batch, chunks(np.arange(len(X)), SCORED_ROWS))
        with torch.no_grad():
            parts = [network(batch).softmax(1).mean(0).T for batch in batches]
        return torch.cat(parts).cpu().numpy()

    def predict(self, X: CohortGraph) -> np.ndarray:
        """Return each patient's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _module(self) -> Any:
        return functools.partial(SageNetwork, self._schema, **self._architecture)

    def _draw(self, X: CohortGraph, rng: np.random.RandomState) -> Sample | None:
        n_patients = len(X.reference.features.get(PATIENT, ()))
        size = self.n_neighbors
        if size == "auto":
            size = _SAMPLED if n_patients > _MOST_UNSAMPLED else None
        if size is not None:
            return Sample(int(size), rng.randint(2**31))
        if self._architecture["n_layers"] > 2:
            setting, remedy = "n_neighbors=None with three layers", "Use n_neighbors='auto'."
            check_size(setting, "patients", n_patients, _MOST_DEEP, remedy)
        return None

    def _read_labels(self, X: CohortGraph, y: Any, sample_weight: Any) -> tuple[Any, Any]:
        labels, weight = check_labels(self, X, y, sample_weight)
        known = weight > 0
        present = np.unique(labels[known])
        by_class = np.zeros(len(self.classes_))
        by_class[present] = compute_class_weight(
            self.class_weight,
            classes=self.classes_[present],
            y=self.classes_[labels[known]],
            sample_weight=weight[known],
        )
        return labels, weight * by_class[labels]

    def _batches(
        self,
        graph: CohortGraph,
        labels: np.ndarray,
        weight: np.ndarray,
        device: torch.device,
        rng: np.random.RandomState,
    ) -> tuple[Any, Any]:
        n = len(graph)
        if self.batch_size == "auto":
            size = np.clip(n // _STEPS_AN_EPOCH, *_BATCH_SIZES)
        else:
            size = int(self.batch_size)
        batches = [np.sort(rows) for rows in chunks(rng.permutation(n), size)]
        n_layers = self._architecture["n_layers"]
        steps = Steps(Batcher(graph, n_layers, torch.float32, device, self._sample), labels, weight)
        held = held_out(labels, self.n_members, self.validation_fraction, rng)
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
                "to concepts. Use HinSAGEClassifier, or the SNF or cosine builder."
            )

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=self._takes)
        return with_traits(tags, grid={"alpha": [30.0, 10.0, 100.0]})


def _has_concepts(graph: CohortGraph) -> bool:
    return any(relation.source != PATIENT for relation in graph.links)


@_documented
class GraphSAGEClassifier(_SageClassifier):
    """Classify patients from their own features and the mean of similar patients'.

    It takes the graph of :class:`SNFGraphBuilder` or :class:`CosineGraphBuilder`. Graph layers
    with mean aggregation embed each patient, and a dense head classifies the embedding beside a
    direct linear path from the patient's own features.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> model = make_pipeline(sg.CosineGraphBuilder(), sg.GraphSAGEClassifier(random_state=0))
    >>> model.fit(X[:250], y["event"][:250]).predict_proba(X[250:]).shape
    (50, 2)
    """

    _takes = (PATIENT_GRAPH,)


@_documented
class HinSAGEClassifier(_SageClassifier):
    """Classify patients on a graph with several types of node and relation.

    It takes the graph of :class:`KnowledgeGraphBuilder`, or any other. It is GraphSAGE with
    separate weights for each node type and relation: a layer adds a map of the node's own state
    to a map of the mean of its neighbours in each relation. A dense head classifies the
    embedding beside a direct linear path from the patient's own features.

    A code, from a column of lists or one with an ontology, has a learnt vector and adds those of
    its ancestors, divided by the root of their number. A patient hears the sum of their codes, and
    not the mean, which each further diagnosis would dilute.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> risk = sg.HorizonRisk(sg.HinSAGEClassifier(random_state=0), horizon=1096)
    >>> model = make_pipeline(sg.KnowledgeGraphBuilder(), risk).fit(X[:250], y[:250])
    >>> model.predict(X[250:]).shape
    (50,)
    """

    _takes = (KNOWLEDGE_GRAPH, PATIENT_GRAPH)
