"""A study that takes a fraction of a second."""

import skgraph as sg

H = 1096


K9 = {"k-anonymity": {"k": [9]}}


def study(X, y, **params):
    quick = {"horizon": H, "models": ["logistic"], "privacy": {}, "cv": 2, "random_state": 0}
    return sg.privacy_study(X, y, **quick | params)


def scores(result):
    return result.results.drop(columns="fit_seconds")
