"""Finished fits on disk, each under a hash of everything that decides its result."""

import contextlib
import inspect
import json
import os
import sys
from collections.abc import Iterator, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd

from ...containers import factorize
from ...files import file_hash, whole_file
from ...registry import components
from ._fold import Risks
from ._task import Fit, Task

FORMAT_VERSION = 3
_PACKAGES = ("scikit-learn", "scikit-survival", "torch", "numpy", "scipy", "pandas")
_KNOWN = {"sklearn", "skgraph", *sys.stdlib_module_names}
_PATTERN = "fit-*.json"


class Checkpoint:
    """A folder with a file for each fit. What does not match is never read."""

    def __init__(self, folder: str | os.PathLike[str], X: pd.DataFrame, y: np.ndarray) -> None:
        self.folder = Path(folder)
        if self.folder.is_file():
            raise ValueError(f"checkpoint must name a folder, but {folder} is a file.")
        self.folder.mkdir(parents=True, exist_ok=True)
        columns = [(repr(name), repr(c.dtype), _cells(c)) for name, c in X.items()]
        versions = [version(name) for name in sorted({*_PACKAGES, *components()["distribution"]})]
        own_code = [path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py"))]
        self._study = joblib.hash(
            (FORMAT_VERSION, columns, X.index.tolist(), y, versions, own_code)
        )

    def paths(self, task: Task) -> dict[str, Path]:
        """Return the file of each of a task's models."""
        setting = task.setting
        shared = self._study, task.fold, task.split, task.seed, setting.privacy, setting.level
        common = joblib.hash(
            (shared, _described(setting.privatizer), setting.is_release, task.groups)
        )
        keys = {
            name: (common, name, _described(model), _described(task.grids.get(name)))
            for name, model in task.models.items()
        }
        return {
            name: self.folder / _PATTERN.replace("*", joblib.hash(k)) for name, k in keys.items()
        }

    @staticmethod
    def load(path: Path) -> Fit | None:
        """Return a stored fit, or None if it is absent or damaged."""
        try:
            stored = json.loads(path.read_text())
            path.touch()
            caught = [(text, UserWarning) for text in stored["warnings"]]
            risks = (None if risk is None else np.array(risk, float) for risk in stored["risks"])
            return Fit(dict(stored["row"]), list(caught), Risks(*risks))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def save(self, path: Path, fit: Fit) -> None:
        """Store a fit, unless it failed: the cause may pass."""
        if fit.risks.protected is not None:
            caught = [text for text, _ in fit.caught]
            record = {"format_version": FORMAT_VERSION, "row": fit.row, "warnings": caught}
            record["risks"] = [None if risk is None else risk.tolist() for risk in fit.risks]
            with whole_file(path) as file:
                file.write_text(json.dumps(record))


def discard(folder: Path, since: float) -> None:
    """Remove the fits made or reused since a time, and the folder unless another study's remain."""
    for path in folder.glob(_PATTERN):
        # A file's clock is coarser than time's.
        if path.stat().st_mtime >= since - 0.05:
            path.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


def _cells(column: pd.Series) -> Any:
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return np.ascontiguousarray(column)
    return *factorize(column), list(getattr(column.dtype, "categories", []))


def _described(estimator: Any) -> Any:
    """Return an estimator or grid with what a pickle leaves out: its code, and files it names."""
    if estimator is None:
        return None
    try:
        state = joblib.hash(estimator)
    except Exception:  # With a lambda or a local class, nothing shows that it is unchanged.
        state = os.urandom(16).hex()
    params = estimator if isinstance(estimator, dict) else estimator.get_params()
    return state, list(_contents([estimator, *params.values()]))


def _contents(value: Any) -> Iterator[str]:
    if isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _contents(item)
    elif isinstance(value, str | os.PathLike) and os.path.isfile(value):
        yield file_hash(value)
    elif inspect.isfunction(value):
        yield from (_code(value), _source(value))
    elif hasattr(value, "get_params"):
        for base in type(value).__mro__:
            if base.__module__.partition(".")[0] not in _KNOWN:
                yield _source(base)
                yield from map(_code, filter(inspect.isfunction, vars(base).values()))


def _source(item: Any) -> str:
    """Hash the file that defines a class or function. A notebook's has none, and never matches."""
    path = getattr(sys.modules.get(item.__module__), "__file__", None)
    return file_hash(path) if path and os.path.isfile(path) else os.urandom(16).hex()


def _code(function: Any) -> str:
    """Describe a function by its instructions, in case its file has changed since the import."""

    def parts(code: Any) -> Any:
        constants = [parts(c) if inspect.iscode(c) else c for c in code.co_consts]
        return code.co_code, code.co_names, constants

    return joblib.hash(parts(function.__code__))
