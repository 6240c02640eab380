"""The two ways to score a model that learnt from protected rows.

Whoever is handed a protected table scores their own patients' true records. The paper passes the
test rows through the holder's fitted privatizer, which no recipient has.
"""

from collections.abc import Container

import pandas as pd

SCORES = ("auc", "brier", "concordance", "precision", "recall")
# What the name of a score or table ends in if it is on true records.
TRUE = "_true"
ON_TRUE = "on true records"
ON_PROTECTED = "with the test rows protected too"


def leading(held: Container[str], name: str = "auc") -> str:
    """Return the name of a column or table on true records, unless it was stored without one."""
    return name + TRUE if name + TRUE in held else name


def differ(results: pd.DataFrame) -> bool:
    """Tell whether the results hold both kinds of score, and they are not the same."""
    return not results[leading(results)].equals(results["auc"])


def protocol(results: pd.DataFrame, metric: str) -> str:
    """Say what a column of the results was scored on. With no privacy, it is true records."""
    is_raw = results["privacy"].nunique() == 1
    return ON_TRUE if metric.endswith(TRUE) or is_raw else ON_PROTECTED
