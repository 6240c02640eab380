"""Sending a study to a Dask cluster."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

import joblib
from joblib.parallel import get_active_backend

from ...utils import Note, tell
from ._task import Task

_WAIT_SECONDS = 30


@contextlib.contextmanager
def cluster(address: str | None) -> Iterator[Any]:
    """Send joblib's work to the Dask scheduler at `address`, if one is given. Yield its client."""
    if address is None:
        yield None
        return
    try:
        from distributed import Client
    except ImportError:
        raise ImportError("A scheduler needs Dask: install skgraph with [cluster].") from None
    with Client(address) as client:
        try:
            _await_worker(client, _WAIT_SECONDS)
        except TimeoutError:
            raise ValueError(f"The scheduler at {address} has no workers.") from None
        found = client.run(version, "skgraph", on_error="return")
        if others := [name for name, theirs in found.items() if theirs != version("skgraph")]:
            raise ValueError(f"The worker {others[0]} does not have skgraph {version('skgraph')}.")
        try:
            with joblib.parallel_config(backend="dask"):
                yield client
        except CancelledError:
            raise OSError(f"Lost the scheduler at {address}. Run again to resume.") from None


@contextlib.contextmanager
def sent_once(tasks: list[Task]) -> Iterator[list[Task]]:
    """Yield the tasks. On a Dask cluster they only name the cohort, which is sent once."""
    if (client := getattr(get_active_backend()[0], "client", None)) is None:
        yield tasks
        return
    from ._shared import shared

    _await_worker(client, None)
    with shared(client, tasks) as light:
        yield light


def whole(task: Task) -> Task:
    """Return a task from `sent_once` with its rows."""
    if not isinstance(task.X, str):
        return task
    from ._shared import with_rows

    return with_rows(task)


def _await_worker(client: Any, seconds: float | None) -> None:
    if not client.nthreads():
        limit = f", for up to {seconds:g} seconds" if seconds else ""
        tell(Note("waiting", f"The Dask cluster has no workers. Waiting for one{limit}."))
        client.wait_for_workers(1, seconds)
