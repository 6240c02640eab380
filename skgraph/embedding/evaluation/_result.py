"""What an evaluation found, its page and its folder."""

import io
import json
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import parquet

from ...files import FilePath
from ...reporting import Report, ResultsFolder, as_csv, render
from ...storage import require_whole_evaluation
from ...survival import COMPETING, ENTRY
from ._contenders import BOOSTING, COUNTS, GIVEN, UNTRAINED
from ._target import FEW

_PREDICTIONS = "predictions-*.parquet"
FOLDER = ResultsFolder("evaluation", 2, ("report.html", "scores.csv", "curve.csv", _PREDICTIONS))
# The column of risks, as MEDS's evaluation tools name it.
_RISK = "predicted_boolean_probability"
# Those tools allow no other column, so the rows' folds go in the file's metadata, under this key.
_FOLDS = b"skgraph folds"
# What a censored outcome adds. Those tools then refuse the file, whose weights they would ignore.
_FOLLOW_UP = ["weight", "event", "time", COMPETING, ENTRY]
_RECORDED = ("notes", "outcome", "cautions", "horizon", "model_notes")
_TITLES = {
    "gki": "GKI",
    "paper-gki": "GKI, as in its paper",
    UNTRAINED: "The same, untrained",
    COUNTS: "Counts and values",
    BOOSTING: "Boosting",
    GIVEN: "The given embedder",
}


@dataclass(frozen=True, repr=False)
class Evaluation(Report):
    """What :func:`evaluate` found.

    Attributes
    ----------
    outcome : str
    scores : DataFrame
        For each model, trained with every label: ``auroc``, between ``lower`` and ``upper``; the
        embedder's ``lead`` over it, between ``lead_lower`` and ``lead_upper``;
        ``average_precision`` and ``brier``. The 95% intervals come from drawing the scored
        patients again. They leave out the luck of training.
    curve : DataFrame
        The same AUROCs and leads for each number of ``labels``.
    predictions : DataFrame
        Each scored row's ``patient_id``, ``index_time``, ``fold`` and ``outcome``, and each
        model's risk. A censored outcome adds the row's ``weight`` in the scores, and its follow-up
        as :func:`make_outcome` names it. ``outcome`` is then missing where follow-up is too short.
    notes, cautions : list of str
        What reading and fitting found, and those notes that put the figures in doubt.
    horizon : float or None
        For a censored outcome, the time by which the event is predicted.
    model_notes : list of str
        What share of the events a given embedder knows, and what differs from its training.

    Examples
    --------
    >>> import skgraph as sg
    >>> histories, _ = sg.make_histories(120, n_events=8, random_state=0)
    >>> with sg.collect_notes():
    ...     sg.evaluate(histories, outcome="died", folds=2, epochs=0)
    <Evaluation of died: 3 models, 120 rows>
    """

    outcome: str
    scores: pd.DataFrame
    curve: pd.DataFrame
    predictions: pd.DataFrame
    notes: list[str]
    cautions: list[str]
    horizon: float | None = None
    model_notes: list[str] = field(default_factory=list)

    @property
    def task(self) -> str:
        """What was predicted, such as "died by time 365"."""
        return self.outcome if self.horizon is None else f"{self.outcome} by time {self.horizon:g}"

    def plot(self, ax: Any = None) -> Any:
        """Draw each model's AUROC over the number of labels, and return the Matplotlib figure."""
        from ...reporting import axes, figure_of, legend_below

        ax = axes(ax, 3.6, 5.6)
        models = self.curve.groupby("model", sort=False)
        lines = {}
        for i, (model, rows) in enumerate(models):
            # The models stand a little apart, so that no interval hides another.
            places = rows["labels"] * 1.04 ** (i - (len(models) - 1) / 2)
            (line,) = ax.plot(places, rows["auroc"], marker="os^Dv"[i % 5])
            ax.vlines(places, rows["lower"], rows["upper"], line.get_color(), alpha=0.5)
            lines[self._title(model)] = line
        ax.set(xscale="log", xlabel="Labelled training rows", ylabel="AUROC")
        sizes = self.curve["labels"].unique()
        ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
        ax.minorticks_off()
        legend_below(ax, lines)
        return figure_of(ax)

    def verdicts(self) -> list[str]:
        """Say how the vectors compare with each rival, when every label is used."""
        if self.predictions.groupby("outcome")["patient_id"].nunique().min() < FEW:
            return ["Too few patients have the rarer outcome to say which model is ahead."]
        embedder = self._title(self.scores.index[0])
        rivals = self.scores.iloc[1:].iterrows()
        verdicts = [f"{embedder} is {self._standing(model, row)}." for model, row in rivals]
        if GIVEN not in self.scores.index or UNTRAINED not in self.scores.index:
            return verdicts
        # What was learnt elsewhere is worth most with the fewest labels.
        fewest, *more = self.curve[self.curve["model"] == UNTRAINED].to_dict("records")
        if more:
            standing = self._standing(UNTRAINED, fewest)
            verdicts.append(f"With only {fewest['labels']:,} labels, it is {standing}.")
        if self.scores.loc[UNTRAINED, "lead_upper"] < 0:
            verdicts.append(
                "So with all these labels, you do better without the given embedder: one that is "
                "made from your own patients beats it, even untrained."
            )
        return verdicts

    def _standing(self, model: Any, row: Any) -> str:
        """Say where the first model stands against another, as in "ahead of boosting"."""
        if row["lead_lower"] > 0:
            verdict = "ahead of"
        elif row["lead_upper"] < 0:
            verdict = "behind"
        else:
            verdict = "not clearly different from"
        rival = self._title(model).lower()
        if model == UNTRAINED and GIVEN not in self.scores.index:
            rival = "its untrained control"
        limits = f"{row['lead_lower']:+.3f} to {row['lead_upper']:+.3f}"
        return f"{verdict} {rival}: {row['lead']:+.3f} ({limits})"

    def _title(self, model: Any) -> str:
        if GIVEN in self.scores.index and model not in (GIVEN, COUNTS, BOOSTING):
            return f"{'An untrained' if model == UNTRAINED else 'A trained'} local embedder"
        return _TITLES.get(model, str(model))

    def write(self, folder: FilePath) -> None:
        """Write ``report.html``, the two tables, and a file of each model's predictions.

        The predictions have the columns that MEDS's evaluation tools read. They name patients.
        For a censored outcome they have more, and those tools cannot score them.
        """
        files = {
            "report.html": self.to_html().encode(),
            "scores.csv": as_csv(self.scores.reset_index(), text=["model"]),
            "curve.csv": as_csv(self.curve, text=["model"]),
        }
        for model in self.scores.index:
            files[_file_of(model)] = _as_meds(self.predictions, model)
        entries = {name: getattr(self, name) for name in _RECORDED}
        FOLDER.write(folder, files, **entries)

    @classmethod
    def read(cls, folder: FilePath) -> Self:
        """Open a `folder` that :meth:`write` or ``skgraph evaluate`` wrote, in any release.

        A damaged one is refused. The risks come back as 32-bit numbers. A folder without hashes
        holds no ``fold``, and does not say which notes are cautions.
        """
        with FOLDER.open(folder) as stored:
            scores = stored.table("scores.csv", text=["model"]).set_index("model")
            curve = stored.table("curve.csv", text=["model"])
            page = stored.content("report.html")
            if not stored.has_hashes:
                require_whole_evaluation(scores, curve, page, list(stored.path.glob(_PREDICTIONS)))
            files = {model: stored.content(_file_of(model)) for model in scores.index}
            return cls(
                outcome=stored.record["outcome"],
                scores=scores,
                curve=curve,
                predictions=_from_meds(files),
                notes=stored.record["notes"],
                cautions=stored.record.get("cautions", []),
                horizon=stored.record.get("horizon"),
                model_notes=stored.record.get("model_notes", []),
            )

    def _page(self) -> str:
        titles = [self._title(model) for model in self.scores.index]
        return render(Path(__file__).with_name("report.html"), result=self, titles=titles)

    def __repr__(self) -> str:
        sizes = f"{len(self.scores)} models, {len(self.predictions)} rows"
        return f"<Evaluation of {self.task}: {sizes}>"


def _file_of(model: str) -> str:
    return _PREDICTIONS.replace("*", re.sub(r"[^\w-]", "_", model))


def _as_meds(rows: pd.DataFrame, model: str) -> bytes:
    """Return a Parquet file of one model's predictions."""
    columns = {
        "subject_id": rows["patient_id"],
        "prediction_time": rows["index_time"],
        "boolean_value": rows["outcome"].astype("boolean" if "weight" in rows else bool),
        "predicted_boolean_value": rows[model] >= 0.5,
        _RISK: rows[model].astype(np.float32),
    }
    table = pa.Table.from_pandas(
        pd.DataFrame(columns).join(rows.filter(_FOLLOW_UP)), preserve_index=False
    )
    metadata = table.schema.metadata | {_FOLDS: json.dumps(rows["fold"].tolist())}
    file = io.BytesIO()
    parquet.write_table(table.replace_schema_metadata(metadata), file)
    return file.getvalue()


def _from_meds(files: dict[str, bytes]) -> pd.DataFrame:
    """Return the table of predictions, from each model's file."""
    tables = {model: parquet.read_table(io.BytesIO(file)) for model, file in files.items()}
    first = next(iter(tables.values()))
    rows = first.to_pandas()
    columns = {
        "patient_id": rows["subject_id"],
        "index_time": rows["prediction_time"],
        "fold": json.loads(first.schema.metadata.get(_FOLDS, "NaN")),
        "outcome": rows["boolean_value"].astype(float if "weight" in rows else int),
        **rows.filter(_FOLLOW_UP),
    }
    for model, table in tables.items():
        columns[model] = table[_RISK].to_numpy()
    return pd.DataFrame(columns)
