"""Running a study's tasks on any joblib backend, so that no fault costs more than its own fit."""

import contextlib
import os
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

from joblib.parallel import Parallel, delayed, get_active_backend
from sklearn import config_context, get_config
from tqdm.auto import tqdm

from ._checkpoint import Checkpoint
from ._task import Fit, Task, run_task

Key = tuple[int, str]


def execute(
    tasks: list[Task], n_jobs: int | None, checkpoint: str | os.PathLike[str] | None, verbose: int
) -> tuple[list[Fit], int]:
    """Return every task's fits in order, and how many of them came from the checkpoint."""
    keys = [(number, name) for number, task in enumerate(tasks) for name in task.models]
    store = None if checkpoint is None else Checkpoint(checkpoint, tasks[0].X, tasks[0].y)
    paths = [store.paths(task) for task in tasks] if store else []
    stored = {key: store.load(paths[key[0]][key[1]]) for key in keys} if store else {}
    fits = {key: fit for key, fit in stored.items() if fit}
    n_reused, pending = len(fits), [key for key in keys if key not in fits]
    progress = tqdm(total=len(keys), initial=n_reused, unit="fit", disable=not verbose)
    with progress, _never_here():
        for (number, name), fit in _run(tasks, pending, n_jobs):
            fits[number, name] = fit
            if store:
                store.save(paths[number][name], fit)
            progress.update()
    return [fits[key] for key in keys], n_reused


@contextlib.contextmanager
def _never_here() -> Iterator[None]:
    """Keep work on a Dask cluster of one thread, which joblib would run in this process."""
    backend = get_active_backend()[0]
    if not hasattr(backend, "client"):
        yield
        return
    count = backend.effective_n_jobs
    backend.effective_n_jobs = lambda n_jobs: max(count(n_jobs), 2)
    try:
        yield
    finally:
        del backend.effective_n_jobs


def _run(tasks: list[Task], keys: list[Key], n_jobs: int | None) -> Iterator[tuple[Key, Fit]]:
    """Yield fits as they finish. If a worker dies, halve the rest until the cause stands alone."""
    names: dict[int, list[str]] = {}
    for number, name in keys:
        names.setdefault(number, []).append(name)
    # scikit-learn's own delayed resets the warning filters, under a task in another thread.
    jobs = [delayed(_numbered)(i, tasks[i].only(names[i]), get_config()) for i in names]
    left = dict.fromkeys(keys)
    try:
        for number, fits in Parallel(n_jobs, return_as="generator_unordered", batch_size=1)(jobs):
            for name, fit in zip(names[number], fits, strict=True):
                del left[number, name]
                yield (number, name), fit
    except Exception as error:
        if not (isinstance(error, BrokenExecutor) or type(error).__name__ == "KilledWorker"):
            raise
        if len(keys) == 1:
            reason = "Its worker process died, perhaps for lack of memory."
            yield keys[0], Fit(tasks[keys[0][0]].row(keys[0][1]) | {"error": reason}, [])
            return
        rest = list(left)
        for half in filter(None, (rest[: len(rest) // 2], rest[len(rest) // 2 :])):
            yield from _run(tasks, half, n_jobs)


def _numbered(number: int, task: Task, config: dict[str, Any]) -> tuple[int, list[Fit]]:
    with config_context(**config):
        return number, run_task(task)
