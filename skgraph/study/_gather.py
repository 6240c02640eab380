"""From a study's fits to its results and tables."""

from typing import Any

import numpy as np
import pandas as pd

from ._answer import fold_aucs, leaders
from ._controls import control_table
from ._evidence import OutOfFold
from ._plan import NO_PRIVACY, level_labels
from ._result import COLUMNS
from ._task import Fit


def gather(
    fits: list[Fit],
    added: list[str],
    record: dict[str, Any],
    scored: OutOfFold,
    members: dict[tuple[str, str], np.ndarray],
) -> tuple[pd.DataFrame, dict[str, pd.DataFrame]]:
    """Return the results of the models that were asked for, and the tables of aggregates."""
    order = {name: i for i, name in enumerate(dict.fromkeys(fit.row["model"] for fit in fits))}
    fits = sorted(fits, key=lambda fit: order[fit.row["model"]])
    rows = pd.DataFrame([fit.row for fit in fits], columns=[*COLUMNS, "chosen"])
    rows["setting"] = level_labels(rows, record["parameters"])
    aucs, places = fold_aucs(rows), rows.groupby(["model", "setting"]).indices
    scored = scored._replace(risks={key: [fits[i].risk for i in places[key]] for key in aucs.index})
    controls = {
        name: [fits[i].control for i in places[name, at]]
        for name, at in aucs.index
        if at == NO_PRIVACY and rows["mean_degree"].iloc[places[name, at]].notna().all()
    }
    linked = set(rows["model"][(rows["setting"] == NO_PRIVACY) & (rows["mean_degree"] > 0)])
    is_added = rows["model"].isin(added)
    tuned = rows[rows["chosen"].notna() & (rows["chosen"] != "")]
    tables = {
        "baseline": rows.loc[is_added, COLUMNS].reset_index(drop=True),
        "controls": control_table(scored, controls, linked),
        "covariance": scored.covariance(),
        "calibration": scored.calibration(),
        "risk_groups": scored.risk_groups(),
        "subgroups": scored.subgroups(members, list(leaders(aucs, record["baseline"]).values())),
        "tuning": tuned[["model", "setting", "fold", "chosen"]].reset_index(drop=True),
    }
    return rows.loc[~is_added, COLUMNS].reset_index(drop=True), tables
