"""From a study's fits to its results and tables."""

from typing import Any

import numpy as np
import pandas as pd

from ._answer import fold_aucs, leaders
from ._controls import control_table
from ._evidence import OutOfFold
from ._plan import NO_PRIVACY, level_labels
from ._protocols import TRUE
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
    places = rows.groupby(["model", "setting"]).indices
    evidence: dict[str, pd.DataFrame] = {}
    for kind, ending in (("protected", ""), ("true", TRUE)):
        aucs = fold_aucs(rows, "auc" + ending)
        risks = {key: [getattr(fits[i].risks, kind) for i in places[key]] for key in aucs.index}
        scored, best = scored._replace(risks=risks), leaders(aucs, record["baseline"])
        evidence |= {
            "covariance" + ending: scored.covariance(),
            "calibration" + ending: scored.calibration(),
            "risk_groups" + ending: scored.risk_groups(),
            "subgroups" + ending: scored.subgroups(members, list(best.values())),
        }
    controls = {
        name: [fits[i].risks.control for i in places[name, at]]
        for name, at in aucs.index
        if at == NO_PRIVACY and rows["mean_degree"].iloc[places[name, at]].notna().all()
    }
    linked = set(rows["model"][(rows["setting"] == NO_PRIVACY) & (rows["mean_degree"] > 0)])
    is_added = rows["model"].isin(added)
    tuned = rows[rows["chosen"].notna() & (rows["chosen"] != "")]
    tables = {
        "baseline": rows.loc[is_added, COLUMNS].reset_index(drop=True),
        "controls": control_table(scored, controls, linked),
        **evidence,
        "tuning": tuned[["model", "setting", "fold", "chosen"]].reset_index(drop=True),
    }
    return rows.loc[~is_added, COLUMNS].reset_index(drop=True), tables
