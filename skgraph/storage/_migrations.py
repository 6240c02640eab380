"""What a model from an earlier release lacks, filled in as it is opened.

The rest of skgraph can then count on today's attributes. Where a release computed something in
another way, the value given here selects that way, so that the model's output does not change.
"""

from collections.abc import Callable
from dataclasses import asdict, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..containers import MOST_CODES
from ..guarantees import ADD_REMOVE, REPLACE, Guarantee, as_configured
from ..privacy import KAnonymizer
from ..utils import Note
from ._guided_cuts import unlisted_exposures
from ._names import own_name
from ._walk import parts

_NO_SKORCH = {"optimizer": None, "callbacks": None}
# By a class's stored name: each attribute that a file may lack, and the value that it then has.
_LACKING: dict[str, dict[str, Any]] = {
    "TableEncoder": {"max_codes": MOST_CODES, "sparse_output": True, "parents": None},
    "GraphSet": dict.fromkeys(["steps", "counts", "values", "ancestors", "node_types"]),
    "DictionaryEntry": {"rules": ()},
    "Hierarchy": {"_ontology": None},
    "KnowledgeGraphBuilder": {"_codes": {}, "_lists": ()},
    "View": {"lift": None, "own_share": 0.0},
    "EHRGraphBuilder": {
        "values": False,
        "warm_start": False,
        "time_step": "auto",
        "ontology": None,
        "_codebook": None,
        "_kinds": None,
        "_reads_text": False,
    },
    "HistoryCounts": {"_kinds": None, "_reads_text": False},
    "GKIEmbedder": {"forecast_weight": "auto", "count_weight": 0, **_NO_SKORCH},
    "SageClassifier": {"conv": None, "direct_path": True, "warm_start": False, **_NO_SKORCH},
    "SNFGraphBuilder": {"weighted": True},
    "CoxModel": {
        "missing": "drop",
        "strata": None,
        "cluster": None,
        "interactions": None,
        "random_state": 0,
        "_snaps": False,
        "_strata": None,
        "_unused": (),
    },
    "CoxTerms": {"products": ()},
    "SurvivalForest": {"_used": None, "_snaps": False},
    "ScoreForest": {"has_competing": False, "has_entry": False},
    "PrivateHinSAGEClassifier": {"max_items": 10, "_n_scored": None, "_asked": (-1,)},
    "PrivateSynthesizer": {"never": None},
    "ColumnNetwork": {"bans": []},
    "HorizonRisk": {"_has_competing": False},
    "Scorer": {"_request": True},
    "RiskCurve": {"_shares_noise": False},
}


def migrate(model: Any) -> None:
    """Bring each part of a model that was just opened up to date, in place."""
    for part in parts(model):
        # A plugin's subclass lacks what its parent does.
        for name in map(own_name, type(part).__mro__):
            for attribute, value in _LACKING.get(name, {}).items():
                vars(part).setdefault(attribute, value)
            if name in _WORKED_OUT:
                _WORKED_OUT[name](part)
        if isinstance(getattr(part, "__dict__", {}).get("guarantee_"), Guarantee):
            _add_exposures(part)


def _add_relation(guarantee: Guarantee) -> None:
    """Name a guarantee's neighbour relation, which the built-in methods' claims spell out."""
    if "relation" in vars(guarantee):
        return
    if guarantee.claim.endswith("against adding or removing one row."):
        vars(guarantee)["relation"] = ADD_REMOVE
    elif guarantee.claim.startswith("Each patient's protected values are"):
        vars(guarantee)["relation"] = REPLACE


def _add_exposures(step: Any) -> None:
    """List in a step's guarantee what the fitted step itself gives away."""
    if "exposes" in vars(step.guarantee_):
        return
    if isinstance(step, KAnonymizer):
        exposes = unlisted_exposures(step)
    else:
        exposes = as_configured(step.guarantee_, step).exposes
    vars(step.guarantee_)["exposes"] = exposes


def _complete_ratios(cox: Any) -> None:
    """Give a Cox model its hazard ratios, and say in them that nothing was imputed."""
    _add_ratios(cox)
    if "_ratios" not in vars(cox) or "robust_" in vars(cox):
        return
    cox.robust_ = False
    cox.n_imputations_ = 0
    for ratios in cox._ratios.values():
        ratios.update(t_df=np.inf, missing_information=0.0, monte_carlo_error=0.0, drift_notes=[])


def _add_ratios(cox: Any) -> None:
    """Give a Cox model its hazard ratios from the one fit that served to report and to predict."""
    if "_causes" not in vars(cox) or "_ratios" in vars(cox):
        return
    terms = cox._terms
    cox._ratios = {}
    cox.n_complete_ = None
    for name, cause in cox._causes.items():
        notes = []
        if cause.alpha and cox.alpha == "auto":
            fact = (
                "There are too few events for these terms, or one repeats others or separates the "
                f"outcomes. So a penalty of {cause.alpha:g} draws the hazard ratios towards 1, and "
                "their intervals and p-values are only rough."
            )
            notes.append(asdict(Note("penalised", fact)))
        cox._ratios[name] = dict(
            terms=terms.names,
            coef=cause.fit.effects / terms.units,
            se=np.sqrt(np.diag(cause.fit.covariance)) / terms.units,
            log_likelihood=cause.fit.log_likelihood,
            tested=[*terms.names, "all"],
            chi_square=cause.drift,
            df=np.append(np.ones(len(terms.names), int), len(terms.names)),
            notes=notes,
        )


def _add_scales(builder: Any) -> None:
    # An unfitted builder must not gain an attribute that marks it as fitted.
    if "vocabulary_" in vars(builder):
        vars(builder).setdefault("scales_", {})


def _add_hazards(fitted: Any) -> None:
    """Swap GKI's heads that forecast single moments for hazards, from which a warm start begins.

    Those heads never entered a vector, and the stored blend takes in no outlook.
    """
    if fitted.targets is None or "hazards.weight" in fitted.heads:
        return
    # Not above, where opening any other model would wait for torch.
    from ..models.gki import Hazards

    heads = {name: w for name, w in fitted.heads.items() if not name.startswith("forecast_heads.")}
    hazards = Hazards(fitted.spec.hidden_size, fitted.targets.n_kinds).state_dict(prefix="hazards.")
    vars(fitted)["heads"] = heads | {name: w.numpy() for name, w in hazards.items()}


def _add_rules(synthesizer: Any) -> None:
    """Give a fitted synthesizer no rules and no late entry. It did not note its counts' noise."""
    if "guarantee_" in vars(synthesizer) and "never_" not in vars(synthesizer):
        vars(synthesizer).update(
            never_=[], _has_entry=False, count_noise_=None, reliable_count_=None
        )


def _add_layers(classifier: Any) -> None:
    """Say that a fitted graph model has the built-in layers, and give it a seed to go on with."""
    if "_architecture" in vars(classifier) and "_seed" not in vars(classifier):
        classifier._architecture.update(direct_path=True, conv=None, conv_params={})
        classifier._reference = None
        seed = classifier.random_state
        classifier._seed = seed if isinstance(seed, Integral) else 0


def _add_band(curve: Any) -> None:
    """Give a private curve the band that its release drew, from 500 resampled life tables."""
    if "_counts" not in vars(curve) or "_late" in vars(curve):
        return
    curve._late = None
    table = curve.life_table()
    rng = np.random.default_rng(0)
    size = (500, len(table.exits))
    drawn = table.draw_noise(rng, size) + rng.poisson(table.exits.clip(0) + 0.5, size)
    curves = [replace(table, exits=exits).curve for exits in drawn]
    moves = np.quantile(curves, [0.025, 0.975], axis=0) - np.median(curves, axis=0)
    curve._band = (curve.survival_ + moves).clip(0, 1)


_WORKED_OUT: dict[str, Callable[[Any], None]] = {
    "Guarantee": _add_relation,
    "CoxModel": _complete_ratios,
    "EHRGraphBuilder": _add_scales,
    "Fitted": _add_hazards,
    "PrivateKaplanMeier": _add_band,
    "PrivateSynthesizer": _add_rules,
    "SageClassifier": _add_layers,
}
