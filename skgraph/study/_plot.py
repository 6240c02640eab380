"""The plot of AUC against privacy (the paper's Figures 6 and 7)."""

import itertools

import numpy as np
import pandas as pd
from matplotlib import rc_context
from matplotlib.figure import Figure

from ._plan import NO_PRIVACY


# Users' names are text, not formulas.
@rc_context({"text.parse_math": False})
def plot_auc(
    means: pd.DataFrame, deviations: pd.DataFrame, panels: dict[str, list[str]], horizon: float
) -> Figure:
    """Draw a line for each row of `means`, over the columns that each panel lists."""
    panels = panels or {"no privacy": [NO_PRIVACY]}
    figure = Figure(figsize=(2.5 + 4.5 * len(panels), 4.6), layout="constrained")
    axes = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    shifts = 0.3 * (np.arange(len(means)) - (len(means) - 1) / 2) / len(means)
    for ax, (title, levels) in zip(axes, panels.items(), strict=True):
        lines = [
            ax.errorbar(
                np.arange(len(levels)) + shift,
                means.loc[model, levels],
                deviations.loc[model, levels],
                marker=marker,
                markersize=5,
                elinewidth=0.6,
            )
            for model, shift, marker in zip(means.index, shifts, itertools.cycle("os^DvPX"))
        ]
        ax.axhline(0.5, color="grey", linestyle=":", linewidth=1)
        ax.set_xticks(range(len(levels)), levels, fontsize="small")
        ax.set_title(title, fontsize="medium")
        ax.spines[["top", "right"]].set_visible(False)
    axes[0].set_ylabel(f"AUC at {horizon:g}, weighted for censoring")
    figure.legend(lines, means.index.tolist(), loc="outside right center", frameon=False)
    figure.supxlabel(
        "A simulation. Mean and standard deviation over folds; the dotted line is chance.",
        fontsize="small",
    )
    return figure
