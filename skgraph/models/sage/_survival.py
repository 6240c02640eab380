"""GraphSAGE and HinSAGE as survival models, in scikit-survival's manner."""

import functools
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import ClassNamePrefixFeaturesOutMixin, RegressorMixin, TransformerMixin
from sklearn.utils import Tags, check_consistent_length

from ...containers import (
    KNOWLEDGE_GRAPH,
    PATIENT,
    PATIENT_GRAPH,
    CohortGraph,
    with_traits,
)
from ...survival import COMPETING, ENTRY, Outcome, SurvivalFunctions, concordance
from ...utils import Seed, check_flag
from ._batches import BaseBatcher, Batch, Schema
from ._docs import documented
from ._estimator import SageEstimator
from ._hazards import Baseline, HazardLoss
from ._members import MemberSurvivalNet
from ._network import SageNetwork
from ._ranks import Ranks
from ._steps import Targets

_documented = documented(
    parameter="""ranks : bool, default=True
    Read each measurement by its rank among the training patients, and let its effect bend. A
    measurement is a feature with over five common values, which are not all within 0 and 1. Its
    highest and its lowest 0.5% each count as one value.""",
    attribute="""unique_times_ : ndarray
    The times at which the curves step. They stay level after the last.""",
)


class SageSurvival(
    SurvivalFunctions,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    RegressorMixin,
    SageEstimator,
):
    """The base of both survival models. `_hazards` says what the network's outputs are."""

    _for_concepts = "HinSAGESurvival"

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
        alpha: float = 10.0,
        learning_rate: float = 0.005,
        optimizer: Any = None,
        callbacks: list[Any] | None = None,
        batch_size: int | str = "auto",
        max_epochs: int = 100,
        early_stopping: bool = True,
        validation_fraction: float = 0.2,
        patience: int = 5,
        ranks: bool = True,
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
        self.ranks = ranks

    def fit(self, X: CohortGraph, y: Any, sample_weight: Any = None) -> Self:
        """Learn the curves of the patients of the graph `X`, from the structured array `y`.

        Only the ratios of `sample_weight` matter. A patient of weight zero is not learnt from,
        but remains a neighbour of others.
        """
        return self._fit(X, y, sample_weight, self.warm_start and hasattr(self, "weights_"))

    def partial_fit(self, X: CohortGraph, y: Any, sample_weight: Any = None) -> Self:
        """Train for up to `max_epochs` more, as :meth:`HinSAGEClassifier.partial_fit` does.

        The first call fixes the ranks, the cohort's own curve and `unique_times_`. So give it a
        large sample of the patients.
        """
        return self._fit(X, y, sample_weight, hasattr(self, "weights_"))

    def _fit(self, X: CohortGraph, y: Any, sample_weight: Any, resumed: bool) -> Self:
        check_flag("ranks", self.ranks)
        X = self._begin(X, resumed)
        outcome = Outcome.of(y, sample_weight)
        check_consistent_length(X, outcome.time)
        if not resumed:
            if not outcome.counted.event.any():
                raise ValueError("No patient has the event, so there is nothing to learn from.")
            self._baseline = Baseline.of(outcome)
            self._ranks = Ranks.of(X.features) if self.ranks else Ranks({})
            self._plan(X, [0.0] * self._baseline.n_outputs)
        elif outcome.counted.other.any() and self._baseline.n_kinds == 1:
            raise ValueError("The first fit had no competing event, so training cannot go on.")
        kinds = outcome.event + 2 * outcome.other
        targets = Targets(outcome.y, kinds, outcome.counts, self._baseline.follow_up)
        net_class = functools.partial(MemberSurvivalNet, baseline=self._baseline)
        self._train(X, targets, HazardLoss, net_class)
        outputs = self._outputs(X, lambda network, batch: _mean(network, batch).T.cpu())
        self._baseline = self._baseline.calibrated(outputs, outcome)
        return self

    def predict(self, X: CohortGraph) -> np.ndarray:
        """Return a risk score: the mean risk of the event over ten times that span follow-up."""
        return self._outputs(X, lambda network, batch: self._baseline.scores(_mean(network, batch)))

    def transform(self, X: CohortGraph) -> np.ndarray:
        """Return each patient's vector.

        It starts with their log hazard ratio and its two drifts in time, and then those of any
        competing event. The `hidden_size` outputs of each member's last graph layer follow.
        """
        return self._outputs(X, _vectors)

    def score(self, X: CohortGraph, y: Any, sample_weight: Any = None) -> float:
        """Return Harrell's concordance."""
        return concordance(Outcome.of(y, sample_weight), self.predict(X))

    @property
    def unique_times_(self) -> np.ndarray:
        """The times at which the curves step."""
        return self._baseline.times

    @property
    def _n_features_out(self) -> int:
        shape = self._architecture
        return self._baseline.n_outputs + shape["n_members"] * shape["hidden_size"]

    def _survival(self, X: CohortGraph, times: np.ndarray) -> np.ndarray:
        risks = functools.partial(self._baseline.risks, times=times)
        return 1 - self._outputs(X, lambda network, batch: risks(_mean(network, batch)))

    def _shape(self) -> dict[str, Any]:
        return super()._shape() | {"ranks": self.ranks}

    def _network_schema(self) -> Schema:
        widths = self._schema.widths
        return self._schema._replace(
            widths=widths | {PATIENT: widths[PATIENT] + self._ranks.n_added}
        )

    def _batcher(self, X: CohortGraph, dtype: torch.dtype, device: torch.device) -> BaseBatcher:
        return super()._batcher(self._ranks.graph(X), dtype, device)

    def __sklearn_tags__(self) -> Tags:
        grid = {"alpha": [10.0, 3.0, 30.0]}
        return with_traits(super().__sklearn_tags__(), grid=grid, follow_up=[COMPETING, ENTRY])


def _mean(network: SageNetwork, batch: Batch) -> torch.Tensor:
    return network(batch).mean(0)


def _vectors(network: SageNetwork, batch: Batch) -> torch.Tensor:
    embedding = network.embed(batch)
    outputs = network.head(batch, embedding).mean(0)
    return torch.hstack([outputs.T, embedding.transpose(0, 1).flatten(1)]).cpu()


@_documented
class GraphSAGESurvival(SageSurvival):
    """Learn each patient's survival curve from their own features and similar patients'.

    It is :class:`HinSAGESurvival` for the graph of :class:`SNFGraphBuilder` or
    :class:`CosineGraphBuilder`, and has the network of :class:`GraphSAGEClassifier`.

    References
    ----------
    .. [1] S. Fedeli, F. Schain, S. Imtiaz, Z. Abbas and V. Vlassov (2021). Privacy preserving
       survival prediction.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> curve = sg.RiskCurve(sg.GraphSAGESurvival(random_state=0), times=[365, 1096])
    >>> model = make_pipeline(sg.CosineGraphBuilder(), curve).fit(X[:250], y[:250])
    >>> model.predict_survival_function(X[250:], return_array=True).shape
    (50, 2)
    """

    _takes = (PATIENT_GRAPH,)


@_documented
class HinSAGESurvival(SageSurvival):
    """Learn each patient's survival curve, on a graph with several types of node and relation.

    It takes the graph of :class:`KnowledgeGraphBuilder`, or any other, and has the network of
    :class:`HinSAGEClassifier`. The network says how many times the cohort's hazard a patient has,
    and how that ratio drifts with time. So one fit gives every horizon, and hazards need not be
    proportional. Untrained, it gives about the Kaplan-Meier curve.

    It allows for late entry. A competing event has a hazard of its own, and "survival" is then one
    less the cumulative incidence of the event.

    References
    ----------
    .. [1] R. Prentice and L. Gloeckler (1978). Regression analysis of grouped survival data with
       application to breast cancer data. Biometrics 34.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.pipeline import make_pipeline
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> model = make_pipeline(sg.KnowledgeGraphBuilder(), sg.HinSAGESurvival(random_state=0))
    >>> curves = model.fit(X[:250], y[:250]).predict_survival_function(X[250:])
    >>> bool(curves[0](365) > curves[0](1096))
    True
    >>> sg.integrated_brier_scorer([365, 730, 1096])(model, X[250:], y[250:]) > -0.25
    True
    """

    _takes = (KNOWLEDGE_GRAPH, PATIENT_GRAPH)
