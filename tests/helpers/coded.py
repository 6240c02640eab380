"""Patients with lists of codes, whose risk comes from one branch of a small ontology."""

import numpy as np
import pandas as pd

import skgraph as sg

CODES = [f"{group}{i}" for group in "ABCD" for i in range(12)]
PAIRS = [(code, code[0]) for code in CODES] + [("A", "bad"), ("B", "mild"), ("C", "mild")]
# D0 has two parents.
ONTOLOGY = sg.Ontology(pd.DataFrame([*PAIRS, ("D0", "bad")], columns=["code", "parent"]))
UNSEEN = ["A11", "B11"]


def coded_cohort(n=600, seed=0):
    rng = np.random.default_rng(seed)
    usual = [code for code in CODES if code not in UNSEEN]
    dx = [rng.choice(usual, rng.integers(5), replace=False).tolist() for _ in range(n)]
    X = pd.DataFrame(
        {"age": rng.normal(60, 10, n).round(), "sex": rng.choice(["F", "M"], n), "dx": dx},
        pd.Index([f"P{i}" for i in range(n)], name="patient_id"),
    )
    bad = np.array([sum(code[0] == "A" for code in codes) for codes in dx])
    time = rng.exponential(10 * np.exp(-1.5 * bad - 0.02 * (X["age"] - 60))).round(2) + 0.01
    end = rng.uniform(3, 20, n).round(2)
    return X, sg.make_outcome(time < end, np.minimum(time, end))


def write_cohort(folder, X, y):
    """Write the cohort with its codes in a cell, without them, and the codes in a long file."""
    table = X.assign(dx=X["dx"].map(";".join), time=y["time"], died=y["event"].astype(int))
    table.to_csv(folder / "cells.csv")
    table.drop(columns="dx").to_csv(folder / "plain.csv")
    X["dx"].explode().dropna().to_csv(folder / "long.csv")
    pd.DataFrame(PAIRS, columns=["code", "parent"]).to_csv(folder / "tree.csv", index=False)
