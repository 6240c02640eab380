"""Sending a study to a Dask cluster."""

import contextlib
from collections.abc import Iterator
from concurrent.futures import CancelledError
from importlib.metadata import version
from typing import Any

import joblib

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
            client.wait_for_workers(1, _WAIT_SECONDS)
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
