"""What ordinary intervals and tests are worth on a synthetic cohort, where the truth is known."""

import sys
import warnings

import numpy as np
import pandas as pd
from common import alone, markdown

import skgraph as sg
from skgraph.survival import Outcome, cox_effects, make_outcome

DOMAINS = {
    "age": (18, 100),
    "marker": (-6, 6),
    "stage": ["I", "II", "III"],
    "treated": ["no", "yes"],
    "twin": (-6, 6),
    "noise": (-6, 6),
    "sex": ["female", "male"],
    "smoker": ["no", "yes"],
}
# Log hazard ratios. The twin is correlated with the marker, and smokers are older.
TRUTH = {"age": 0.4, "marker": 0.25, "II": 0.4, "III": 0.9, "treated": -0.25}
TRUTH |= dict.fromkeys(["twin", "noise", "male", "smoker"], 0.0)
CASES = [(1000, 1), (1000, 4), (10_000, 1), (10_000, 4)]
HORIZON, END = 1096, 1826


def terms(X):
    """Return the terms of the true model. A copy's few missing values count as usual ones."""
    columns = [(X["age"] - 60) / 12, X["marker"], X["stage"] == "II", X["stage"] == "III"]
    columns += [X["treated"] == "yes", X["twin"], X["noise"], X["sex"] == "male"]
    return np.nan_to_num(np.column_stack([*columns, X["smoker"] == "yes"]).astype(float))


def cohort(n, rng):
    """Generate patients with proportional hazards. The treated are censored sooner."""
    age, marker = rng.normal(size=(2, n))
    stage = np.digitize(0.4 * marker + rng.normal(size=n), [-0.3, 0.8])
    X = pd.DataFrame(
        {
            "age": (60 + 12 * age).clip(18, 100).round(),
            "marker": marker,
            "stage": np.array(DOMAINS["stage"])[stage],
            "treated": np.where(rng.random(n) < 0.3 + 0.15 * stage, "yes", "no"),
            "twin": 0.6 * marker + 0.8 * rng.normal(size=n),
            "noise": rng.normal(size=n),
            "sex": rng.choice(DOMAINS["sex"], n),
            "smoker": np.where(0.5 * age + rng.normal(size=n) > 0.7, "yes", "no"),
        }
    )
    event = 3000 * rng.weibull(0.9, n) * np.exp(-terms(X) @ list(TRUTH.values()) / 0.9)
    censored = np.minimum(rng.exponential(np.where(X["treated"] == "yes", 2500, 5000)), END)
    return X, make_outcome(event <= censored, np.minimum(event, censored))


def analyse(X, y, survival):
    """Return how often a Cox model's and a curve's 95% intervals hold the truth."""
    effects, errors = cox_effects(terms(X), outcome := Outcome.of(y))
    truth = np.array(list(TRUTH.values()))
    is_held = np.abs(effects - truth) <= 1.96 * errors
    _, low, high = outcome.risk_table().band(np.array([HORIZON]))[:, 0]
    return {
        "hazard ratio covered": is_held[truth != 0].mean(),
        "no effect looks significant": 1 - is_held[truth == 0].mean(),
        "survival covered": float(low <= survival <= high),
        "effect kept": np.median(effects[truth != 0] / truth[truth != 0]),
    }


def main(n_repeats):
    """Return the means over new cohorts, for the real rows and for their copies."""
    warnings.simplefilter("ignore")
    rng, rows = np.random.default_rng(0), []
    # What Kaplan-Meier estimates, with this censoring.
    survival = 1 - Outcome.of(cohort(2_000_000, rng)[1]).risk_by(HORIZON)
    for n, epsilon in CASES:
        for seed in range(n_repeats):
            X, y = cohort(n, rng)
            made = sg.PrivateSynthesizer(epsilon, domains=DOMAINS, max_time=END, random_state=seed)
            rows.append({"rows": f"{n:,} real", **analyse(X, y, survival)})
            copy = made.fit(X, y).sample()
            rows.append({"rows": f"{n:,}, epsilon {epsilon}", **analyse(*copy, survival)})
    return markdown(pd.DataFrame(rows).groupby("rows", sort=False).mean())


if __name__ == "__main__":
    print(alone(main, int(sys.argv[1]) if sys.argv[1:] else 100)[0])
