"""What each level of privacy does to the hazard ratios that a researcher would find."""

import numpy as np
import pandas as pd

from ...survival import Z

_COUNTS = ["is_real", "kept", "reversed", "false"]
_LARGEST_LOG = 700


def effect_table(folds: list[pd.DataFrame]) -> pd.DataFrame:
    """Return, by level and term, the mean hazard ratios and each verdict's share of folds."""
    if not (folds := [fold for fold in folds if len(fold)]):
        return pd.DataFrame()
    rows = pd.concat(folds, ignore_index=True)
    old, new = (
        np.sign(rows[n]).fillna(0) * (abs(rows[n]) > Z * rows[f"{n}_se"])
        for n in ("real", "released")
    )
    verdicts = old != 0, old * new > 0, old * new < 0, (old == 0) & (new != 0)
    rows = rows.assign(**dict(zip(_COUNTS, verdicts, strict=True)))
    rows["change"] = abs(rows["released"] - rows["real"])
    means = rows.groupby(["setting", "term"], sort=False)[["real", "released", "change"]].mean()
    # A fold that lacks a term, because it never varies there, has no such effect.
    n_folds = pd.Series([fold["setting"].iloc[0] for fold in folds]).value_counts()
    totals = rows.groupby(["setting", "term"], sort=False)[_COUNTS].sum()
    means[_COUNTS] = totals.div(n_folds, axis=0, level="setting")
    # Where a release's terms nearly repeat each other, a ratio can be past any float.
    logs = ["real", "released", "change"]
    means[logs] = means[logs].clip(-_LARGEST_LOG, _LARGEST_LOG)
    ratios = {name: np.exp(means[name]) for name in ("real", "released")}
    return means.assign(**ratios, change=np.expm1(means["change"])).reset_index()


def effects_kept(table: pd.DataFrame | None) -> pd.DataFrame:
    """Return, by level, the effects of each verdict, and the median change of the real ones."""
    if table is None:
        return pd.DataFrame()
    counts = table.groupby("setting", sort=False)[_COUNTS].sum().rename(columns={"is_real": "real"})
    return counts.assign(
        change=table[table["is_real"] >= 0.5].groupby("setting")["change"].median()
    )


def effects_text(table: pd.DataFrame) -> str:
    """Say in a few lines whether the hazard ratios survive."""
    kept = effects_kept(table).rename_axis(None).rename(columns={"change": "  change"})
    formats = {"  change": "{:.0%}".format}
    return (
        "Hazard ratios: how many are significant in the real rows; how many of those the\n"
        "protected rows keep or reverse; how many are false; and a real one's typical change.\n"
        "The counts are means over the folds.\n\n"
        + kept.to_string(float_format="%.1f", formatters=formats, na_rep="-")
    )
