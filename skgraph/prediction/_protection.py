"""The safeguards of a fit that has a `protector`: a privacy step, or a private model."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from ..containers import provenance, select_columns, traits
from ..dictionary import DataDictionary, as_declared, dictionary_of, recorded_entries
from ..guarantees import (
    REPLACE,
    Guarantee,
    as_chosen,
    as_read,
    is_from_data,
    require_fitting,
    require_nullable,
)
from ..storage import guarantee_of, protectors
from ..utils import worded

_NO_DOMAINS = (
    "Differential privacy needs domains: a public range or list of values for each feature. Give "
    "them in {dictionary}. The command skgraph dictionary drafts that file."
)


def is_noised(protector: Any) -> bool:
    """Tell whether there is a protector, and it gives differential privacy."""
    return protector is not None and "epsilon" in protector.get_params()


def dictionary_in(protector: Any) -> DataDictionary | None:
    """Return the dictionary that a noised protector was given as its domains, if it was."""
    domains = protector.get_params().get("domains") if is_noised(protector) else None
    return domains if isinstance(domains, DataDictionary) else None


def public_domains(protector: Any) -> dict[Any, Any] | None:
    """Return the domains to read a file by. With no noise, or void domains, it is read as usual."""
    if not is_noised(protector):
        return None
    domains = protector.get_params().get("domains")
    if is_from_data(domains):
        return None
    if isinstance(domains, DataDictionary):
        domains = domains.domains
    if not isinstance(domains, Mapping):
        return {}
    return {name: domain for name, domain in domains.items() if isinstance(domain, list | tuple)}


def settle_domains(protector: Any, X: pd.DataFrame, has_dictionary: bool) -> None:
    """Give a noised protector any domains that it lacks, and refuse those that do not suit `X`."""
    params = protector.get_params()
    lacks_domains = "domains" in params and params["domains"] is None
    if lacks_domains and (has_dictionary or provenance(X).by_cell):
        entries = recorded_entries(X)
        used = [entries[str(name)] for name in X if str(name) in entries]
        if used:
            params["domains"] = dictionary_of(used)
            protector.set_params(domains=params["domains"])
        elif traits(protector).needs_domains:
            raise ValueError(worded(_NO_DOMAINS))
    # Ill-fitting domains would replace much of a column before any noise is added.
    domains = public_domains(protector) or {}
    chosen = select_columns(X, params.get("columns"), "columns")
    X = as_declared(X[[name for name in chosen if name in domains]], params.get("domains"))
    require_fitting(X, domains)
    if "nullable" in params:
        require_nullable(X, params.get("domains"), params["nullable"])


def require_all_kept(screened: pd.DataFrame, given: pd.DataFrame, is_read: bool) -> None:
    """Refuse features of which the checks left some out, as that choice tells of the patients."""
    if screened.shape != given.shape:
        where = worded(" in {features}") if is_read else ""
        raise ValueError(
            "Under differential privacy the data must not choose the features. List them"
            f"{where}, without those that the checks left out."
        )


def whole_guarantee(
    model: Pipeline, X: pd.DataFrame | None, y: Any, level_chosen: str
) -> Guarantee | None:
    """Return a fitted model's guarantee, once a plugin's steps state theirs as a built-in does."""
    for step in protectors(model):
        if hasattr(step, "transform") and step.guarantee_.epsilon is not None:
            # A privacy step keeps every row, so it cannot hide that one was added.
            step.guarantee_ = replace(step.guarantee_, relation=REPLACE)
        step.guarantee_ = as_chosen(as_read(step.guarantee_, X, y), level_chosen)
    return guarantee_of(model)
