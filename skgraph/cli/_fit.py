"""The ``fit`` subcommand."""

import hashlib
import textwrap
import warnings
from argparse import Namespace
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from sklearn.pipeline import Pipeline

from .._validation import check_count, listing
from ..containers._tags import is_private
from ..datasets._cells import file_hash
from ..protection._domains import BY_CELL, is_from_data, require_fitting
from ..protection._guarantee import AS_GIVEN, REPLACE, Guarantee, PrivacyWarning
from ..registry import _made
from ..steward._ledger import Charge, Ledger, spent_text
from ..storage._file import dumps, read_header
from ..storage._staging import staged
from ..study._fit import seeded
from ..study._plan import inner_model, plan_models
from ..study._screen import screen
from ..survival._horizon_risk import final_step
from ._cohort import horizon_of, kept_columns, read_cohort
from ._output import require_own

_INFERRED = (
    "the file was not read cell by cell, so one patient's row can change how the others are read"
)


def run(args: Namespace) -> int:
    """Read the cohort, check it, fit one pipeline to all of it, and save that."""
    check_count("--seed", args.seed, 0)
    require_own(args.out, lambda path: read_header(path.read_bytes(), path.name))
    model, protector = _planned(args)
    ledger = _ledger(args, protector)
    is_noised = protector is not None and "epsilon" in protector.get_params()
    domains = _domains(protector) if is_noised else None
    given, y, horizon, *_ = read_cohort(args, domains)
    if ledger and domains:
        require_fitting(given, domains)
    keep = kept_columns(given, args)
    X, _, _ = screen(given, y, horizon, None, keep, args.keep_censoring_predictors)
    if is_noised and X.shape != given.shape:
        raise ValueError(
            "Under differential privacy the data must not choose the features. List them in "
            "--features, without those that the checks left out."
        )
    guarantee = _guarantee(model.fit(X, y), is_noised and X.attrs.get(BY_CELL, False))
    content, foreign = dumps(model, args.out.name, {"na_values": args.na_values or []})
    charge = _write(content, guarantee, ledger, args)
    print(f"Fitted {args.model} to {len(X)} patients, for the risk of the event by {horizon:g}.")
    print(textwrap.fill(f"It needs the columns {listing(X, X.shape[1])}.", 100))
    print(guarantee or "It has no privacy guarantee.")
    has_epsilon = getattr(guarantee, "epsilon", None) is not None
    if charge:
        text = f"It is entry {charge.number} in the ledger {args.ledger}."
        if has_epsilon:
            text += f" With it the cohort has spent {spent_text(charge.totals)}"
        print(textwrap.fill(text, 100))
    elif has_epsilon:
        print("No ledger was charged for this fit. --ledger and --cohort charge one.")
    if foreign:
        print(f"It holds a plugin's types, so skgraph predict needs --trust {','.join(foreign)}")
    print(f"Wrote {args.out}. Its accuracy was not measured: skgraph study does that.")
    if args.privacy and protector.get_params().get("noise") != "fit":
        print("It protects the patients whom it scores too, so read a study's auc, not auc_true.")
    return 0


def _planned(args: Namespace) -> tuple[Pipeline, Any]:
    """Return the unfitted pipeline, and the privatizer or private model in it, if it has one."""
    (model,) = plan_models([args.model], horizon_of(args)).values()
    if is_private(inner_model(model)):
        if args.privacy:
            raise ValueError(f"{args.model} is private in itself, so it takes no --privacy.")
        # Not seeded, which would void its guarantee.
        return model, inner_model(model)
    model = seeded(model, args.seed, override=False)
    if not args.privacy:
        return model, None
    for name in ("k", "epsilon"):
        if isinstance(args.privacy.params.get(name), list):
            raise ValueError(f"A fit takes one {name}. To compare several, run skgraph study.")
    privatizer = _made(args.privacy, "privatizer")
    return Pipeline([("privacy", privatizer), *model.steps]), privatizer


def _ledger(args: Namespace, protector: Any) -> Ledger | None:
    """Return the ledger to charge, once it is known to open."""
    if (args.ledger is None) != (args.cohort is None):
        raise ValueError("To charge a ledger, give both --ledger and --cohort.")
    if args.ledger is None:
        return None
    if protector is None:
        raise ValueError(
            "A model with no privacy spends more than any budget, so it cannot be entered in a "
            "ledger. Give --privacy, or a private --model."
        )
    (ledger := Ledger(args.ledger)).budgets()
    return ledger


def _domains(protector: Any) -> dict[Any, Any] | None:
    """Return the public domains to read the file by. With void ones, it is read as usual."""
    if is_from_data(domains := protector.get_params().get("domains")):
        return None
    given = domains if isinstance(domains, Mapping) else {}
    return {name: domain for name, domain in given.items() if isinstance(domain, list | tuple)}


def _guarantee(model: Pipeline, by_cell: bool) -> Guarantee | None:
    """Restate the fitted pipeline's guarantee for the file, and store that in it."""
    is_privatizer = hasattr(model[0], "guarantee_") and len(model) > 1
    step = model[0] if is_privatizer else final_step(model[-1].estimator_)
    guarantee = getattr(step, "guarantee_", None)
    if isinstance(guarantee, Guarantee) and guarantee.epsilon is not None:
        step.guarantee_ = guarantee = replace(
            guarantee,
            # A privatizer keeps every row, so it cannot hide that one was added.
            relation=REPLACE if is_privatizer else guarantee.relation,
            void_reasons=guarantee.void_reasons or (() if by_cell else (_INFERRED,)),
            caveats=tuple(caveat for caveat in guarantee.caveats if caveat != AS_GIVEN),
        )
    return guarantee


def _write(content: bytes, guarantee: Any, ledger: Ledger | None, args: Namespace) -> Charge | None:
    """Write the model's file, but no byte of it before the ledger has been charged."""
    if ledger is None:
        with staged(args.out) as out:
            out.write_bytes(content)
        return None
    if guarantee is None:
        raise ValueError("This model states no guarantee, so it cannot be entered in a ledger.")
    sha256 = hashlib.sha256(content).hexdigest()
    hashes = file_hash(args.file) if args.file and args.file.is_file() else None, sha256
    method = args.privacy.name if args.privacy else args.model.partition(":")[0]
    what = f"model by {method}, to {args.out.resolve()}"
    with ledger._accounting(sha256, lambda: args.out.is_file() and file_hash(args.out) == sha256):
        with staged(args.out) as out:
            charge = ledger._charge(args.cohort, guarantee, what, status="started", hashes=hashes)
            out.write_bytes(content)
        ledger._mark_written(charge.number)
    for flag in [*charge.news, *charge.flags]:
        warnings.warn(flag, PrivacyWarning, stacklevel=1)
    return charge
