"""What a study returns, prints and writes."""

import html
import os
import platform
import textwrap
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from .._validation import check_option
from ..registry import components
from ._answer import Intervals, answer_table, by_level, fold_aucs
from ._folder import as_csv, as_record, read_folder, write_files
from ._plan import BASELINE, level_labels
from ._protocols import ON_TRUE, SCORES, TRUE, differ, leading, protocol
from ._wording import ONLY_PROTECTED, PAPERS_PROTOCOL, answer_text

COLUMNS = ["model", "privacy", "level", "fold", *SCORES, "mean_degree", "fit_seconds", "error"]
COLUMNS += ["membership_auc", *(score + TRUE for score in SCORES)]
METRICS = [name for name in COLUMNS[4:] if name != "error"]
# A wider table is turned on its side, if that is narrower.
_LINE = 120
_LEAKAGE = (
    "Leakage: the AUC of one attack that tells training patients from others by a model's risks.\n"
    "0.5 is chance, which does not prove that a model or a table is safe."
)
_PACKAGES = ("skgraph", "scikit-learn", "scikit-survival", "torch", "numpy", "pandas")


def _versions() -> dict[str, str]:
    packages = dict.fromkeys([*_PACKAGES, *components()["distribution"]])
    return {**{name: version(name) for name in packages}, "python": platform.python_version()}


@dataclass(eq=False, repr=False)
class StudyResult:
    """The outcome of :func:`privacy_study`. It prints as text, and a notebook shows its report.

    Attributes
    ----------
    results : DataFrame
        A row for each ``model``, ``privacy`` method, ``level`` and ``fold``. ``auc_true``,
        ``brier_true``, ``concordance_true``, ``precision_true`` and ``recall_true`` score the test
        patients' true records, as a recipient would. ``auc``, ``brier``, ``concordance``,
        ``precision`` and ``recall`` follow the paper, and protect the test rows too. The rest are
        ``mean_degree``, ``fit_seconds``, ``error`` and ``membership_auc``.
    notes : list of str
        What was protected and left out, to be passed on with the figures.
    settings : dict
        ``horizon``, ``seed`` and ``features``; and by privacy method, the ``parameters`` that
        ``level`` stands for, the ``fixed_parameters``, and the columns always ``protected``.
    tables : dict of DataFrame
        The aggregates behind the report: ``checks``, ``flow``, ``guarantees``, ``calibration``,
        ``risk_groups``, ``subgroups``, ``tuning``, the ``covariance`` of the AUCs, the graph
        models' ``controls`` without links, and the results of the ``baseline`` if it was not among
        the models. As with the scores, those on true records are ``calibration_true``,
        ``risk_groups_true``, ``subgroups_true`` and ``covariance_true``. None has a row for a
        patient.
    versions : dict
        Of the packages and plugins that ran the study.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(300, random_state=0)
    >>> study = sg.privacy_study(X, y, horizon=1096, models=["logistic"], privacy={})
    >>> study.results.shape
    (5, 18)
    """

    results: pd.DataFrame
    notes: list[str]
    settings: dict[str, Any]
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=_versions)

    def summary(self, metric: str | None = None) -> pd.DataFrame:
        """Return the mean of a metric over the folds, by model and privacy level.

        It is missing where any fold failed, since the rest would not be comparable, and where a
        model does not take that kind of privacy.

        Parameters
        ----------
        metric : str, optional
            A score among the columns of the results. By default "auc_true", or "auc" for a study
            that was stored without scores on true records.
        """
        return self._by_level(self._metric(metric), lambda values: values.mean(skipna=False))

    def answer(self, baseline: str | None = None, *, test_rows: str | None = None) -> pd.DataFrame:
        """Return each privacy level's leading model, and how sure its figures are.

        The 95% intervals are paired, and hold for all the models at a level at once, so they allow
        for having picked the best.

        Parameters
        ----------
        baseline : str, optional
            The model to compare with; by default the logistic regression that every study fits.
        test_rows : {"true", "protected"}, optional
            What the models are scored on. "protected" is the paper's protocol. By default true
            records, unless the study was stored without those scores.

        Returns
        -------
        DataFrame
            Indexed by level. The ``model``; its ``auc``; the ``change`` from the leader without
            privacy; the share ``kept`` of that leader's AUC above 0.5; the ``baseline_auc``; the
            ``lead`` over that; and a ``verdict`` on the lead: "better", "unclear", "baseline
            leads" or "not compared". ``auc``, ``change`` and ``lead`` have limits, in ``auc_low``,
            ``auc_high`` and so on.
        """
        rows = self._rows()
        if baseline is not None:
            check_option("baseline", baseline, rows["model"].unique())
        if test_rows is not None:
            check_option("test_rows", test_rows, ("true", "protected"))
        metric = self._metric(test_rows and {"true": "auc_true", "protected": "auc"}[test_rows])
        covariance = self.tables.get(metric.replace("auc", "covariance"))
        intervals = Intervals(fold_aucs(rows, metric), covariance)
        return answer_table(intervals, list(self._labels().unique()), baseline or self._baseline)

    def plot(self) -> Any:
        """Return a Matplotlib figure of AUC against privacy, a panel for each method."""
        from ._plot import plot_auc

        return plot_auc(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report, a page that needs no other file, and write it to `path` if given."""
        from ._report import render

        page = render(self)
        if path is not None:
            write_files(Path(path).parent, {Path(path).name: page.encode()})
        return page

    def write(self, folder: str | os.PathLike[str]) -> None:
        """Write ``report.html``, ``results.csv``, ``auc.png`` and ``study.json`` to a folder."""
        # First, so that no fault in drawing can cost the figures.
        record = as_record(self.settings, self.notes, self.versions, self.tables)
        write_files(Path(folder), {"results.csv": as_csv(self.results), "study.json": record})
        from ._canvas import picture

        files = {"auc.png": picture(self.plot, "png"), "report.html": self.to_html().encode()}
        write_files(Path(folder), files)

    @classmethod
    def read(cls, folder: str | os.PathLike[str]) -> "StudyResult":
        """Open a `folder` that :meth:`write` or ``skgraph study`` wrote, in any release."""
        return cls(**read_folder(Path(folder)))

    @property
    def _baseline(self) -> str | None:
        return self.settings.get(
            "baseline", BASELINE if BASELINE in set(self.results["model"]) else None
        )

    def _metric(self, metric: str | None) -> str:
        """Return the column that `metric` names; by default the AUC that leads."""
        if metric is None:
            return leading(self.results)
        check_option("metric", metric, METRICS)
        if metric not in self.results:
            raise ValueError(f"This result was stored without {metric}. Run the study again.")
        return metric

    def _protocol_cautions(self) -> list[str]:
        """Warn if the figures that lead are not those of true records."""
        return [ONLY_PROTECTED] * (protocol(self.results, leading(self.results)) != ON_TRUE)

    def _rows(self) -> pd.DataFrame:
        """Return the results with the baseline's, and each row's level as its ``setting``."""
        rows = self.results
        if len(added := self.tables.get("baseline", ())):
            rows = pd.concat(
                [rows.assign(error=rows["error"].astype(object)), added], ignore_index=True
            )
        return rows.assign(setting=level_labels(rows, self.settings["parameters"]))

    def _labels(self) -> pd.Series:
        return level_labels(self.results, self.settings["parameters"])

    def _by_level(self, metric: str, statistic: Any) -> pd.DataFrame:
        return by_level(self.results.assign(setting=self._labels()), metric, statistic)

    def _repr_html_(self) -> str:
        # A frame keeps the page's style apart from the notebook's.
        style = "width:100%;height:80vh;border:0"
        page = html.escape(self.to_html())
        return f'<div><iframe title="Study report" style="{style}" srcdoc="{page}"></iframe></div>'

    def _text(self, metric: str) -> str:
        cells = self.summary(metric).map(lambda mean: "n/a" if pd.isna(mean) else f"{mean:.3f}")
        if metric != "membership_auc":
            cells = cells.mask(self.summary("auc").isna(), "failed")
        was_run = self._by_level("fold", "size").notna()
        cells = cells.where(was_run, "-").rename_axis(None)
        texts = cells.to_string(), cells.T.to_string()
        return min(texts, key=lambda text: max(text.index("\n"), _LINE))

    def __repr__(self) -> str:
        auc = leading(self.results)
        heading = (
            f"AUC at {self.settings['horizon']:g} {protocol(self.results, auc)}, weighted for "
            f"censoring; mean of {self.results['fold'].nunique()} folds"
        )
        tables = [heading, "", self._text(auc), ""]
        if "covariance" in self.tables:
            tables += [answer_text(self.answer(), self._baseline), ""]
        if differ(self.results):
            tables += [textwrap.fill(PAPERS_PROTOCOL, 100), "", self._text("auc"), ""]
        if "membership_auc" in self.results:
            tables += [_LEAKAGE, "", self._text("membership_auc"), ""]
        spread = pd.Series(self._by_level(auc, "std").to_numpy().ravel()).dropna().median()
        notes = (
            [f"The standard deviation between folds is typically {spread:.3f}."]
            if spread > 0
            else []
        )
        bullets = [
            textwrap.fill(
                note, 100, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
            )
            for note in [*self._protocol_cautions(), *notes, *self.notes]
        ]
        return "\n".join([*tables, *bullets])
