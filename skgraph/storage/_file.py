"""A model file: a skops archive, with one more member that names its format."""

import io
import json
import os
import warnings
import zipfile
from collections.abc import Iterable
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from .._validation import check_limit, listing
from ..protection._guarantee import PrivacyWarning
from ._packing import pack, unpack
from ._rows import disclosures
from ._staging import staged
from ._trust import KNOWN, check_content

FORMAT, FORMAT_VERSION = "skgraph model", 1
_HEADER = "skgraph.json"
_MOST_BYTES = 16 * 10**9


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, pipeline or search to a file that :func:`load` opens.

    A :class:`PrivacyWarning` says if the model holds training rows, as every graph of a cohort
    does, or anything else that its ``guarantee_`` lists in ``exposes``. Silence does not make a
    model safe to publish: only a private one is. A k-anonymizer always keeps its classes' means
    and shares, and cut points that lie halfway between two patients' values.

    Parameters
    ----------
    estimator : estimator
        Fitted. Any function or class in it must be importable, so no lambda.
    path : path
        By custom it ends in ``.skops``. A file there is replaced once the new one is whole.

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sg.save(sg.KAnonymizer(9).fit(X), pathlib.Path(folder, "model.skops"))
    ...     sg.load(pathlib.Path(folder, "model.skops"))
    KAnonymizer(k=9)
    """
    if not hasattr(estimator, "fit") or isinstance(estimator, type):
        raise TypeError(f"save takes a fitted estimator and then a path, got {estimator!r}.")
    path = Path(path)
    content, _ = dumps(estimator, path.name, {})
    with staged(path) as out:
        out.write_bytes(content)


def load(path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Any:
    """Open a file that :func:`save` or ``skgraph fit`` wrote, in this or an earlier release.

    The file holds no pickle. It can name only skgraph's own types and a fixed list of
    scikit-learn's and scikit-survival's, so opening it runs no code of its author's choosing. Even
    so, use only a model whose source you trust: its numbers decide what its steps do.

    Parameters
    ----------
    path : path
        The file.
    trusted : list of str or type, optional
        Any other types that it may name, such as a plugin's. The error lists them. Their code will
        run, so trust only what you know.

    Returns
    -------
    estimator

    Examples
    --------
    >>> import pathlib, tempfile
    >>> import skgraph as sg
    >>> X, y = sg.make_cohort(100, random_state=0)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sg.save(sg.TableEncoder().fit(X), pathlib.Path(folder, "model.skops"))
    ...     sg.load(pathlib.Path(folder, "model.skops")).transform(X).shape
    (100, 15)
    """
    return read(Path(path), trusted)[0]


def dumps(estimator: Any, name: str, reading: dict[str, Any]) -> tuple[bytes, list[str]]:
    """Return the file of a model and how its table was read, and the types it needs trusted."""
    import skops.io

    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).requires_fit:
        check_is_fitted(estimator)
    try:
        content = skops.io.dumps(pack(estimator), compression=zipfile.ZIP_DEFLATED)
        needed = skops.io.get_untrusted_types(data=content)
        # What cannot come back is better found now, while the model still exists.
        unpack(skops.io.loads(content, trusted=needed))
    except Exception as error:
        raise TypeError(
            f"This model cannot be saved ({type(error).__name__}: {error}). Each function and "
            "class in it must be importable from a module, so no lambda, and must hold plain data."
        ) from error
    # Before writing, so that a warning that is set to raise leaves no file.
    if found := disclosures(estimator):
        warnings.warn(f"{name} {found}", PrivacyWarning, stacklevel=3)
    versions = {name: version(name) for name in ("skgraph", "scikit-learn", "skops")}
    header = {"format": FORMAT, "format_version": FORMAT_VERSION, "versions": versions}
    with zipfile.ZipFile(file := io.BytesIO(content), "a") as archive:
        archive.writestr(_HEADER, json.dumps({**header, "reading": reading}))
    return file.getvalue(), sorted(set(needed) - KNOWN)


def read(path: Path, trusted: Iterable[str | type]) -> tuple[Any, dict[str, Any]]:
    """Return a saved model, and the options by which its table was read."""
    if isinstance(trusted, bool | str | type):
        raise TypeError(
            "trusted must be a list of types, or of their names as the error gives them."
        )
    names = {t if isinstance(t, str) else f"{t.__module__}.{t.__name__}" for t in trusted}
    content = path.read_bytes()
    header = read_header(content, path.name)
    import skops.io

    try:
        needed = skops.io.get_untrusted_types(data=content)
        if not (unknown := sorted(set(needed) - KNOWN - names)):
            check_content(model := unpack(skops.io.loads(content, trusted=needed)))
            return model, header["reading"]
    except ImportError as error:
        raise ImportError(f"{path.name} needs a package that is not installed: {error}") from None
    except Exception as error:
        raise ValueError(f"{path.name} is damaged ({type(error).__name__}: {error}).") from error
    raise ValueError(
        f"{path.name} names types that skgraph does not vouch for, whose code would run: "
        f"{listing(unknown, len(unknown))}. If you know them, as a plugin's, list them in trusted "
        "(--trust)."
    )


def read_header(content: bytes, name: str) -> dict[str, Any]:
    """Return what a model file says of itself, if this release can read it."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            header = json.loads(archive.read(_HEADER))
            size = sum(member.file_size for member in archive.infolist())
        is_newer = header["format_version"] > FORMAT_VERSION
    except Exception:
        raise ValueError(
            f"{name} is cut off, or is not a model that skgraph.save or skgraph fit wrote. A "
            "pickle is never opened, and a model of skgraph embed is for its --model."
        ) from None
    if is_newer:
        raise ValueError(
            f"{name} has format {header['format_version']}, and this release reads up to "
            f"{FORMAT_VERSION}. Upgrade skgraph."
        )
    check_limit(name, size, _MOST_BYTES, "bytes unzipped", "It is not opened.")
    return header
