"""The two sets of defaults for a study."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    """Default models and levels. With `as_released`, every method is scored as its release."""

    models: tuple[str, ...]
    privacy: dict[str, dict[str, Any]]
    as_released: bool


PRESETS = {
    "paper": Preset(
        (
            "survival-forest",
            "random-forest",
            "mlp",
            "knowledge+hinsage",
            "snf+graphsage",
            "cosine+graphsage",
        ),
        {"k-anonymity": {"k": [3, 9, 30]}, "laplace": {"epsilon": [2, 1, 0.5, 0.1]}},
        False,
    ),
    "decision": Preset(
        ("logistic", "cox", "survival-forest", "knowledge+hinsage"),
        {
            "k-anonymity": {"k": [5, 20, 50]},
            "laplace": {"epsilon": [4, 1]},
            "synthetic": {"epsilon": [4, 2, 1, 0.5]},
            "private-hinsage": {"epsilon": [4, 2, 1, 0.5]},
        },
        True,
    ),
}
