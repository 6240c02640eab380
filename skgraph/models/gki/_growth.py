"""A trained encoder, carried over to graphs with more codes or another vocabulary."""

import numpy as np

from ...containers import GraphSet
from ...utils import Note, tell
from ._fitted import Fitted
from ._moments import Targets

# A new code starts near zero, and so where its ancestors put it. The jitter tells new codes apart.
_JITTER = 0.01


def grown(
    fitted: Fitted,
    graphs: GraphSet,
    codes: np.ndarray,
    measured: np.ndarray,
    rng: np.random.RandomState,
) -> Fitted:
    """Return `fitted` with a row for each of `codes`. What was learnt follows its code's name."""
    before, coding = fitted.coding, fitted.coding.met(graphs, codes)
    old = before.renumbered(before.codes, graphs)
    if n_lost := int((old < 0).sum()):
        fact = f"The embedder forgets {n_lost} codes that the new vocabulary lacks."
        tell(Note("codes lost", fact, "Set warm_start in the builder too.", count=n_lost))
    weights, targets = dict(fitted.weights), fitted.targets
    table = weights["inputs.codes"]
    weights["inputs.codes"] = np.vstack([table[:1], _moved(table[1:], old, coding.codes, rng)])
    if targets is not None:
        old, occurring, valued = (
            before.renumbered(own, graphs)
            for own in (targets.measured, targets.occurring, targets.valued)
        )
        targets = Targets(np.union1d(old[old >= 0], measured), occurring, valued)
        weights["inputs.values"] = _moved(weights["inputs.values"], old, targets.measured, rng)
    spec = fitted.spec._replace(n_codes=len(coding.codes))
    return Fitted(coding, spec, weights, fitted.heads, targets=targets)


def _moved(
    table: np.ndarray, old: np.ndarray, new: np.ndarray, rng: np.random.RandomState
) -> np.ndarray:
    moved, is_new = np.empty((len(new), table.shape[1]), table.dtype), ~np.isin(new, old)
    moved[is_new] = _JITTER * rng.standard_normal((is_new.sum(), table.shape[1]))
    moved[np.searchsorted(new, old[old >= 0])] = table[old >= 0]
    return moved
