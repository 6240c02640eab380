"""GraphSAGE and HinSAGE as scikit-learn classifiers."""

from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassifierMixin
from torch import Tensor, nn
from torch.nn import functional

from ...containers import KNOWLEDGE_GRAPH, PATIENT_GRAPH, CohortGraph
from ...utils import Seed
from ._docs import documented
from ._estimator import SageEstimator
from ._labels import log_prior, read_labels
from ._members import MemberClassifierNet
from ._steps import Targets

_documented = documented(
    parameter="""class_weight : dict or "balanced", optional
    Multiplies the sample weights. It shifts the probabilities; :class:`HorizonRisk` shifts
    them back.""",
    attribute="""classes_ : ndarray
    The class labels. A callback's scorer gets each as its place here.""",
)


class MemberLoss(nn.Module):
    """Cross-entropy in which each member has its own weight for each patient."""

    def forward(self, logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
        """Return the weighted mean over members and patients."""
        losses = functional.cross_entropy(logits, labels.expand(len(logits), -1), reduction="none")
        return (losses * weights).mean()


class SageClassifier(ClassifierMixin, SageEstimator):
    """The base of both classifiers. The network's outputs are the classes' logits."""

    _for_concepts = "HinSAGEClassifier"
    classes_: np.ndarray

    def __init__(
        self,
        *,
        conv: Any = None,
        hidden_size: int = 32,
        n_layers: int | str = "auto",
        n_neighbors: int | str | None = "auto",
        n_members: int = 5,
        direct_path: bool = True,
        dropout: float = 0.0,
        alpha: float = 30.0,
        learning_rate: float = 0.01,
        optimizer: Any = None,
        callbacks: list[Any] | None = None,
        batch_size: int | str = "auto",
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 5,
        class_weight: Any = None,
        warm_start: bool = False,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
        **nested: Any,
    ) -> None:
        super().__init__(
            conv=conv,
            hidden_size=hidden_size,
            n_layers=n_layers,
            n_neighbors=n_neighbors,
            n_members=n_members,
            direct_path=direct_path,
            dropout=dropout,
            alpha=alpha,
            learning_rate=learning_rate,
            optimizer=optimizer,
            callbacks=callbacks,
            batch_size=batch_size,
            max_epochs=max_epochs,
            early_stopping=early_stopping,
            validation_fraction=validation_fraction,
            patience=patience,
            warm_start=warm_start,
            random_state=random_state,
            device=device,
            verbose=verbose,
            **nested,
        )
        self.class_weight = class_weight

    def fit(self, X: CohortGraph, y: Any, sample_weight: Any = None) -> Self:
        """Learn the labels `y` of the patients of the graph `X`.

        Only the ratios of `sample_weight` matter. A patient of weight zero is not learnt from,
        but remains a neighbour of others.
        """
        return self._fit(X, y, sample_weight, self.warm_start and hasattr(self, "weights_"))

    def partial_fit(
        self, X: CohortGraph, y: Any, classes: Any = None, sample_weight: Any = None
    ) -> Self:
        """Train for up to `max_epochs` more, from the weights so far, as skorch's method does.

        `X` may hold other patients, linked by the same fitted builder. The optimizer and any
        schedule start afresh, and `alpha` is weighed against the patients of this call. The first
        call needs all the `classes` if its `y` lacks some.
        """
        return self._fit(X, y, sample_weight, hasattr(self, "weights_"), classes)

    def _fit(
        self, X: CohortGraph, y: Any, sample_weight: Any, resumed: bool, classes: Any = None
    ) -> Self:
        X = self._begin(X, resumed)
        labels, weight = read_labels(self, X, y, sample_weight, classes, resumed)
        if not resumed:
            self._plan(X, log_prior(labels, weight, len(self.classes_)))
        targets = Targets(labels, labels, weight, torch.tensor)
        return self._train(X, targets, MemberLoss, MemberClassifierNet)

    def predict_proba(self, X: CohortGraph) -> np.ndarray:
        """Return each patient's probability of each class, in the order of `classes_`."""
        return self._outputs(X, lambda network, batch: network(batch).softmax(1).mean(0).T.cpu())

    def predict(self, X: CohortGraph) -> np.ndarray:
        """Return each patient's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]


@_documented
class GraphSAGEClassifier(SageClassifier):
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
class HinSAGEClassifier(SageClassifier):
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
