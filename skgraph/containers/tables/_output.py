"""A transformer's output, as the kind of table that ``set_output`` asks for."""

from typing import Any

import pandas as pd
from sklearn import get_config

from ...utils import listing


def output_kind(transformer: Any) -> str:
    """Return "default", "pandas" or "polars", as its ``set_output`` or else ``set_config`` says."""
    # scikit-learn has no public way to ask. A test fails if this attribute is renamed.
    own = getattr(transformer, "_sklearn_output_config", {})
    return own.get("transform", get_config()["transform_output"])


def as_polars(table: pd.DataFrame) -> Any:
    """Return a table as polars', with its sets of categories and their order."""
    import polars

    def converted(column: pd.Series) -> Any:
        is_category = isinstance(column.dtype, pd.CategoricalDtype)
        kind = pd.api.types.infer_dtype(column.cat.categories if is_category else column)
        # Arrow has no type for a CategorySet.
        if kind.startswith("mixed") or kind == "interval":
            cells = column.astype(object).where(column.notna(), None)
            return polars.Series(cells.tolist(), dtype=polars.Object)
        if is_category and column.cat.ordered and kind == "string":
            return polars.from_pandas(column).cast(polars.Enum(column.cat.categories.tolist()))
        return polars.from_pandas(column)

    return polars.DataFrame({str(name): converted(column) for name, column in table.items()})


def require_text_categories(table: pd.DataFrame) -> None:
    """Refuse categories that are numbers, which polars would hand on as a measurement."""
    categories = {name: c.cat.categories for name, c in table.select_dtypes("category").items()}
    codes = [name for name, own in categories.items() if own.dtype.kind in "iuf"]
    if codes:
        raise ValueError(
            f"The categories of {listing(codes)} are numbers, which polars would turn into a "
            "measurement. Make them text, or use set_output(transform='pandas')."
        )
