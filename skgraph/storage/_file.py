"""A model file: a skops archive, with one more member that names its format."""

import contextlib
import hashlib
import importlib
import io
import json
import os
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from ..containers import HISTORIES, takes
from ..files import file_hash, whole_file
from ..guarantees import PrivacyWarning
from ..utils import argument, check_limit, listing
from ._guarantee import disclosures
from ._migrations import migrate
from ._names import current_path, renamed_schema, stored_path
from ._npz import NPZ_FORMAT, npz_pipeline, npz_record
from ._packing import pack, unpack
from ._torch import refuse_nets
from ._trust import KNOWN, check_content
from ._walk import parts

FORMAT = "skgraph model"
FORMAT_VERSION = 2
_HEADER = "skgraph.json"
# Far above any model that fits in memory, so that a zip bomb is refused unopened.
_MOST_BYTES = 16 * 10**9


def save(estimator: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator, pipeline or search to a file that :func:`load` opens.

    A :class:`PrivacyWarning` says if the model has a private step but is not private as a whole;
    if it holds training rows, as every graph of a cohort does; or if it holds anything that its
    ``guarantee_`` lists in ``exposes``. Silence does not make a model safe to publish: ask
    :func:`guarantee_of`. A k-anonymizer always keeps its classes' means and shares, and cut points
    that lie halfway between two patients' values.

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
    content, _ = dumps(estimator, Path(path).name)
    with whole_file(Path(path)) as out:
        out.write_bytes(content)


def load(path: str | os.PathLike[str], *, trusted: Iterable[str | type] = ()) -> Any:
    """Open a model that :func:`save` or a command wrote, in this or an earlier release.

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
    if isinstance(trusted, bool | str | type):
        raise TypeError(
            "trusted must be a list of types, or of their names as the error gives them."
        )
    name = Path(path).name
    content = Path(path).read_bytes()
    header = _header(content, name)
    allowed = KNOWN | {_trusted_path(own) for own in trusted}
    import skops.io

    with _reporting_damage(name):
        if header["format"] == NPZ_FORMAT:
            return _finished(npz_pipeline(content, header), header)
        content = _rewritten(content, current_path, zipfile.ZIP_STORED)
        needed = skops.io.get_untrusted_types(data=content)
    unknown = sorted(set(needed) - allowed)
    if unknown:
        raise ValueError(
            f"{name} names types that skgraph does not vouch for, whose code would run: "
            f"{listing(unknown, len(unknown))}. If you know them, as a plugin's, list them in "
            f"{argument('trusted')}."
        )
    with _reporting_damage(name):
        return _finished(unpack(skops.io.loads(content, trusted=needed)), header)


def _trusted_path(trusted: str | type) -> str:
    """Return where a type that the user trusts is found, by whichever name they gave it."""
    if not isinstance(trusted, str):
        return current_path(f"{trusted.__module__}.{trusted.__name__}")
    # A plugin tells where its classes are only once it is imported.
    with contextlib.suppress(ImportError, ValueError):
        importlib.import_module(trusted.rpartition(".")[0])
    return current_path(trusted)


@contextlib.contextmanager
def _reporting_damage(name: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(f"{name} needs a package that is not installed: {error}") from None
    except Exception as error:
        raise ValueError(f"{name} is damaged ({type(error).__name__}: {error}).") from error


def _finished(model: Any, header: dict[str, Any]) -> Any:
    check_content(model)
    migrate(model)
    # Format 1 kept this beside the model.
    if header.get("reading"):
        model.reading_ = header["reading"]
    return model


def dumps(estimator: Any, name: str, beside: bytes | None = None) -> tuple[bytes, list[str]]:
    """Return the file of a model, and the types in it that need to be trusted.

    `beside` is the content of a file that is written with it, which it can then recognise.
    """
    import skops.io

    if hasattr(estimator, "__sklearn_tags__") and get_tags(estimator).requires_fit:
        check_is_fitted(estimator)
    refuse_nets(parts(estimator))
    try:
        content = skops.io.dumps(pack(estimator))
        needed = skops.io.get_untrusted_types(data=content)
        # What cannot come back is better found now, while the model still exists.
        unpack(skops.io.loads(content, trusted=needed))
    except Exception as error:
        raise TypeError(
            f"This model cannot be saved ({type(error).__name__}: {error}). Each function and "
            "class in it must be importable from a module, so no lambda, and must hold plain data."
        ) from error
    # Before writing, so that a warning that is set to raise leaves no file.
    found = disclosures(estimator)
    if found:
        warnings.warn(f"{name} {found}", PrivacyWarning, stacklevel=3)
    header = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "versions": {name: version(name) for name in ("skgraph", "scikit-learn", "skops")},
        "takes": takes(estimator),
        "predicts": hasattr(estimator, "predict"),
    }
    if beside is not None:
        header["beside"] = hashlib.sha256(beside).hexdigest()
    foreign = sorted(map(stored_path, set(needed) - KNOWN))
    return _rewritten(content, stored_path, zipfile.ZIP_DEFLATED, header), foreign


def takes_histories(path: Path) -> bool:
    """Tell, without loading it, whether a file's model embeds histories. Raise if it has none."""
    header = _header(path.read_bytes(), path.name)
    if header.get("predicts"):
        return False
    return header["format"] == NPZ_FORMAT or HISTORIES in header.get("takes", ())


def is_from_fit(path: Path) -> bool:
    """Tell, without loading it, whether `fit` made a file's model. Raise if it has none."""
    if takes_histories(path):
        return False
    # Only such a model records how its table was read. Format 1 kept that in the header.
    return _names(path, "reading_") or bool(_header(path.read_bytes(), path.name).get("reading"))


def is_protected(path: Path) -> bool:
    """Tell, without loading it, whether a file holds a model with a privacy method in it."""
    return zipfile.is_zipfile(path) and _names(path, "guarantee_")


def _names(path: Path, attribute: str) -> bool:
    with zipfile.ZipFile(path) as archive:
        schema = archive.read("schema.json") if "schema.json" in archive.namelist() else b""
    return f'"{attribute}"'.encode() in schema


def was_saved_beside(path: Path, model: Path) -> bool:
    """Tell whether a file is the one that was saved with a model, and is unchanged."""
    try:
        return _header(model.read_bytes(), model.name).get("beside") == file_hash(path)
    except (OSError, ValueError):  # Either may be absent, or an empty file hold the model's place.
        return False


def _rewritten(
    content: bytes, rename: Callable[[str], str], compression: int, header: Any = None
) -> bytes:
    """Copy an archive, with its types renamed."""
    file = io.BytesIO()
    with (
        zipfile.ZipFile(io.BytesIO(content)) as old,
        zipfile.ZipFile(file, "w", compression) as new,
    ):
        for name in dict.fromkeys(old.namelist()):
            member = old.read(name)
            new.writestr(name, renamed_schema(member, rename) if name == "schema.json" else member)
        if header:
            new.writestr(_HEADER, json.dumps(header))
    return file.getvalue()


def _header(content: bytes, name: str) -> dict[str, Any]:
    """Return what a model file says of itself, if this release can read it."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            size = sum(member.file_size for member in archive.infolist())
            is_npz = _HEADER not in archive.namelist()
            header = npz_record(content) if is_npz else json.loads(archive.read(_HEADER))
        latest = {FORMAT: FORMAT_VERSION, NPZ_FORMAT: 1}[header["format"]]
        is_newer = header["format_version"] > latest
    except Exception:
        raise ValueError(
            f"{name} is cut off or damaged, or is not a model that skgraph wrote. A pickle is "
            "never opened."
        ) from None
    if is_newer:
        raise ValueError(
            f"{name} has format {header['format_version']}, and this release reads up to "
            f"{latest}. Upgrade skgraph."
        )
    check_limit(name, size, _MOST_BYTES, "bytes unzipped", "It is not opened.")
    return header
