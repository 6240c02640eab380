"""Cox's model on a few terms, for comparing two tables."""

import numpy as np

from ._outcome import Outcome

# A normal prior with a standard deviation of 3 keeps equal or separated terms finite.
_RIDGE = 1 / 9


def cox_effects(terms: np.ndarray, outcome: Outcome) -> tuple[np.ndarray, np.ndarray]:
    """Return each term's log hazard ratio and its standard error, with Breslow's ties."""
    order = np.argsort(-outcome.time)
    terms, event, time = (
        terms[order] - terms.mean(axis=0),
        outcome.event[order],
        -outcome.time[order],
    )
    # Each event's risk set ends at the last patient with its time.
    ends = time.searchsorted(time[event], side="right") - 1
    effects = np.zeros(terms.shape[1])
    for _ in range(50):
        risk = np.exp((terms @ effects).clip(-50, 50))
        at_risk = risk.cumsum()[ends]
        means = (terms * risk[:, None]).cumsum(axis=0)[ends] / at_risk[:, None]
        expected = risk * np.bincount(ends, 1 / at_risk, len(terms))[::-1].cumsum()[::-1]
        information = (terms.T * expected) @ terms - means.T @ means + _RIDGE * np.eye(len(effects))
        step = np.linalg.solve(information, (event - expected) @ terms - _RIDGE * effects)
        effects += step / max(size := np.abs(step).max(initial=0), 1)
        if size < 1e-4:
            break
    return effects, np.sqrt(np.diag(np.linalg.inv(information)))
