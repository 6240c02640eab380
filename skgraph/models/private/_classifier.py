"""A model with patient-level differential privacy, as a scikit-learn classifier."""

import functools
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch
from scipy.special import expit, log_expit, softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, gen_batches

from ...containers import (
    TABLE,
    check_table,
    is_many,
    provenance,
    require_one_row_each,
    select_columns,
    with_flow,
    with_traits,
)
from ...dictionary import DataDictionary, as_declared, entries_for
from ...guarantees import (
    Interval,
    Items,
    Noise,
    as_read,
    central_guarantee,
    gaussian_mu,
    is_from_data,
    locate,
    read_domains,
)
from ...survival import COMPETING, ENTRY, is_outcome
from ...utils import Seed, UnweightedFit, check_count, check_number, listing
from ..training import predicting_device, resolve_device, restore
from ._encoding import Census, Encoding, cells_of
from ._network import PrivateNetwork
from ._targets import Targets, label_targets, risks_by, survival_targets

# The encoding's share of the squared mu. It and the next were chosen on the development cohorts of
# benchmarks/cohorts.py, as were the parameters' defaults.
_CENSUS_SHARE = 0.1
# Steps shrink once the cohort is smaller than this over mu, where they would follow the noise.
_SMALL_COHORT = 800
# The width of the graph layer that `relations` asks for, as measured in benchmarks/central.py.
_LAYER_WIDTH = 8
# It bounds the memory, and a step still sums over all the batches.
_BATCH_ROWS = 16384
_CAVEATS = (
    "Each fit spends the budget again.",
    "Choices that were made on raw rows, such as of its parameters, are not covered.",
)


def _census_mu(mu: float) -> float:
    """Return the encoding's part of the budget.

    Gaussian mechanisms, each chosen on the answers before it, are together one whose squared mu is
    the sum of theirs (Dong, Roth and Su, 2022): mu^2 = census_mu^2 + n_steps / sigma^2.
    """
    return mu * _CENSUS_SHARE**0.5


def _noise_multiplier(n_steps: int, mu: float) -> float:
    """Solve that equation for sigma, the noise of each step."""
    return (n_steps / (1 - _CENSUS_SHARE)) ** 0.5 / mu


class PrivateHinSAGEClassifier(UnweightedFit, ClassifierMixin, BaseEstimator):
    """Learn from a patient table under central differential privacy, the outcome included.

    It takes the raw table. Opacus [2]_ clips each patient's gradient, and Gaussian noise is added
    to the sum [1]_, as much as the budget calls for [3]_ [4]_. The encoding comes from noisy counts
    within the same budget, and the number of steps is fixed. The fitted model holds no row.

    By default the model is linear in its encoded columns. With `hidden_size` it also has a HinSAGE
    layer, which can learn strong interactions. Each category is then a concept node with a learnt
    vector, and hears from no patient, so a patient's gradient still depends on their row alone.

    Under :class:`HorizonRisk` it learns discrete-time hazards [5]_ from the times and events. The
    fewer events there are by the horizon, the more it learns from later ones too. It takes no
    sample weights, since censoring weights depend on other patients. It learns the hazards of any
    competing events too, and its risk is then the cumulative incidence. A patient who enters
    late counts only from then on.

    Parameters
    ----------
    epsilon : float, default=1.0
        The budget of one fit, against adding or removing one patient. Each must have one row: a
        table whose index or ``patient_id`` repeats is refused.
    delta : float, default=1e-6
        The chance that is allowed for `epsilon` not to hold. Keep it well under one in the number
        of patients.
    domains : dict, DataDictionary or "from_data"
        For every column, a ``(low, high)`` tuple or a list of categories, from public knowledge.
        Any column may be missing. A number outside its bounds is clipped, and an unlisted category
        is missing. A column of lists has the list of its codes, and others are dropped.
        "from_data" reads them off the table, which voids the guarantee.
    relations : list of column names, optional
        The columns whose categories are the graph layer's concept nodes; by default all that list
        categories. Giving them turns the layer on, unless `hidden_size` is 0.
    max_items : int, default=10
        A public bound on a patient's codes in one column of lists. One who has more keeps those
        that the domain lists first. A higher bound needs more noise to count the codes, and the
        model uses only those that stand clear of it, 200 at most.
    horizon : float or list of float, optional
        For (event, time), the time by which the event is predicted. :class:`HorizonRisk` sets it,
        and :class:`RiskCurve` sets several.
    n_intervals : int, default=4
        Even intervals up to the horizon, each with its own baseline hazard. Take more if most
        patients enter late and the hazard is highest at first, or their risk is understated.
    classes : list, optional
        For labels, the possible ones, from public knowledge. By default 0 and 1.
    hidden_size : int, optional
        Width of the graph layer, or 0 for none. By default there is none, or with `relations` one
        of width 8.
    alpha : float, default=4.0
        L2 penalty, against a loss summed over patients.
    learning_rate : float, default=10.0
        The first step's size, on features of length one. It falls evenly to zero.
    max_epochs : int, default=40
        Steps, each on all the patients. They share the budget. 0 gives the untrained control.
    max_grad_norm : float, default=0.8
        The length to which a patient's gradient is clipped. Less understates rare events.
    random_state : int or RandomState, optional
        For simulations only: a seed voids the guarantee. By default noise comes from the
        operating system.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N"; "auto" takes a GPU if there is one.
    verbose : int, default=0
        If not 0, show a progress bar. Losses are not private, and are never shown or kept.

    Attributes
    ----------
    classes_ : ndarray
        The class labels; for (event, time), 0 and 1 for the event by the horizon.
    guarantee_ : Guarantee
        What is protected, and what is not.
    noise_multiplier_ : float
        The standard deviation of each step's noise, over `max_grad_norm`.
    weights_ : dict of ndarray
        The fitted weights.

    Notes
    -----
    The queries together are one Gaussian mechanism, so epsilon and delta are exact. The encoding
    gets 10% of its squared signal-to-noise ratio: noisy histograms turn each number into a rough
    rank and its square, keep each column's 200 commonest categories, and give the starting hazards
    and the cohort's size.

    A patient who enters or is censored within an interval counts for the share of it in which they
    were followed. One more interval runs from the horizon to 2.5 times it. Each step uses all the
    patients, so the guarantee does not rest on a secret sample. skgraph adds the noise itself,
    because torch's random generator is not secure.

    References
    ----------
    .. [1] M. Abadi, A. Chu, I. Goodfellow, H. B. McMahan, I. Mironov, K. Talwar and L. Zhang
       (2016). Deep learning with differential privacy. ACM Conference on Computer and
       Communications Security, 308-318.
    .. [2] A. Yousefpour and others (2021). Opacus: user-friendly differential privacy library in
       PyTorch. arXiv:2109.12298.
    .. [3] B. Balle and Y.-X. Wang (2018). Improving the Gaussian mechanism for differential
       privacy: analytical calibration and optimal denoising. International Conference on Machine
       Learning, 394-403.
    .. [4] J. Dong, A. Roth and W. J. Su (2022). Gaussian differential privacy. Journal of the Royal
       Statistical Society, Series B, 84(1), 3-37.
    .. [5] M. F. Gensheimer and B. Narasimhan (2019). A scalable discrete-time survival model for
       neural networks. PeerJ, 7, e6257.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(5000, random_state=0)
    >>> X, domains = X[["age", "stage"]], {"age": (18, 95), "stage": ["I", "II", "III", "IV"]}
    >>> private = sg.PrivateHinSAGEClassifier(1.0, 1e-6, domains=domains)
    >>> model = sg.HorizonRisk(private, horizon=1096).fit(X[:4000], y[:4000])
    >>> model.score(X[4000:], y[4000:]) > 0.6
    True
    >>> model.guarantee_.scope
    "Protected: the outcome, and the columns 'age', 'stage'."
    """

    _named: bool

    def __init__(
        self,
        epsilon: float = 1.0,
        delta: float = 1e-6,
        *,
        domains: Mapping[Hashable, Any] | DataDictionary | str | None = None,
        relations: Sequence[Hashable] | None = None,
        max_items: int = 10,
        horizon: float | Sequence[float] | None = None,
        n_intervals: int = 4,
        classes: Sequence[Any] | None = None,
        hidden_size: int | None = None,
        alpha: float = 4.0,
        learning_rate: float = 10.0,
        max_epochs: int = 40,
        max_grad_norm: float = 0.8,
        random_state: Seed = None,
        device: str = "auto",
        verbose: int = 0,
    ) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.domains = domains
        self.relations = relations
        self.max_items = max_items
        self.horizon = horizon
        self.n_intervals = n_intervals
        self.classes = classes
        self.hidden_size = hidden_size
        self.alpha = alpha
        self.learning_rate = learning_rate
        self.max_epochs = max_epochs
        self.max_grad_norm = max_grad_norm
        self.random_state = random_state
        self.device = device
        self.verbose = verbose

    def fit(self, X: Any, y: Any, **refused: Any) -> Self:
        """Learn from the table `X`, and from labels or (event, time). It spends the budget."""
        # Opacus takes seconds to import, and predicting does not need it.
        from ._descent import descend

        self._refuse(refused)
        self._check_parameters()
        device = resolve_device(self.device)
        noise = Noise(self.random_state)
        table = check_table(self, X, reset=True)
        targets = self._targets(y)
        check_consistent_length(table, targets.happened)
        require_one_row_each(table)
        if not self._named and isinstance(self.domains, Mapping) and 0 not in self.domains:
            raise ValueError("A private model takes the raw table. Put no encoder before it.")
        self._domains = self._read_domains(table)
        relations = self._relations()
        places = self._places(table)

        mu = gaussian_mu(self.epsilon, self.delta)
        histograms = [cells_of(domain, places[name]) for name, domain in self._domains.items()]
        census = Census.take([*histograms, *targets.histograms], _census_mu(mu), noise)
        outcome_counts = census.counts[len(histograms) :]
        self.noise_multiplier_ = _noise_multiplier(self.max_epochs, mu)
        targets = targets.weighing_later(outcome_counts, mu)
        self._encoding = Encoding(self._domains, relations, census)
        batches = []
        for rows in gen_batches(len(table), _BATCH_ROWS):
            features, n_links = self._encoding.encode(places, rows)
            parts = (
                features,
                targets.happened[rows],
                targets.exposure[rows],
                targets.remaining[rows],
            )
            batches.append(
                tuple(torch.tensor(x, dtype=torch.float64, device=device) for x in parts)
            )
        self.classes_ = targets.classes
        # How many intervals lie up to the last horizon, and those at whose ends the horizons lie.
        self._n_scored = len(targets.ends) - 1 if is_outcome(y) else None
        self._asked = targets.places(self.horizon)
        self._architecture: dict[str, Any] = {
            "n_features": features.shape[1],
            "n_links": n_links,
            "hidden_size": self._layer_width(),
            "n_scores": targets.happened.shape[1] // max(len(targets.ends), 1),
            "prior": targets.prior(outcome_counts, census.spread),
        }
        size = census.total + _SMALL_COHORT / mu + self.learning_rate * self.alpha
        self.weights_ = descend(
            self._module(),
            batches,
            noise_multiplier=self.noise_multiplier_,
            max_grad_norm=self.max_grad_norm,
            alpha=self.alpha,
            noise=noise,
            lr=self.learning_rate / size,
            max_epochs=self.max_epochs,
            device=device,
            progress=bool(self.verbose),
        )
        guarantee = central_guarantee("The fitted model", self, self._domains, _CAVEATS)
        self.guarantee_ = as_read(guarantee, table, y)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each patient's probability of each class, in the order of `classes_`."""
        if len(getattr(self, "classes_", ())) > 2:
            return softmax(log_expit(self._logits(X)), axis=1)
        risk = self.predict_risk(X)[:, -1]
        return np.c_[1 - risk, risk]

    def predict_risk(self, X: Any) -> np.ndarray:
        """Return each patient's risk of the event, with a column for each time in `horizon`."""
        chances = expit(self._logits(X))
        n_ways = self._architecture["n_scores"]
        scored = (own[:, : self._n_scored] for own in np.split(chances, n_ways, axis=1))
        return risks_by(scored, self._asked)

    def _logits(self, X: Any) -> np.ndarray:
        table = check_table(self, X, reset=False)
        places = self._places(table)
        device = predicting_device(self.device)
        network = restore(self._module(), self.weights_, device)
        with torch.no_grad():
            parts = [
                network(torch.tensor(self._encoding.encode(places, rows)[0], device=device))
                for rows in gen_batches(len(table), _BATCH_ROWS)
            ]
        return torch.cat(parts).cpu().numpy()

    def predict(self, X: Any) -> np.ndarray:
        """Return each patient's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    def _layer_width(self) -> int:
        if self.hidden_size is not None:
            return self.hidden_size
        return 0 if self.relations is None else _LAYER_WIDTH

    def _module(self) -> Any:
        return functools.partial(PrivateNetwork, **self._architecture)

    def _targets(self, y: Any) -> Targets:
        if is_outcome(y):
            return survival_targets(y, self.horizon, self.n_intervals)
        return label_targets(y, self.classes, is_from_data(self.domains))

    def _read_domains(self, table: Any) -> dict[Hashable, Any]:
        domains: Any = read_domains(table, self.domains, nullable=table.columns)
        own = entries_for(table, self.domains if isinstance(self.domains, DataDictionary) else None)
        is_typed = bool(own or provenance(table).by_cell) or is_from_data(self.domains)
        for name, column in table.items():
            if not (is_typed or isinstance(domains[name], Interval) or column.notna().any()):
                # One patient's value would decide whether the model takes it for a list.
                raise ValueError(f"Column {name!r} is empty. Leave it out.")
            if is_many(column) or (name in own and own[name].type == "list"):
                if isinstance(domains[name], Interval):
                    raise ValueError(f"The domain of column {name!r} must be a list of its codes.")
                domains[name] = Items(domains[name].categories, self.max_items)
        return domains

    def _places(self, table: Any) -> dict[Hashable, np.ndarray]:
        return locate(as_declared(table, self.domains), self._domains)

    def _relations(self) -> list[Hashable]:
        listed = [
            name for name, domain in self._domains.items() if not isinstance(domain, Interval)
        ]
        if self.relations is None:
            return listed
        chosen = select_columns(self._domains, self.relations, "relations")
        numbers = [name for name in chosen if name not in listed]
        if numbers:
            raise ValueError(
                f"A relation's domain lists its concepts, but {listing(numbers)} has bounds."
            )
        return chosen

    @property
    def domains_(self) -> dict[Hashable, Any]:
        """The domain of each column, in the form of `domains`."""
        return {name: domain.written for name, domain in self._domains.items()}

    def _check_parameters(self) -> None:
        for name in ("epsilon", "learning_rate", "max_grad_norm"):
            check_number(name, getattr(self, name))
        check_number("delta", self.delta, below=1)
        check_number("alpha", self.alpha, zero=True)
        check_count("n_intervals", self.n_intervals)
        check_count("max_items", self.max_items)
        check_count("hidden_size", self._layer_width(), 0)
        check_count("max_epochs", self.max_epochs, 0)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "guarantee_")

    def __sklearn_tags__(self) -> Tags:
        tags = with_flow(super().__sklearn_tags__(), takes=(TABLE,), private=True)
        tags.classifier_tags.poor_score = True
        return with_traits(
            tags, level="epsilon", needs_domains=True, follow_up=[COMPETING, ENTRY], lists=True
        )
