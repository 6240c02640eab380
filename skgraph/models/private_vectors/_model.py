"""A linear model on patients' vectors with differential privacy, as a scikit-learn classifier."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
from scipy.special import expit
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length
from sklearn.utils.validation import check_is_fitted, validate_data

from ...containers import NUMBERS, is_frame, require_numbers, with_flow, with_traits
from ...guarantees import (
    AS_GIVEN,
    Allowance,
    Guarantee,
    Noise,
    PrivacyWarning,
    as_read,
    central_guarantee,
)
from ...survival import COMPETING, ENTRY, is_outcome
from ...utils import Seed, UnweightedFit, check_number
from ..private import Targets, label_targets, risks_by, survival_targets
from ._descent import MOST_LOG_ODDS
from ._directions import Directions, clipped, require_apart
from ._enclosing import enclosing_fits, require_public_steps
from ._learn import learn
from ._patients import Patients, patients_of

# Even intervals up to the horizon, as in the other private model.
_N_INTERVALS = 4
_CAVEATS = (
    "It holds only if the embedder, any other frozen step and any vectors given as public learnt "
    "nothing from these patients. skgraph cannot always check that. The patients whom they did "
    "learn from are not protected.",
    "It holds for the rows as they were given: each must come from one patient's record alone. "
    "Rows count as one patient's only if groups or the histories say so.",
    "Each fit spends the budget again.",
    "Choices that were made on raw rows, such as of the embedder, are not covered.",
)
_OWN_LABELS = "the names of the classes come from the data"


class PrivateVectorModel(UnweightedFit, ClassifierMixin, BaseEstimator):
    """Learn a risk from a public embedder's vectors under central differential privacy.

    It is logistic regression for a yes-or-no outcome, and a model of discrete-time hazards [4]_ for
    (event, time). It needs no domains: it cuts each vector to length one, and counts NaN as zero.
    The fitted model holds noisy weights, and no row. The guarantee covers the vectors, the outcome
    and the cohort's size, for each patient with all their rows.

    An embedder that has learnt from these patients voids the guarantee. So fit it to public
    patients, and in a pipeline put it in ``FrozenEstimator``. `fit` refuses a pipeline with any
    step that is not frozen, or whose frozen builder or counts plainly met these patients. It cannot
    know that of a few patients, of other steps, or of vectors that you made yourself.

    With competing events it learns their hazards too, and its risk is the cumulative incidence. A
    patient who enters late counts only from then on. It takes no sample weights.

    Parameters
    ----------
    epsilon : float, default=1.0
        The budget of one fit, against adding or removing one patient.
    delta : float, default=1e-6
        The chance that is allowed for `epsilon` not to hold. Keep it well under one in the number
        of patients.
    public : array of shape (n_public, n_features), optional
        Other patients' vectors, which need no protection. Their principal components and lengths
        are used for free, and vectors are then cut to their length. Give them if the columns are
        correlated or the lengths are not one, as with :class:`HistoryCounts`. Little is lost
        without them if the columns are principal components already, widest first, as are
        :class:`GKIEmbedder`'s of histories. Like any parameter, they are saved with the model.
    horizon : float or list of float, optional
        For (event, time), the time by which the event is predicted. :class:`HorizonRisk` sets it,
        and :class:`RiskCurve` sets several.
    random_state : int or RandomState, optional
        For simulations only: a seed voids the guarantee.

    Attributes
    ----------
    classes_ : ndarray
        0 and 1, or False and True. Two other labels are taken from the data, which voids the
        guarantee: a label's mere presence can give a patient away.
    coef_ : ndarray of shape (n_causes, n_features)
        The log odds ratios of the event, and then of any competing one, for a clipped vector.
    intercept_ : ndarray of shape (n_causes, n_intervals)
        Each interval's log odds for a vector of zeros. Labels have one interval.
    radius_ : float
        The length to which a vector is clipped.
    guarantee_ : Guarantee
        What is protected, and what is not.

    Notes
    -----
    There is nothing to tune, since tuning on these patients would not be private. Noisy counts of
    the outcomes, and noisy means and spreads, take about a tenth of the budget. From those and from
    epsilon, a rule scales each direction and leaves out the ones that the noise would swamp. Noisy
    gradient descent [1]_ then learns the weights, and the last tenth of the budget calibrates the
    risks. The queries together are one Gaussian mechanism, so epsilon and delta are exact [2]_
    [3]_. As epsilon grows, the fit becomes plain ridge regression.

    References
    ----------
    .. [1] M. Abadi, A. Chu, I. Goodfellow, H. B. McMahan, I. Mironov, K. Talwar and L. Zhang
       (2016). Deep learning with differential privacy. ACM Conference on Computer and
       Communications Security, 308-318.
    .. [2] J. Dong, A. Roth and W. J. Su (2022). Gaussian differential privacy. Journal of the Royal
       Statistical Society, Series B, 84(1), 3-37.
    .. [3] A. Smith and A. Thakurta (2022). Fully adaptive composition for Gaussian differential
       privacy. arXiv:2210.17520.
    .. [4] M. F. Gensheimer and B. Narasimhan (2019). A scalable discrete-time survival model for
       neural networks. PeerJ, 7, e6257.

    Examples
    --------
    >>> import skgraph as sg
    >>> from sklearn.frozen import FrozenEstimator
    >>> from sklearn.pipeline import make_pipeline
    >>> histories, y = sg.make_histories(300, n_events=10, random_state=0)
    >>> embedder = make_pipeline(sg.EHRGraphBuilder(), sg.GKIEmbedder(max_epochs=1))
    >>> public = FrozenEstimator(embedder.fit(histories[:100]))
    >>> model = make_pipeline(public, sg.PrivateVectorModel(1.0)).fit(histories[100:], y[100:])
    >>> sg.guarantee_of(model).scope
    'Protected: the outcome, and all 769 columns.'
    """

    # Tells guarantee_of that its guarantee states the condition on frozen steps before it.
    follows_frozen_steps: ClassVar = True
    __metadata_request__fit: ClassVar[dict[str, Any]] = {"groups": True}

    def __init__(
        self,
        epsilon: float = 1.0,
        *,
        delta: float = 1e-6,
        public: Any = None,
        horizon: float | Sequence[float] | None = None,
        random_state: Seed = None,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.public = public
        self.horizon = horizon
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, **refused: Any) -> Self:
        """Learn from the vectors `X`, and from labels or (event, time). It spends the budget.

        `groups` gives each row's patient. In a pipeline that takes :class:`Histories`, theirs are
        used by default. Otherwise each row counts as one patient, and a table whose index or
        ``patient_id`` repeats is refused.
        """
        # If this fit fails, what is left of an earlier one must not pass for fitted.
        self.__dict__.pop("guarantee_", None)
        self._refuse(refused)
        check_number("epsilon", self.epsilon)
        check_number("delta", self.delta, below=1)
        forms = [X]
        for pipeline, rows in enclosing_fits(self):
            require_public_steps(pipeline, rows)
            forms.append(rows)
        vectors = self._vectors(X, reset=True)
        targets = self._targets(y)
        check_consistent_length(vectors, targets.happened)
        patients = Patients(patients_of(forms, groups, vectors.shape[0]))
        directions = self._directions(vectors)

        allowance = Allowance(self.epsilon, self.delta, Noise(self.random_state))
        weights, self.intercept_ = learn(vectors, targets, patients, directions, allowance)
        self.radius_ = directions.radius
        self.coef_ = weights / self.radius_
        self.classes_ = targets.classes
        self._asked = targets.places(self.horizon)
        guarantee = self._guarantee()
        for rows in forms:
            guarantee = as_read(guarantee, rows, y)
        self.guarantee_ = guarantee
        return self

    def predict_risk(self, X: Any) -> np.ndarray:
        """Return each patient's risk of the event, with a column for each time in `horizon`."""
        check_is_fitted(self)
        blocks = clipped(self._vectors(X, reset=False), self.radius_)
        scores = np.vstack([block @ (self.radius_ * self.coef_.T) for _, block in blocks])
        log_odds = scores.T[:, :, None] + self.intercept_[:, None, :]
        return risks_by(expit(log_odds.clip(-MOST_LOG_ODDS, MOST_LOG_ODDS)), self._asked)

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each patient's probability of each class, in the order of `classes_`."""
        risk = self.predict_risk(X)[:, -1]
        return np.c_[1 - risk, risk]

    def predict(self, X: Any) -> np.ndarray:
        """Return each patient's more probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _vectors(self, X: Any, reset: bool) -> Any:
        require_numbers(X)
        floats = [np.float64, np.float32]
        return validate_data(
            self, X, reset=reset, accept_sparse="csr", dtype=floats, ensure_all_finite=False
        )

    def _targets(self, y: Any) -> Targets:
        if is_outcome(y):
            return survival_targets(y, self.horizon, _N_INTERVALS)
        is_plain = y is not None and set(np.ravel(np.asarray(y)).tolist()) <= {0, 1}
        targets = label_targets(y, None, from_data=not is_plain)
        if len(targets.classes) > 2:
            raise ValueError("Only binary classification is supported. Give y as 0 and 1.")
        return targets

    def _directions(self, vectors: Any) -> Directions:
        if self.public is None:
            return Directions.unknown(vectors.shape[1])
        directions = Directions.of_public(self.public, vectors.shape[1])
        names = getattr(self, "feature_names_in_", None)
        if is_frame(self.public) and names is not None and list(self.public.columns) != list(names):
            raise ValueError("public must have the columns of X, in the same order.")
        require_apart(vectors, check_array(self.public, "csr"), directions.radius)
        return directions

    def _guarantee(self) -> Guarantee:
        columns = getattr(self, "feature_names_in_", range(self.n_features_in_))
        guarantee = central_guarantee("The fitted model", self, columns, _CAVEATS)
        # That caveat is about the cells of a table's file. `_CAVEATS` has the one for vectors.
        caveats = tuple(caveat for caveat in guarantee.caveats if caveat != AS_GIVEN)
        if self.classes_.tolist() == [0, 1]:
            return replace(guarantee, caveats=caveats)
        if not guarantee.void:
            text = f"The guarantee is void: {_OWN_LABELS}. Give y as 0 and 1, or as False and True."
            warnings.warn(text, PrivacyWarning, stacklevel=3)
        reasons = (*guarantee.void_reasons, _OWN_LABELS)
        return replace(guarantee, caveats=caveats, void_reasons=reasons)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=NUMBERS, private=True)
        tags.input_tags.allow_nan = True
        tags.input_tags.sparse = True
        tags.classifier_tags.poor_score = True
        tags.classifier_tags.multi_class = False
        return with_traits(tags, level="epsilon", follow_up=[COMPETING, ENTRY])
