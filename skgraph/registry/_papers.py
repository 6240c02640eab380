"""The two papers' methods, as the parameters in which they differ from the defaults.

Each is registered as ``paper-`` and the name here. ``docs/methods/papers.md`` gives the reasons.
"""

from typing import Any

_SAGE = {
    "direct_path": False,
    "n_members": 1,
    "alpha": 0.0,
    "n_neighbors": None,
    "class_weight": "balanced",
}
PAPER: dict[str, dict[str, Any]] = {
    # Fedeli and others.
    "snf": {"n_iter": 0, "n_candidates": None, "weighted": False, "search": "exact"},
    "cosine": {"max_neighbors": None},
    "graphsage": _SAGE,
    "hinsage": _SAGE,
    "random-forest": {"class_weight": "balanced"},
    # Yao and others.
    "ehr": {
        "min_patients": 1,
        "max_links": None,
        "weights": "raw",
        "age_feature": False,
        "values": False,
    },
    "gki": {
        "landmark_init": "random",
        "gamma": 1.0,
        "pooling": "sum",
        "include_inputs": False,
        "normalize": False,
        "whiten": False,
        "temperature": 0.01,
        "balance_loss": False,
        "clustering_weight": 1.0,
        "forecast_weight": 0,
        "count_weight": 0,
        "loss_nodes": None,
        "dropout": 0.0,
        "max_epochs": 100,
        "learning_rate": 1e-4,
    },
}
