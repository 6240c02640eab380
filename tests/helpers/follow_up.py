"""Generated patients whose true risk is known, with competing events or late entry."""

import numpy as np
import pandas as pd

import skgraph as sg

DOMAINS = {"age": (20, 90), "stage": ["I", "II", "III"]}


def registry(n, competing=False, late=False, seed=0):
    """Return X, y and a function from a time to those patients' true risks."""
    rng = np.random.default_rng(seed)
    age, stage = rng.uniform(20, 90, n), rng.integers(3, size=n)
    own = 0.03 * np.exp(0.5 * stage)
    other = 0.05 * np.exp((age - 55) / 20) * competing
    ends = rng.exponential(1 / (own + other))
    entry = rng.uniform(-3, 8, n).clip(0) * late
    censored = entry + rng.uniform(2, 30, n)
    is_own, has_ended = rng.random(n) < own / (own + other), ends <= censored
    more = {"competing": (has_ended & ~is_own)} if competing else {}
    y = sg.make_outcome(
        has_ended & is_own, np.minimum(ends, censored), **more | ({"entry": entry} if late else {})
    )
    X, seen = pd.DataFrame({"age": age, "stage": np.array(DOMAINS["stage"])[stage]}), ends > entry

    def truth(time):
        return (own / (own + other) * -np.expm1(-(own + other) * time))[seen]

    return X[seen].reset_index(drop=True), y[seen], truth


def as_table(X, y):
    """Return a registry's file: relapse, death or alive."""
    status = np.where(y["event"], "relapse", "alive")
    status = np.where(y["competing"], "died", status) if "competing" in y.dtype.names else status
    table = X.assign(years=y["time"], status=status).rename_axis("patient_id")
    return table.assign(seen=y["entry"]) if "entry" in y.dtype.names else table
