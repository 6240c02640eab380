"""What the reports of an evaluation and of a validation share: their page and their folder."""

import base64
import contextlib
import functools
import json
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

from ...files import FilePath, holds_files, whole_folder
from ...utils import Note, listening, tell

_FORMAT_VERSION = 1


def render(kind: str, **names: Any) -> str:
    """Return the page of an "evaluation" or a "validation"."""
    import jinja2

    from ...study import picture

    def address(plot: Any, *given: Any) -> str:
        drawn = picture(functools.partial(plot, *given), "svg")
        return "data:image/svg+xml;base64," + base64.b64encode(drawn).decode()

    loader = jinja2.FileSystemLoader(Path(__file__).parents[1])
    pages = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    page = pages.get_template(f"{kind}/report.html")
    return page.render(address=address, version=version("skgraph"), **names)


def require_folder(folder: FilePath, kind: str) -> Path:
    """Return a folder that is new, empty or an earlier one of this kind."""
    folder = Path(folder)
    if folder.is_file() or (holds_files(folder) and not (folder / f"{kind}.json").is_file()):
        raise ValueError(f"{folder} exists, and is not an earlier {kind}. Name a new folder.")
    return folder


@contextlib.contextmanager
def report_folder(folder: FilePath, kind: str, page: str, **record: Any) -> Iterator[Path]:
    """Yield a place for the tables. With the page and the record, they replace earlier ones."""
    folder = require_folder(folder, kind)
    earlier = [path.name for path in folder.glob("predictions-*.parquet")]
    with whole_folder(folder, retiring=earlier) as new:
        record = {"format_version": _FORMAT_VERSION, "skgraph": version("skgraph"), **record}
        (new / f"{kind}.json").write_text(json.dumps(record, indent=2), "utf-8")
        (new / "report.html").write_text(page, "utf-8")
        yield new


@contextlib.contextmanager
def kept(notes: list[Note], by_kind: bool = False) -> Iterator[None]:
    """Pass on each new note, or with `by_kind` each new kind, and keep it for the report."""
    heard: list[Note] = []
    try:
        with listening(heard.append):
            yield
    finally:
        for note in heard:
            kinds = {own.kind for own in notes if by_kind} - {"warning"}
            if note.kind not in kinds and note not in notes:
                notes.append(note)
                tell(note)
