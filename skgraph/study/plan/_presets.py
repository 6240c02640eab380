"""What a study is asked to compare, and the two sets of defaults for it."""

from collections.abc import Hashable
from typing import Any, NamedTuple


class Preset(NamedTuple):
    """Default models and levels. With `as_released`, every method is scored as its release.

    `meant` has the components that a default model stands for, where its name does not say.
    """

    name: str
    models: tuple[str, ...]
    # Joins the models if there are views.
    for_views: str
    privacy: dict[str, dict[str, Any]]
    as_released: bool
    meant: dict[str, str]


# private-cox is left out: it ranks patients less well than private-hinsage on the development
# cohorts. Its ratios come with the private answers.
DECISION = Preset(
    name="decision",
    models=("logistic", "cox", "survival-forest", "knowledge+hinsage-survival"),
    for_views="snf+graphsage-survival",
    privacy={
        "k-anonymity": {"k": [5, 20, 50]},
        "laplace": {"epsilon": [4, 1]},
        "synthetic": {"epsilon": [4, 2, 1, 0.5]},
        "private-hinsage": {"epsilon": [4, 2, 1, 0.5]},
    },
    as_released=True,
    meant={},
)
# The grid of Fedeli and others.
PAPER = Preset(
    name="paper",
    models=(
        "survival-forest",
        "random-forest",
        "mlp",
        "knowledge+hinsage",
        "snf+graphsage",
        "cosine+graphsage",
    ),
    for_views="snf+graphsage",
    privacy={"k-anonymity": {"k": [3, 9, 30]}, "laplace": {"epsilon": [2, 1, 0.5, 0.1]}},
    as_released=False,
    meant={
        "random-forest": "paper-random-forest",
        "knowledge+hinsage": "knowledge+paper-hinsage",
        "snf+graphsage": "paper-snf+paper-graphsage",
        "cosine+graphsage": "paper-cosine+paper-graphsage",
    },
)
PRESETS = {preset.name: preset for preset in (DECISION, PAPER)}


class Request(NamedTuple):
    """The arguments of `privacy_study` that say what to fit. None leaves one to the preset."""

    preset: Preset
    models: Any
    privacy: Any
    # Parameters for every kind of local noise.
    noise: dict[str, Any]
    views: list[list[Hashable]]
    tune: Any
    ontologies: dict[Hashable, Any]
    # The one level of every method that has an epsilon, if the user fixed it.
    epsilon: float | None

    @property
    def meant(self) -> dict[str, str]:
        """The components behind the preset's models. One that the user names is just that."""
        return self.preset.meant if self.models is None else {}
