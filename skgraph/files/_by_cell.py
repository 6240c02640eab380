"""Whether files are being read for differential privacy.

A reader of histories calls many parsers, as does a plugin's. Each asks here, so none is forgotten.
"""

import contextlib
from collections.abc import Iterator
from contextvars import ContextVar

_is_by_cell = ContextVar("is_by_cell", default=False)


@contextlib.contextmanager
def cell_by_cell() -> Iterator[None]:
    """Within the block, other rows may make a parser refuse a file, but never change a value."""
    token = _is_by_cell.set(True)
    try:
        yield
    finally:
        _is_by_cell.reset(token)


def is_by_cell() -> bool:
    """Tell whether this thread reads `cell_by_cell`."""
    return _is_by_cell.get()
