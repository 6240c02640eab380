"""What a validation found, its page and its folder."""

import textwrap
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from ...files import FilePath
from ...reporting import Report, ResultsFolder, as_csv, render
from ...storage import upgrade_validation

_TABLES = ("scores", "calibration", "net_benefit", "subgroups", "differences")
FOLDER = ResultsFolder("validation", 2, ("report.html", *(f"{name}.csv" for name in _TABLES)))
# The columns that hold the user's text.
_TEXT = ("column", "value")
_TITLES = {
    "auc": "AUC",
    "concordance": "Concordance",
    "brier": "Brier score",
    "observed": "Observed risk",
    "expected": "Expected risk",
    "observed_expected": "Observed / expected",
    "slope": "Calibration slope",
}


@dataclass(frozen=True, repr=False)
class Validation(Report):
    """What :func:`validate` found. It prints as text. No table has a row for a patient.

    Attributes
    ----------
    scores : DataFrame
        By ``horizon`` and ``measure``, an ``estimate`` with a 95% interval from ``lower`` to
        ``upper``. The measures are ``auc``, Harrell's ``concordance`` over all follow-up,
        ``brier``, the ``observed`` and ``expected`` risk, ``observed_expected`` and the
        calibration ``slope``. For a yes-or-no outcome there is no concordance, and no table has a
        ``horizon``.
    calibration : DataFrame
        The ``predicted`` and ``observed`` risk in up to ten groups.
    net_benefit : DataFrame
        At each ``threshold`` of risk, that of treating by the ``model``, and of ``treat_all``.
    subgroups : DataFrame
        The scores among the patients with each ``value`` of a ``column``.
    differences : DataFrame
        Each column's mean or shares ``here``, and in ``training`` if the model holds them.
    notes : list of str
    about : dict
        The counts of ``patients`` and ``rows``, the model's ``guarantee``, the ``cautions`` among
        the notes, and ``is_training`` if these are known to be, or to include, the model's training
        patients. ``events`` counts patients by horizon, which is None for a yes-or-no outcome.

    Examples
    --------
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(1200, random_state=0)
    >>> model = sg.fit(X[:600], y[:600], horizon=1096)
    >>> with sg.collect_notes():
    ...     sg.validate(model, X[600:], y[600:], subgroups=[]).calibration.shape
    (10, 6)
    """

    scores: pd.DataFrame
    calibration: pd.DataFrame
    net_benefit: pd.DataFrame
    subgroups: pd.DataFrame
    differences: pd.DataFrame
    notes: list[str]
    about: dict[str, Any]

    def plot_calibration(self, horizon: float | None = None, ax: Any = None) -> Any:
        """Draw the observed against the predicted risk, by default at the last horizon."""
        from ...reporting import axes, draw_calibration, figure_of

        rows = self._at("calibration", horizon)
        ax = axes(ax)
        draw_calibration(ax, rows["predicted"], rows["observed"], rows["lower"], rows["upper"])
        return figure_of(ax)

    def plot_net_benefit(self, horizon: float | None = None, ax: Any = None) -> Any:
        """Draw the decision curve, by default at the last horizon."""
        from ...reporting import BLUE, GREY, PERCENT, axes, figure_of

        rows = self._at("net_benefit", horizon)
        ax = axes(ax)
        ax.plot(rows["threshold"], rows["model"], color=BLUE, label="treat by the model")
        ax.plot(rows["threshold"], rows["treat_all"], "--", color=GREY, label="treat all")
        ax.axhline(0, color="black", linewidth=0.8, label="treat none")
        # The axes end just past where the model does any good.
        top = max(rows["treat_all"].max(), 0.01)
        last = np.fmax(rows["threshold"][rows["model"] > 0].max(), 0.05)
        ax.set(xlim=(0, min(last + 0.05, 1)), ylim=(-0.15 * top, 1.1 * top))
        ax.set(xlabel="Risk from which a patient is treated", ylabel="Net benefit")
        ax.xaxis.set_major_formatter(PERCENT)
        ax.legend(frameon=False, fontsize="small")
        return figure_of(ax)

    def _at(self, name: str, horizon: float | None) -> pd.DataFrame:
        """Return one horizon's rows of a table, by default the last one's."""
        table = getattr(self, name)
        horizons = list(self.about["events"])
        if horizon is None:
            horizon = horizons[-1]
        if horizon not in horizons:
            raise ValueError(f"The model was not scored at the horizon {horizon!r}.")
        if horizon is None:
            return table
        return table.loc[horizon] if name == "scores" else table[table["horizon"] == horizon]

    def verdicts(self, horizon: float | None = None) -> list[str]:
        """Say in words how the model did, by default at the last horizon."""
        scores = self._at("scores", horizon)
        auc = scores.loc["auc"]
        estimates = scores["estimate"]
        units = "patients" if self.about["rows"] == self.about["patients"] else "rows"
        level = _against_one(
            scores.loc["observed_expected"],
            below="Its risks are too high here",
            above="Its risks are too low here",
            neither="That is within chance",
        )
        verdicts = [
            f"It ranks a patient with the event above one without in {auc['estimate']:.0%} of "
            f"pairs ({auc['lower']:.0%} to {auc['upper']:.0%}).",
            f"It expected the event in {estimates['expected']:.1%} of the {units}, and "
            f"{estimates['observed']:.1%} had it. {level}.",
        ]
        if np.isfinite(scores.loc["slope", "upper"]):
            spread = _against_one(
                scores.loc["slope"],
                below="too far apart",
                above="too close together",
                neither="not clearly too far apart or too close",
            )
            verdicts.append(f"Its high and low risks are {spread}.")
        return verdicts

    def write(self, folder: FilePath) -> None:
        """Write ``report.html``, and each table as CSV."""
        tables = {name: getattr(self, name) for name in _TABLES}
        tables["scores"] = self.scores.reset_index()
        files = {f"{name}.csv": as_csv(table, _TEXT) for name, table in tables.items()}
        files["report.html"] = self.to_html().encode()
        FOLDER.write(folder, files, notes=self.notes, about=self.about)

    @classmethod
    def read(cls, folder: FilePath) -> Self:
        """Open a `folder` that :meth:`write` or ``skgraph validate`` wrote, if it is whole."""
        with FOLDER.open(folder) as stored:
            page = stored.content("report.html")
            tables = {name: stored.table(f"{name}.csv", _TEXT) for name in _TABLES}
            about = upgrade_validation(stored.record, tables, page)
            # JSON has only text for keys.
            for name in ("events", "censored"):
                counts = about[name].items()
                about[name] = {None if key == "null" else float(key): n for key, n in counts}
            tables["scores"] = with_measures(tables["scores"])
            # Empty text can be a category.
            tables["subgroups"] = tables["subgroups"].fillna({"value": ""})
            return cls(**tables, notes=stored.record["notes"], about=about)

    def _page(self) -> str:
        titles = [_TITLES[name] for name in self._at("scores", None).index]
        page = Path(__file__).with_name("report.html")
        return render(page, result=self, titles=titles, at=self._at)

    def __repr__(self) -> str:
        who = f"{self.about['patients']} patients"
        if self.about["rows"] > self.about["patients"]:
            who += f" with {self.about['rows']} rows"
        paragraphs = []
        for horizon, n_events in self.about["events"].items():
            when = "" if horizon is None else f" by {horizon:g} {self.about['time_unit']}".rstrip()
            table = self._at("scores", horizon).rename(_TITLES).rename_axis(None)
            paragraphs += [
                f"Of {who}, {n_events} had the event{when}.",
                table.to_string(float_format="%.3f"),
                "\n".join(self.verdicts(horizon)),
            ]
        paragraphs += [textwrap.fill(caution, 100) for caution in self.about["cautions"]]
        return "\n\n".join([*paragraphs, self.about["guarantee"]])


def with_measures(scores: pd.DataFrame) -> pd.DataFrame:
    """Index the scores by any horizon, and by their measure."""
    return scores.set_index([name for name in ("horizon", "measure") if name in scores])


def _against_one(score: pd.Series, *, below: str, above: str, neither: str) -> str:
    """Choose the words by where a score's interval lies."""
    if score["upper"] < 1:
        return below
    if score["lower"] > 1:
        return above
    return neither
