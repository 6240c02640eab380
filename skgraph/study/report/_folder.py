"""The folder in which a study's result is stored."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ...files import ESCAPED, FORMULA, whole_folder
from ._steps import CONFIG

FORMAT_VERSION = 1
_TEXT = ("model", "privacy", "error", "setting")


def as_csv(table: pd.DataFrame) -> bytes:
    """Return a table as CSV in which no name is a formula to a spreadsheet."""
    table = table.assign(
        **{name: _replaced(table[name], FORMULA, "'") for name in _TEXT if name in table}
    )
    return table.to_csv(index=False, lineterminator="\n").encode()


def as_record(
    settings: Any, notes: list[str], versions: Any, tables: Mapping[str, pd.DataFrame]
) -> bytes:
    """Return the content of ``study.json``."""
    columns = {
        name: table.astype(object).where(table.notna(), None).to_dict("list")
        for name, table in tables.items()
    }
    head = {"format_version": FORMAT_VERSION, "settings": settings, "notes": notes}
    # The tables' thousands of numbers would bury the rest, with a line each.
    text = json.dumps({**head, "versions": versions}, indent=2).removesuffix("\n}")
    return f'{text},\n  "tables": {json.dumps(columns)}\n}}\n'.encode()


def write_study(folder: Path, files: Mapping[str, bytes]) -> None:
    """Replace an earlier study's files. Its pictures go even if there are no new ones."""
    with whole_folder(folder, retiring=["auc.png", "report.html", CONFIG]) as new:
        for name, content in files.items():
            (new / name).write_bytes(content)


def read_folder(folder: Path) -> dict[str, Any]:
    """Return the fields of a StudyResult."""
    if folder.is_file():
        raise ValueError(f"{folder} is a file. Name the study's folder.")
    try:
        record = json.loads((folder / "study.json").read_bytes())
        if (found := record["format_version"]) <= FORMAT_VERSION:
            return _fields(folder, record)
    except (KeyError, TypeError, ValueError):
        raise ValueError(
            f"{folder} is damaged, or was edited: it is not as skgraph study wrote it."
        ) from None
    raise ValueError(
        f"{folder} has format {found}, and this release reads up to {FORMAT_VERSION}. Upgrade "
        "skgraph."
    )


def _fields(folder: Path, record: dict[str, Any]) -> dict[str, Any]:
    results = pd.read_csv(
        folder / "results.csv",
        dtype={"model": str, "privacy": str},
        keep_default_na=False,
        na_values=[""],
    )
    for name in ("model", "privacy", "error"):
        results[name] = _replaced(results[name], ESCAPED, "")
    if results.groupby(["model", "privacy", "level"], dropna=False)["auc"].size().nunique() != 1:
        raise ValueError("Some folds are missing.")
    tables = {
        name: pd.DataFrame({key: [np.nan if v is None else v for v in table[key]] for key in table})
        for name, table in record.get("tables", {}).items()
    }
    kept = {name: record[name] for name in ("notes", "settings", "versions")}
    return {"results": results, "tables": tables, **kept}


def _replaced(column: pd.Series, pattern: Any, text: str) -> pd.Series:
    return column.map(lambda cell: pattern.sub(text, cell) if isinstance(cell, str) else cell)
