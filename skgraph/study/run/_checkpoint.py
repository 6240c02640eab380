"""Finished fits on disk, each under a hash of everything that decides its result."""

import contextlib
import functools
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
from ._task import Fit, Key, Task

FORMAT_VERSION = 5
_PACKAGES = ("scikit-learn", "scikit-survival", "numpy", "scipy", "pandas")
_TORCH = ("torch", "torch_geometric", "skorch")
_KNOWN = {"sklearn", "skgraph", *_TORCH, *sys.stdlib_module_names}
_PATTERN = "fit-*.json"
# A file's clock is coarser than time's; a rule of thumb.
_CLOCK_SECONDS = 0.05


class Checkpoint:
    """A folder with a file for each fit. What does not match is never read."""

    def __init__(self, folder: str | os.PathLike[str], tasks: list[Task]) -> None:
        folder = Path(folder)
        if folder.is_file():
            raise ValueError(f"checkpoint must name a folder, but {folder} is a file.")
        folder.mkdir(parents=True, exist_ok=True)
        study = _study_hash(tasks[0].X, tasks[0].y)
        self.paths: dict[Key, Path] = {}
        for number, task in enumerate(tasks):
            setting = task.setting
            rows = study, task.fold, task.split, task.groups, task.seed, task.horizons
            privacy = setting.privacy, setting.level, setting.is_release
            shared = joblib.hash((rows, privacy, _described(setting.privatizer)))
            for name, model in task.models.items():
                own = shared, name, _described(model), _described(task.grids.get(name))
                self.paths[number, name] = folder / _PATTERN.replace("*", joblib.hash(own))

    def load(self) -> dict[Key, Fit]:
        """Return the stored fits. One that is absent or damaged is left to be done again."""
        fits = {}
        for key, path in self.paths.items():
            with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
                stored = json.loads(path.read_text())
                path.touch()
                caught: list[Any] = [(text, UserWarning) for text in stored["warnings"]]
                risks = [None if own is None else np.array(own, float) for own in stored["risks"]]
                fits[key] = Fit(dict(stored["row"]), caught, Risks(*risks))
        return fits

    def save(self, key: Key, fit: Fit) -> None:
        """Store a fit, unless it failed: the cause may pass."""
        if "error" in fit.row:
            return
        record = {
            "format_version": FORMAT_VERSION,
            "row": fit.row,
            "warnings": [text for text, _ in fit.caught],
            "risks": [None if risk is None else risk.tolist() for risk in fit.risks],
        }
        with whole_file(self.paths[key]) as file:
            file.write_text(json.dumps(record))


def discard(folder: Path, since: float) -> None:
    """Remove the fits made or reused since a time, and the folder unless another study's remain."""
    for path in folder.glob(_PATTERN):
        if path.stat().st_mtime >= since - _CLOCK_SECONDS:
            path.unlink()
    with contextlib.suppress(OSError):
        folder.rmdir()


def _study_hash(X: pd.DataFrame, y: np.ndarray) -> str:
    """Hash what all the fits share: the data, the packages' versions and skgraph's own code."""
    columns = [(repr(name), repr(column.dtype), _cells(column)) for name, column in X.items()]
    packages = sorted({*_PACKAGES, *_TORCH, *components()["distribution"]})
    versions = [version(name) for name in packages]
    own_code = [path.read_bytes() for path in sorted(Path(__file__).parents[2].rglob("*.py"))]
    return joblib.hash((FORMAT_VERSION, columns, X.index.tolist(), y, versions, own_code))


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
    elif isinstance(value, functools.partial):
        yield from _contents([value.func, value.args, value.keywords])
    elif inspect.isclass(value) or hasattr(value, "get_params"):
        for base in (value if inspect.isclass(value) else type(value)).__mro__:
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
        constants = [parts(own) if inspect.iscode(own) else own for own in code.co_consts]
        return code.co_code, code.co_names, constants

    return joblib.hash(parts(function.__code__))
