"""Training on histories, and embedding them, with one part in memory at a time."""

import contextlib
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import pandas as pd
from sklearn.pipeline import Pipeline

from ..containers import Histories, in_pieces, latest_rows, n_known, traits
from ..readers import NO_EVENTS, as_table
from ..utils import Note, listening, tell
from ._parts import Contents, Loader, Parts, Spool, read_part
from ._tally import Tally, coverage_of, tell_held_out, training_part

# Enough to keep a worker's thread busy, and so few that finished vectors do not pile up.
_PARTS_PER_THREAD = 2


def learns_in_parts(step: Any) -> bool:
    """Tell whether a step has a ``fit_parts`` that learns what its ``fit`` does.

    One that is inherited from above the class that wrote ``fit`` would pass that over.
    """
    for cls in type(step).__mro__:
        if "fit_parts" in vars(cls):
            return True
        if "fit" in vars(cls) or "fit_transform" in vars(cls):
            return False
    return False


@dataclass
class _Training:
    """What was known of each part's training patients by their last index_time."""

    parts: Parts

    def __iter__(self) -> Iterator[Histories]:
        for histories in self.parts:
            learnt = training_part(latest_rows(histories))
            if len(learnt):
                yield learnt.known()


def train(steps: Pipeline, parts: Parts) -> None:
    """Fit a builder and an embedder to parts that have been counted."""
    builder, embedder = steps[0], steps[1]
    # Another builder may learn from the patients' own columns.
    tell_held_out(parts.tally, needs_events=traits(builder).event_nodes)
    if len(parts.loaders) == 1:
        (histories,) = _Training(parts)
        steps.fit(histories)
        return
    builder.fit_parts(_Training(parts))
    # What the builder has to say, it says when these patients are embedded.
    with contextlib.closing(Spool()) as graphs, listening(lambda note: None):
        for histories in _Training(parts):
            graphs.append(builder.transform(histories))
        embedder.fit_parts(graphs)


def is_unscaled(steps: Pipeline) -> bool:
    """Tell whether a model's vectors keep their own length, as those of the paper preset do."""
    return getattr(steps, "unscaled_", False)


def vectors_of(steps: Pipeline, histories: Histories, coverage: Tally) -> pd.DataFrame:
    """Return a vector for each row, and add to `coverage` how well the model knew the events."""
    values, is_empty = [], []
    for piece in in_pieces(histories):
        # A plugin's builder may not know of index_time.
        graphs = steps[0].transform(piece.known())
        coverage.update(coverage_of(graphs))
        if traits(steps[0]).event_nodes:
            # The builder may have left out all of a patient's events.
            is_empty.extend(graphs.n_nodes == 1)
        else:
            is_empty.extend(n_known(piece) == 0)
        values.append(as_table(steps[-1], steps[1:].transform(graphs), is_unscaled(steps)))
    ids = pd.Index(histories.groups, name="patient_id")
    vectors = pd.concat(values).set_axis(ids)
    if histories._is_labelled:
        vectors = vectors.set_index(pd.Index(histories.patients["index_time"]), append=True)
    vectors.attrs[NO_EVENTS] = tuple(ids[is_empty].astype(str).unique())
    return vectors


class _Embedded(NamedTuple):
    """A part's vectors, how well the model knew its events, and the model's notes."""

    vectors: pd.DataFrame
    coverage: Tally
    notes: list[Note]


def embedded(
    steps: Pipeline, parts: Parts, coverage: Tally, client: Any = None
) -> Iterator[pd.DataFrame]:
    """Yield each part's vectors in turn. With a Dask client, its workers read and embed."""
    if len(parts.loaders) == 1:
        (histories,) = parts
        yield vectors_of(steps, histories, coverage)
        return
    if client is None:
        results: Iterator[_Embedded] = (_embed_part(steps, histories) for histories in parts)
    else:
        results = _on_workers(client, steps, parts)
    told: set[str] = set()
    for result in results:
        coverage.update(result.coverage)
        tell(*(note for note in result.notes if note.kind not in told))
        told.update(note.kind for note in result.notes)
        yield result.vectors


def _embed_part(steps: Pipeline, histories: Histories) -> _Embedded:
    coverage = Tally()
    notes: list[Note] = []
    with listening(notes.append, to_all=False):
        return _Embedded(vectors_of(steps, histories, coverage), coverage, notes)


def _on_workers(client: Any, steps: Pipeline, parts: Parts) -> Iterator[_Embedded]:
    for future in _submitted(client, steps, parts):
        contents, result = future.result()
        parts.count(contents)
        if result is not None:
            yield result
    parts.finish()


def _submitted(client: Any, steps: Pipeline, parts: Parts) -> Iterator[Any]:
    """Yield each part's future, with a few later ones already under way."""
    (model,) = client.scatter([steps], broadcast=True, hash=False)
    most = _PARTS_PER_THREAD * sum(client.nthreads().values())
    waiting: deque[Any] = deque()
    for load in parts.loaders:
        waiting.append(client.submit(_read_and_embed, model, load, pure=False))
        if len(waiting) >= most:
            yield waiting.popleft()
    while waiting:
        yield waiting.popleft()


def _read_and_embed(steps: Pipeline, load: Loader) -> tuple[Contents, _Embedded | None]:
    histories, contents = read_part(load, on_worker=True)
    return contents, _embed_part(steps, histories) if len(histories) else None
