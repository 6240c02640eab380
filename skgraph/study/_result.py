"""What a study returns, prints and writes."""

import io
import json
import os
import tempfile
import textwrap
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from .._text import inert
from .._validation import check_option
from ..registry import components
from ._plan import NO_PRIVACY

COLUMNS = [
    "model",
    "privacy",
    "level",
    "fold",
    "auc",
    "brier",
    "concordance",
    "precision",
    "recall",
    "mean_degree",
    "fit_seconds",
    "error",
    "membership_auc",
]
_METRICS = [name for name in COLUMNS[4:] if name != "error"]
FORMAT_VERSION = 1
# A wider table is turned on its side, if that is narrower.
_LINE = 120
_LEAKAGE = (
    "Leakage: the AUC of one attack that tells training patients from others by a model's risks.\n"
    "0.5 is chance, which does not prove that a model or a table is safe."
)
_PACKAGES = ("skgraph", "scikit-learn", "scikit-survival", "torch", "numpy", "pandas")


@dataclass(eq=False, repr=False)
class StudyResult:
    """The outcome of :func:`privacy_study`. It prints as AUC, leakage and notes.

    Attributes
    ----------
    results : DataFrame
        A row for each model, privacy level and fold: ``model``, ``privacy``, ``level``, ``fold``,
        ``auc``, ``brier``, ``concordance``, ``precision``, ``recall``, ``mean_degree``,
        ``fit_seconds``, ``error`` and ``membership_auc``.
    notes : list of str
        What was protected and left out, to be passed on with the figures.
    settings : dict
        ``horizon``, ``seed`` and ``features``; and by privacy method, the ``parameters`` that
        ``level`` stands for, the ``fixed_parameters``, and the columns always ``protected``.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> study = sg.privacy_study(X, y, horizon=1096, models=["logistic"], privacy={})
    >>> study.results.shape
    (5, 13)
    """

    results: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]

    def summary(self, metric: str = "auc") -> pd.DataFrame:
        """Return the mean of a metric over the folds, by model and privacy level.

        It is missing where any fold failed, since the rest would not be comparable, and where a
        model does not take that kind of privacy.
        """
        check_option("metric", metric, _METRICS)
        return self._by_level(metric, lambda values: values.mean(skipna=False))

    def plot(self) -> Any:
        """Return a Matplotlib figure of AUC against privacy, a panel for each method."""
        from ._plot import plot_auc

        labels, methods = self._labels(), self.results["privacy"]
        panels = {
            self._title(method): [NO_PRIVACY, *labels[methods == method].unique()]
            for method in self.settings["parameters"]
        }
        errors = self._by_level("auc", "std")
        return plot_auc(self.summary(), errors, panels, self.settings["horizon"])

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``results.csv``, ``auc.png`` and ``study.json``, replacing any earlier ones."""
        table = self.results.copy()
        table["model"] = table["model"].map(inert)
        picture = io.BytesIO()
        self.plot().savefig(picture, format="png", dpi=150)
        packages = dict.fromkeys([*_PACKAGES, *components()["distribution"]])
        record = {
            "format_version": FORMAT_VERSION,
            "settings": self.settings,
            "notes": self.notes,
            "versions": {name: version(name) for name in packages},
        }
        files = {
            "results.csv": table.to_csv(index=False, lineterminator="\n").encode(),
            "auc.png": picture.getvalue(),
            "study.json": json.dumps(record, indent=2).encode() + b"\n",
        }
        Path(folder).mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as staging:
            for name, content in files.items():
                Path(staging, name).write_bytes(content)
            for name in files:
                Path(staging, name).replace(Path(folder, name))

    def _title(self, method: str) -> str:
        """Say what a method covers: the panels cannot be compared without it."""
        covered, features = self.settings["protected"].get(method), self.settings["features"]
        if covered is None:
            return method
        if len(covered) == len(features):
            return f"{method} on all {len(features)} columns"
        names = textwrap.fill(", ".join(covered), 60, max_lines=2, placeholder=" ...")
        return f"{method} on {len(covered)} of {len(features)} columns:\n{names}"

    def _labels(self) -> pd.Series:
        names = {method: name for method, name in self.settings["parameters"].items() if name}
        if len(set(names.values())) < len(names):
            names = {method: f"{method} {name}" for method, name in names.items()}
        pairs = zip(self.results["privacy"], self.results["level"], strict=True)
        labels = [f"{names[key]}={level:g}" if key in names else key for key, level in pairs]
        return pd.Series(labels, index=self.results.index)

    def _by_level(self, metric: str, statistic: Any) -> pd.DataFrame:
        models, labels = self.results["model"], self._labels()
        table = self.results[metric].groupby([models, labels]).agg(statistic).unstack()
        return table.reindex(index=models.unique(), columns=labels.unique())

    def _text(self, metric: str, failed: str) -> str:
        cells = self.summary(metric).map(lambda mean: failed if pd.isna(mean) else f"{mean:.3f}")
        was_run = self._by_level("fold", "size").notna()
        cells = cells.where(was_run, "-").rename_axis(None)
        texts = cells.to_string(), cells.T.to_string()
        return min(texts, key=lambda text: max(text.index("\n"), _LINE))

    def __repr__(self) -> str:
        heading = (
            f"AUC at {self.settings['horizon']:g}, weighted for censoring; mean of "
            f"{self.results['fold'].nunique()} folds"
        )
        tables = [heading, "", self._text("auc", "failed"), ""]
        if "membership_auc" in self.results:
            tables += [_LEAKAGE, "", self._text("membership_auc", "n/a"), ""]
        spread = self._by_level("auc", "std").median(axis=None)
        notes = (
            [f"The standard deviation between folds is typically {spread:.3f}."]
            if spread > 0
            else []
        )
        bullets = [
            textwrap.fill(
                note, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
            for note in notes + self.notes
        ]
        return "\n".join([*tables, *bullets])
