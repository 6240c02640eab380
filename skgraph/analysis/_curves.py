"""Curves by group, with their summaries and their test, as the user gets them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..guarantees import Guarantee
from ..survival import Outcome
from ._comparison import Comparison
from ._words import number_text, p_text, with_limits

_COLUMNS = ["group", "time", "risk", "lower", "upper", "at_risk"]
MEDIAN = ["median", "median_lower", "median_upper"]
MEAN = ["restricted_mean", "restricted_mean_lower", "restricted_mean_upper"]
NO_GUARANTEE = "These figures have no privacy guarantee."


class Estimates(NamedTuple):
    """By group: the curve at the chosen times and at its steps, and a row of the summary."""

    tables: dict[str, pd.DataFrame]
    steps: dict[str, pd.DataFrame]
    summaries: dict[str, dict[str, float]]
    comparison: Comparison


@dataclass(frozen=True, repr=False)
class Curves:
    """What :func:`curve` found. It prints as text.

    Attributes
    ----------
    table : DataFrame
        For each ``group`` and ``time``, the columns of :func:`incidence`.
    steps : DataFrame
        The same at every time at which the plot's lines step or bend.
    guarantee : Guarantee or None
    about : dict
        The plot's words, and the ``summary`` of what was written and charged.
    summaries, comparison
        What :meth:`summary` and :meth:`test` give.

    Examples
    --------
    >>> import skgraph as sg
    >>> curves = sg.curve(*sg.load_gbsg2(), by="horTh", times=[1096])
    >>> curves.table.round(2)
      group    time  risk  lower  upper  at_risk
    0    no  1096.0  0.39   0.35   0.44      195
    1   yes  1096.0  0.29   0.24   0.36      136
    >>> curves.summary().loc["no", ["median", "restricted_mean"]].round().to_dict()
    {'median': 1528.0, 'restricted_mean': 886.0}
    >>> curves.test().round(3).to_dict()
    {'statistic': 8.565, 'df': 1.0, 'p': 0.003}
    """

    table: pd.DataFrame
    steps: pd.DataFrame
    guarantee: Guarantee | None
    about: dict[str, Any]
    summaries: pd.DataFrame
    comparison: Comparison

    def summary(self) -> pd.DataFrame:
        """Return each group's median and restricted mean, with 95% intervals.

        Returns
        -------
        DataFrame
            A row for each group, with its ``patients`` and ``events``. The ``median`` is the time
            by which half have had the event, and ``median_lower`` and ``median_upper`` are the
            times at which the band says so; each is NaN if that is not reached. They are those of
            R's ``survfit(conf.type="log-log")``. The ``restricted_mean``, with its ``_lower`` and
            ``_upper``, is the mean time without the event up to ``restricted_to``: the last of the
            curves' times, or by default the last that every group reaches. Its limits stay between
            0 and that time, and are NaN where nothing shows its error, as for a single patient.

            A private figure that the noise hides is NaN. If it hides the first patients to enter,
            the curves start later, and are for patients who have had no event by then.
            Private curves end at their last time, and so do their counts and their medians. Their
            intervals allow for the noise, and a median's limits are times at which patients were
            counted, so they are wide.
            ``noise`` is the largest standard deviation of the noise in any of the group's counts.
        """
        return self.summaries.copy()

    def test(self) -> pd.Series:
        """Test whether the groups have one curve: by log-rank, or with competing events by Gray.

        Patients without a group are left out. A private test allows for the noise, and ends at the
        curves' last time.

        Returns
        -------
        Series
            The chi-square ``statistic``, its ``df`` and ``p``. Its name says which test it is.

        Raises
        ------
        ValueError
            If there is no test, as for one group. Nor is there one for competing events with late
            entry, clusters or fractional weights, which Gray's test does not allow for.
        """
        name, figures = self.comparison
        if figures is None:
            raise ValueError(name)
        return pd.Series(figures, name=name)

    def plot(self, survival: bool = False) -> Any:
        """Return a figure of the risk, or of `survival`, with the numbers at risk beneath."""
        from ._curve_plot import plot_curves

        require_survival(survival, self.about["has_competing"])
        return plot_curves(self, survival)

    def __repr__(self) -> str:
        promise = str(self.guarantee or NO_GUARANTEE)
        return "\n".join([curves_text(self), "", promise, *self.about["summary"]])


def curves_of(
    found: Estimates, outcome: Outcome, guarantee: Guarantee | None, by: str, time_unit: str
) -> Curves:
    """Put the groups' estimates together. Of `outcome`, only its fields count."""
    has_competing = outcome.competing is not None
    what = "Cumulative incidence" if has_competing else "Risk"
    table, steps = _stacked(found.tables), _stacked(found.steps)
    start = steps["time"].min()
    among = f" among patients who had none by {start:,g}" if start else ""
    about = {
        "title": f"{what} of the event{among}, with 95% intervals",
        "by": by,
        "time_unit": time_unit,
        "has_competing": has_competing,
        "summary": [],
    }
    summary = pd.DataFrame(found.summaries.values(), pd.Index(found.summaries, name="group"))
    return Curves(table, steps, guarantee, about, summary, found.comparison)


def require_survival(survival: bool, has_competing: bool) -> None:
    """Refuse to show survival where there is none."""
    if survival and has_competing:
        raise ValueError("With competing events, one less the risk is not survival. Plot the risk.")


def curves_text(curves: Curves, survival: bool = False) -> str:
    """Return the table of risks or of `survival`, the summary and the test."""
    title, rows = curves.about["title"], curves.table
    if survival:
        title = "Survival, with 95% intervals"
        rows = rows.assign(risk=1 - rows["risk"], lower=1 - rows["upper"], upper=1 - rows["lower"])
        rows = rows.rename(columns={"risk": "survival"})
    formats = dict.fromkeys(["risk", "survival", "lower", "upper"], "{:.1%}".format)
    formats |= {"time": "{:,g}".format, "at_risk": "{:,.0f}".format}
    table = rows.to_string(index=False, formatters=formats, na_rep="-")
    summary = summary_cells(curves).reset_index().to_string(index=False)
    return "\n".join([title, table, "", summary, "", comparison_text(curves)])


def summary_cells(curves: Curves) -> pd.DataFrame:
    """Return the summary as a paper words it."""
    summary = curves.summary()
    end = time_text(curves, summary["restricted_to"].iloc[0])
    cells = {name.title(): summary[name].map("{:,.0f}".format) for name in ("patients", "events")}
    if "noise" in summary:
        cells["Noise in a count (SD)"] = summary["noise"].map("up to {:,.0f}".format)
    medians, means = summary[MEDIAN].to_numpy(), summary[MEAN].to_numpy()
    cells["Median (95% interval)"] = [_median_text(row, "noise" in summary) for row in medians]
    cells[f"Mean time without the event, to {end}"] = [with_limits(row) for row in means]
    return pd.DataFrame(cells, summary.index)


def _median_text(median: np.ndarray, is_private: bool) -> str:
    # The noise may hide a private median, unless even the band's edge does not reach a half.
    if is_private and np.isnan(median[0]) and not np.isnan(median[1]):
        return f"{number_text(median[1])} or later" if median[1] else "unknown"
    return with_limits(median, unknown="not reached")


def comparison_text(curves: Curves) -> str:
    """Return the test as a sentence, or say why there is none."""
    name, figures = curves.comparison
    if figures is None:
        return name
    statistic, df, p = figures["statistic"], figures["df"], p_text(figures["p"])
    return f"By {name}: chi-square {statistic:.2f} on {df:g} df, p {'' if '<' in p else '= '}{p}."


def time_text(curves: Curves, time: float) -> str:
    """Return a time with its unit, if that is known."""
    unit = curves.about["time_unit"]
    return f"{time:,g} {unit}" if unit else f"time {time:,g}"


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    parts = [table.assign(group=name)[_COLUMNS] for name, table in tables.items()]
    return pd.concat(parts, ignore_index=True)
