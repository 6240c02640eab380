"""A result as one page that needs no other file, and the notes that it repeats."""

import base64
import contextlib
import functools
import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from ..files import FilePath, whole_file
from ..utils import Note, listening, tell


class Report(ABC):
    """A result that has a page."""

    @abstractmethod
    def _page(self) -> str:
        """Return what `render` makes of the result's template."""

    def to_html(self, path: FilePath | None = None) -> str:
        """Return the report, a page that needs no other file, and write it to `path` if given."""
        page = self._page()
        if path is not None:
            with whole_file(Path(path)) as file:
                file.write_bytes(page.encode())
        return page

    def _repr_html_(self) -> str:
        # A frame keeps the page's style apart from the notebook's.
        style = "width:100%;height:80vh;border:0"
        page = html.escape(self._page())
        return f'<div><iframe title="Report" style="{style}" srcdoc="{page}"></iframe></div>'


def render(template: Path, **names: Any) -> str:
    """Fill in a template that extends ``page.html``. All text in `names` is escaped."""
    return _templates(template.parent).get_template(template.name).render(names)


@functools.cache
def _templates(folder: Path) -> Any:
    """Return a folder's templates, which are then compiled only once."""
    import jinja2

    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader([folder, Path(__file__).parent]),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    pages.globals.update(address=_address, known=pd.notna, version=version("skgraph"))
    pages.filters["number"] = _number
    return pages


def _number(value: float, spec: str = "z.3f") -> str:
    """Return a number as `format` writes it, or a dash if it is missing."""
    return "-" if pd.isna(value) else format(value, spec)


def _address(plot: Callable[..., Any], arguments: tuple[Any, ...]) -> str:
    """Return an address that holds the picture itself. No script runs in a picture so shown."""
    from ._canvas import picture

    drawn = picture(lambda: plot(*arguments), "svg")
    return "data:image/svg+xml;base64," + base64.b64encode(drawn).decode()


@contextlib.contextmanager
def kept(notes: list[Note], by_kind: bool = False) -> Iterator[None]:
    """Pass on each new note, or with `by_kind` each new kind, and keep it for the report."""
    heard: list[Note] = []
    try:
        with listening(heard.append):
            yield
    finally:
        for note in heard:
            # All warnings share one kind, whatever they say.
            if by_kind and note.kind != "warning":
                is_new = note.kind not in {earlier.kind for earlier in notes}
            else:
                is_new = note not in notes
            if is_new:
                notes.append(note)
                tell(note)
