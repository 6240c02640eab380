"""The ``fit`` subcommand."""

import textwrap
from argparse import Namespace
from typing import Any

from sklearn.pipeline import Pipeline

from .._validation import check_count, listing
from ..containers._tags import is_private
from ..registry import _made
from ..storage._file import read_header, write
from ..study._fit import seeded
from ..study._plan import inner_model, plan_models
from ..study._screen import screen
from ._cohort import kept_columns, read_cohort
from ._output import require_own


def run(args: Namespace) -> int:
    """Read the cohort, check it, fit one pipeline to all of it, and save that."""
    check_count("--seed", args.seed, 0)
    require_own(args.out, lambda path: read_header(path.read_bytes(), path.name))
    given, y, horizon, *_ = read_cohort(args)
    (model,) = plan_models([args.model], horizon).values()
    is_noised = is_private(inner_model(model))
    if is_noised and args.privacy:
        raise ValueError(f"{args.model} is private in itself, so it takes no --privacy.")
    # A seed would void a private model's guarantee.
    steps = model.steps if is_noised else seeded(model, args.seed, override=False).steps
    if args.privacy:
        steps = [("privacy", privatizer := _privatizer(args)), *steps]
        is_noised = "epsilon" in privatizer.get_params()
    keep = kept_columns(given, args)
    X, _, _ = screen(given, y, horizon, None, keep, args.keep_censoring_predictors)
    if is_noised and X.shape != given.shape:
        raise ValueError(
            "Under differential privacy the data must not choose the features. List them in "
            "--features, without those that the checks left out."
        )
    model = Pipeline(steps).fit(X, y)
    foreign = write(model, args.out, {"na_values": args.na_values or []})
    print(f"Fitted {args.model} to {len(X)} patients, for the risk of the event by {horizon:g}.")
    print(textwrap.fill(f"It needs the columns {listing(X, X.shape[1])}.", 100))
    guarantees = [step.guarantee_ for step in model if hasattr(step, "guarantee_")]
    print(*guarantees or ["It has no privacy guarantee."], sep="\n")
    if is_noised:
        print("No ledger was charged for this fit.")
    if foreign:
        print(f"It holds a plugin's types, so skgraph predict needs --trust {','.join(foreign)}")
    print(f"Wrote {args.out}. Its accuracy was not measured: skgraph study does that.")
    return 0


def _privatizer(args: Namespace) -> Any:
    for name in ("k", "epsilon"):
        if isinstance(args.privacy.params.get(name), list):
            raise ValueError(f"A fit takes one {name}. To compare several, run skgraph study.")
    return _made(args.privacy, "privatizer")
