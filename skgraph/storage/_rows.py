"""What a fitted model still holds of the patients it was trained on."""

from typing import Any

from ..containers._cohort_graph import PATIENT, Reference
from ..containers._encoder import TableEncoder
from ._walk import parts

# Where PatientSearch, and scikit-learn's and scikit-survival's neighbours and kernels, keep rows.
_KEPT_ROWS = ("vectors_", "_fit_X", "support_vectors_", "X_train_", "X_fit_", "fit_X_", "x_scores_")
_FEW_VALUES = 20


def held_rows(model: Any) -> list[str]:
    """Describe each place in `model` that has training rows, or values of single patients."""
    found = []
    for part in parts(model):
        name, state = type(part).__name__, getattr(part, "__dict__", {})
        if isinstance(part, Reference) and PATIENT in part.features:
            found.append(f"its graph has the features of {len(part.features[PATIENT])} patients")
        if isinstance(part, TableEncoder):
            for column, coder in zip(
                state.get("_columns", ()), state.get("_coders", ()), strict=True
            ):
                if len(getattr(coder, "positions", ())) > _FEW_VALUES and not coder.expects_known:
                    found.append(f"its encoder lists the values of {column!r}, which few share")
        for column, axis in state.get("_axes", {}).items() if "class_sizes_" in state else ():
            if len(getattr(axis, "codes", ())) > max(_FEW_VALUES, sum(state["class_sizes_"]) / 2):
                found.append(f"{name} lists the values of {column!r}, which few share")
        if "component_indices_" in state:
            found.append(f"{name} keeps {len(state['component_indices_'])} rows")
        if getattr(state.get("guarantee_"), "k", None) == 1:
            found.append(f"{name} has classes of one patient")
        for rows in (state.get(key) for key in _KEPT_ROWS):
            if n_rows := getattr(rows, "shape", [0])[0]:
                found.append(f"{name} keeps {n_rows} rows")
    return list(dict.fromkeys(found))
