"""Histories that come in parts, of which only one is in memory at a time."""

import functools
import io
import pickle
import re
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..cohort import part_readers, read_histories
from ..containers import Histories
from ..utils import Note, listening, listing, tell
from ._tally import Tally, tally_of, tell_known

Loader = Callable[[], Histories]


class Spool(Sequence[Any]):
    """Objects that wait on disk.

    They hold patients' data, so the file has no name: the system removes it when it is closed or
    the process ends, even if that is killed.
    """

    def __init__(self) -> None:
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._starts: list[int] = []

    def append(self, item: Any) -> None:
        """Put an object at the end."""
        self._starts.append(self._file.seek(0, io.SEEK_END))
        pickle.dump(item, self._file, pickle.HIGHEST_PROTOCOL)

    def close(self) -> None:
        """Remove the file."""
        self._file.close()

    def __len__(self) -> int:
        return len(self._starts)

    def __getitem__(self, place: Any) -> Any:
        self._file.seek(self._starts[place])
        return pickle.load(self._file)


class Contents(NamedTuple):
    """What reading a part found."""

    tally: Tally
    patients: set[str]
    notes: list[Note]


def read_part(load: Loader, *, on_worker: bool = False) -> tuple[Histories, Contents]:
    """Read a part, and hold back what its reader has to say."""
    notes: list[Note] = []
    # A worker's threads share one handler of warnings, so there only notes are gathered.
    with listening(notes.append, to_all=not on_worker):
        histories = load()
    return histories, Contents(tally_of(histories), set(map(str, histories.groups)), notes)


class Parts:
    """The parts of a cohort. The first pass over them counts what they hold, and says so once."""

    def __init__(self, loaders: Sequence[Loader], n_labels: int = 0) -> None:
        self.loaders = loaders
        self._n_labels = n_labels
        self._is_counted = False
        self._patients: set[str] = set()
        self._notes: dict[str, list[Note]] = {}
        # What gives each part again, once it has been read.
        self._kept: Sequence[Loader] = ()

    @classmethod
    def whole(cls, histories: Histories) -> "Parts":
        """Return histories that are in memory as one part, without a word on what they hold."""
        return cls._at_hand([lambda: histories])

    @classmethod
    def _at_hand(cls, loaders: Sequence[Loader]) -> "Parts":
        parts = cls(loaders)
        parts._is_counted = True
        parts._kept = loaders
        return parts

    @functools.cached_property
    def tally(self) -> Tally:
        """What the parts hold. For those that are still to be read, the first pass fills it."""
        return sum((tally_of(load()) for load in self._kept), Tally())

    def __iter__(self) -> Iterator[Histories]:
        if self._kept:
            yield from (load() for load in self._kept)
            return
        for load in self.loaders:
            histories, contents = read_part(load)
            self.count(contents)
            if len(histories):
                yield histories
        self.finish()

    def keep_in(self, spool: Spool) -> None:
        """Read each part now, so that no later pass has to parse the dataset again."""
        for histories in self:
            spool.append(histories)
        self._kept = [functools.partial(spool.__getitem__, i) for i in range(len(spool))]

    def some(self, masks: Sequence[np.ndarray], columns: pd.Index) -> "Parts":
        """Return the rows that each kept part's mask marks, with only these of their columns."""
        loaders = [
            functools.partial(_some_rows, load, mask, columns)
            for load, mask in zip(self._kept, masks, strict=True)
            if mask.any()
        ]
        return Parts.whole(loaders[0]()) if len(loaders) == 1 else Parts._at_hand(loaders)

    def count(self, contents: Contents) -> None:
        """Take in what reading a part found, unless every part has been counted."""
        if self._is_counted:
            return
        twice = self._patients & contents.patients
        if twice:
            raise ValueError(
                f"The reader put {listing(sorted(twice), 3)} in more than one part. Each part must "
                "hold all of a patient's history."
            )
        self._patients |= contents.patients
        self.tally.update(contents.tally)
        for note in contents.notes:
            # Notes that differ only in their numbers are alike.
            self._notes.setdefault(re.sub(r"\d+", "", note.fact), []).append(note)

    def finish(self) -> None:
        """Say once what the parts held."""
        if self._is_counted:
            return
        self._is_counted = True
        for first, *others in self._notes.values():
            more = f" {len(others)} more parts of the dataset have a note like this."
            tell(replace(first, advice=f"{first.advice}{more}".lstrip()) if others else first)
        lost = self._n_labels - self.tally["rows"]
        if lost > 0:
            raise ValueError(f"{lost} labels are of patients that the histories lack.")
        tell_known(self.tally)


def _some_rows(load: Loader, mask: np.ndarray, columns: pd.Index) -> Histories:
    histories = load()[mask]
    histories.patients = histories.patients.filter(columns)
    return histories


def parts_of(source: Any, reading: dict[str, Any], labels: Any, size: str) -> Parts:
    """Return a dataset "whole", or in its reader's "usual" or "smallest" parts if it has any."""
    if size != "whole":
        loaders, n_labels = part_readers(source, reading, labels, smallest=size == "smallest")
        if loaders and (labels is None or n_labels):
            return Parts(loaders, n_labels)
    parts = Parts.whole(read_histories(source, reading, labels))
    tell_known(parts.tally)
    return parts
