"""What the benchmarks share: their folds, and how they print and keep results."""

from pathlib import Path

import pandas as pd
from cohorts import Cohort
from tabulate import tabulate

import skgraph as sg

OUT = Path(__file__).parent / "out"


def folds(cohort_name: str) -> sg.SurvivalKFold:
    """Return five folds, three times over for BRCA, which has few deaths."""
    return sg.SurvivalKFold(5, n_repeats=3 if cohort_name == "BRCA" else 1, random_state=0)


def run_study(folder: str, cohort_name: str, cohort: Cohort, **options: object) -> sg.StudyResult:
    """Run a study on every core, and keep its files."""
    X, y, horizon = cohort
    study = sg.privacy_study(
        X, y, horizon=horizon, cv=folds(cohort_name), n_jobs=-1, random_state=0, **options
    )
    study.write(OUT / folder)
    return study


def markdown(table: pd.DataFrame) -> str:
    """Format a table for the docs."""
    cells = table.map(lambda value: f"{value:.3f}" if isinstance(value, float) else value)
    return tabulate(cells, headers="keys", tablefmt="github", disable_numparse=True)
