"""What the plots of a study share: axes, colours, and labels that stay text."""

import io
import itertools
import textwrap
import warnings
from collections.abc import Callable
from typing import Any

import pandas as pd
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...utils import check_option
from ..plan import NO_PRIVACY
from ._figures import Figures
from ._labels import leading

WIDTH = 4.6
ACCENT, GREY = "#1f5fa8", "#666666"


def axes(ax: Axes | None, height: float = 3.4, width: float = WIDTH) -> Axes:
    """Return `ax`, or else the axes of a new figure."""
    if ax is None:
        ax = Figure(figsize=(width, height), layout="constrained").subplots()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def figure_of(ax: Axes) -> Any:
    """Return the whole figure that `ax` is in."""
    return ax.figure.figure


def short(name: Any, width: int = 26) -> str:
    """Return a name on at most two lines, so that it leaves room for the plot."""
    text = "".join(c if c.isprintable() else " " for c in str(name))
    lines = textwrap.wrap(text, width) or [""]
    if len(lines) > 2:
        # Long names differ at their ends, as in k=5 and k=30.
        lines = [text[:width], "..." + text[3 - width :]]
    # Between two dollar signs Matplotlib would see a formula.
    return "\n".join(lines).replace("$", r"\$")


def styles(study: Figures) -> dict[str, dict[str, Any]]:
    """Return each model's colour and marker. The baseline is black."""
    colours = itertools.cycle([colormaps["tab10"](i) for i in range(10)])
    return {
        model: {"color": "black" if model == study._baseline else colour, "marker": marker}
        for model, colour, marker in zip(
            study._rows()["model"].unique(), colours, itertools.cycle("os^DvPX")
        )
    }


def levels_of(study: Figures, method: str | None) -> list[str]:
    """Return no privacy and the levels of a method, by default the study's first."""
    methods = list(study.settings["parameters"])
    if method is not None:
        check_option("method", method, methods)
    is_own = study.results["privacy"] == (method or next(iter(methods), None))
    return [NO_PRIVACY, *study._labels()[is_own].unique()]


def method_title(study: Figures, method: str | None) -> str:
    """Say what a method covers: its plots cannot be compared with another's without that."""
    method = method or next(iter(study.settings["parameters"]), "no privacy")
    covered, features = study.settings["protected"].get(method), study.settings["features"]
    if covered is None:
        return short(method, 44)
    if len(covered) == len(features):
        return short(f"{method} on all {len(features)} columns", 44)
    title = short(f"{method} on {len(covered)} of {len(features)} columns:", 44)
    return f"{title}\n{short(', '.join(covered), 44)}"


def table_of(study: Figures, name: str) -> pd.DataFrame:
    """Return one of the study's tables of aggregates, on true records if it has those."""
    if name not in study.tables:
        raise ValueError(f"This result was stored without its {name} table. Run the study again.")
    return study.tables[leading(study.tables, name)]


def legend_below(ax: Axes, handles: list[Any], labels: list[str], n_columns: int = 2) -> None:
    """Put a legend under the axes if they are alone in their figure, and else in them."""
    options: dict[str, Any] = {"ncols": n_columns, "frameon": False, "fontsize": "small"}
    names = [short(label, 22) for label in labels]
    if len(ax.figure.axes) == 1 and figure_of(ax).get_constrained_layout():
        ax.figure.legend(handles, names, loc="outside lower center", **options)
    else:
        ax.legend(handles, names, **options)


def picture(draw: Callable[[], Figure], kind: str, creator: str = "skgraph") -> bytes:
    """Return a figure as PNG, or as SVG whose text the browser sets in its own fonts."""
    content = io.BytesIO()
    settings: Any = {"svg.fonttype": "none", "svg.hashsalt": "skgraph"}
    metadata: dict[str, str | None] = {"Creator": creator}
    if kind == "svg":
        metadata["Date"] = None
    with rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from")
        draw().savefig(content, format=kind, dpi=150, metadata=metadata)
    return content.getvalue()
