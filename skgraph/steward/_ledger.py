"""The record of what each cohort's releases have spent."""

import contextlib
import json
import sqlite3
import warnings
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from .._text import plain
from .._validation import check_number, listing
from ..datasets._cells import FilePath
from ..protection._guarantee import Guarantee, PrivacyWarning
from ._composition import UNRECORDED, Spend, total

FORMAT_VERSION = 2
_APPLICATION = int.from_bytes(b"skgl")
_TABLES = (
    "CREATE TABLE budgets (cohort TEXT, time TEXT, epsilon REAL, delta REAL)",
    "CREATE TABLE entries (number INTEGER PRIMARY KEY, cohort TEXT, time TEXT, what TEXT, "
    "k INTEGER, epsilon REAL, delta REAL, input_sha256 TEXT, output_sha256 TEXT, status TEXT, "
    "protected TEXT, unprotected TEXT)",
)
# What format 2 adds to the tables above. It is applied with the first new entry.
_UPGRADE = (
    "ALTER TABLE entries ADD COLUMN relation TEXT",
    "ALTER TABLE entries ADD COLUMN outcome_bare INTEGER",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)
_WAIT_SECONDS = 60
# Totals are rounded to twelve digits, which may be upwards.
_ROUNDING = 1 + 1e-11
_TO_START = (
    "Name the one that holds this cohort's releases. If there are none, start one by setting a "
    "budget (skgraph ledger --budget), or release with --new-ledger (new_ledger=True)."
)
_TOTALS = [
    "epsilon_spent",
    "epsilon_budget",
    "delta_spent",
    "delta_budget",
    "k_anonymous",
    "entries",
    "relation",
    "bare",
    "meaning",
]


class Charge(NamedTuple):
    """An entry's number, its cohort's totals with it, and what the steward must know."""

    number: int
    totals: dict[str, Any]
    flags: list[str]
    news: list[str]


class Ledger:
    """A file that totals each cohort's privacy budget, and refuses to overspend it.

    Each entry records its guarantee's ``relation``. A cohort's total, and so its budget, is against
    adding or removing a patient if every entry is. Otherwise it is against replacing a patient's
    protected values, where an epsilon of the first kind counts twice.

    Each change is one transaction of an SQLite database, so processes may share it, and entries
    are never removed. Keep it on a local disk, back it up, and do not publish it.

    Parameters
    ----------
    path : path
        The file. Only ``set_budget``, or a release with ``new_ledger``, creates it. An empty
        file counts as none.

    Examples
    --------
    >>> import tempfile, skgraph as sg
    >>> curve = sg.PrivateKaplanMeier(0.1, times=[365, 730]).fit(sg.load_gbsg2()[1])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     ledger = sg.Ledger(f"{folder}/ledger.sqlite")
    ...     ledger.set_budget("gbsg2", epsilon=0.3)
    ...     number = ledger.spend("gbsg2", curve.guarantee_, "the curve in the annual report")
    ...     ledger.totals().loc["gbsg2", ["epsilon_spent", "epsilon_budget"]].tolist()
    [0.1, 0.3]
    """

    def __init__(self, path: FilePath) -> None:
        self.path = Path(path)

    def set_budget(self, cohort: str, epsilon: float, delta: float | None = None) -> None:
        """Set a cohort's total budget. Earlier ones stay on record. `delta` starts at 0."""
        check_number("epsilon", epsilon)
        if delta is not None:
            check_number("delta", delta, zero=True, below=1)
        with self._open(create=True) as db:
            kept = (_budget(db, _key(cohort)) or (0, 0))[1]
            _set_budget(db, _key(cohort), epsilon, kept if delta is None else delta)

    def spend(self, cohort: str, guarantee: Guarantee, what: str = "") -> int:
        """Enter a model, curve or table before it is published, and return the entry's number.

        It raises a ValueError, and enters nothing, if the budget would be exceeded.
        """
        charge = self._charge(cohort, guarantee, what, status="entered")
        for flag in charge.flags:
            warnings.warn(flag, PrivacyWarning, stacklevel=2)
        return charge.number

    def entries(self) -> pd.DataFrame:
        """Return every entry, by its number. An epsilon's ``relation`` may be "unrecorded"."""
        with self._open() as db:
            return _entries(db)

    def budgets(self) -> pd.DataFrame:
        """Return every budget that was set, oldest first."""
        with self._open() as db:
            return pd.read_sql("SELECT * FROM budgets ORDER BY rowid", db)

    def totals(self) -> pd.DataFrame:
        """Return by cohort what is spent, the budget, and the number of k-anonymous releases.

        ``relation`` is what the total holds against, and ``bare`` what it does not cover.
        ``meaning`` says both in words.
        """
        with self._open() as db:
            rows = {cohort: _totals(db, cohort) for cohort in _cohorts(db)}
        return pd.DataFrame(rows.values(), pd.Index(rows, name="cohort"), _TOTALS)

    def _charge(
        self,
        cohort: str,
        guarantee: Guarantee,
        what: str,
        *,
        status: str,
        budget: float | None = None,
        hashes: tuple[str | None, str | None] = (None, None),
        keep: bool = True,
        create: bool = False,
        is_table: bool = False,
    ) -> Charge:
        """Check and enter in one transaction. Without `keep`, it is a trial.

        If it `is_table`, the outcome is among the columns, and is as bare as they say.
        """
        if not isinstance(guarantee, Guarantee):
            raise TypeError("spend takes the guarantee_ of a fitted privatizer, model or curve.")
        if guarantee.void or (guarantee.k is None and guarantee.epsilon is None):
            reasons = "; ".join(guarantee.void_reasons) or "it states neither k nor epsilon"
            raise ValueError(f"This guarantee cannot be entered: {reasons}.")
        cohort = _key(cohort)
        with self._open(create, keep) as db:
            known = _cohorts(db)
            news = [] if cohort in known else [self._introduction(cohort, known)]
            _require_one_name(db, cohort, hashes[0])
            if budget is not None:
                _require_budget(db, cohort, budget)
            new = Spend(
                guarantee.epsilon,
                guarantee.delta,
                None if guarantee.epsilon is None else guarantee.relation or UNRECORDED,
                list(map(str, guarantee.unprotected)),
                not (is_table or guarantee.covers_outcome),
            )
            if guarantee.epsilon is not None:
                _require_room(db, cohort, new)
            flags = _flags(db, cohort, guarantee) + _exposed(db, cohort, guarantee)
            k = None if guarantee.k is None else int(guarantee.k)
            values = [cohort, _now(), str(what), k, new.epsilon, new.delta, *hashes, status]
            values += map(json.dumps, (list(map(str, guarantee.protected)), new.unprotected))
            values += [new.relation, new.outcome_bare]
            for statement in _UPGRADE if _version(db) < FORMAT_VERSION else ():
                db.execute(statement)
            entry = db.execute(f"INSERT INTO entries VALUES (NULL{', ?' * len(values)})", values)
            return Charge(entry.lastrowid or 0, _totals(db, cohort), flags, news)

    @contextlib.contextmanager
    def _accounting(self, output_hash: str, is_written: Callable[[], bool]) -> Iterator[None]:
        """Add to any failure what was charged for an output, and whether that was written."""
        try:
            yield
        except BaseException as error:
            written = "The output was written whole." if is_written() else "Nothing was written."
            error.add_note(f"{written} {self._charged_for(output_hash)}")
            raise

    def _charged_for(self, output_hash: str) -> str:
        # Asked of the file, since an interrupt may fall just before or just after the commit.
        try:
            entries = self.entries() if self._exists() else pd.DataFrame(columns=["output_sha256"])
        except (ValueError, OSError):
            return f"The ledger {self.path} may have been charged: look with skgraph ledger."
        if (own := entries[entries["output_sha256"] == output_hash]).empty:
            return "Nothing was charged."
        entry = own.iloc[-1]
        cost = (
            f"a release at k={entry['k']:g}"
            if pd.isna(entry["epsilon"])
            else _amount(entry["epsilon"], entry["delta"])
        )
        return (
            f"The ledger {self.path} was charged {cost} for {entry['cohort']!r}, as entry "
            f"{entry.name}, and that stays spent."
        )

    def _exists(self) -> bool:
        return self.path.is_file() and self.path.stat().st_size > 0

    def _introduction(self, cohort: str, known: list[str]) -> str:
        """Say that the count starts afresh, which a misspelt name or path would make it do."""
        others = f"has only {listing(known)}" if known else "is new"
        return f"This is the first entry for {cohort!r}: the ledger {self.path} {others}."

    def _mark_written(self, number: int) -> None:
        with self._open() as db:
            db.execute("UPDATE entries SET status = 'written' WHERE number = ?", [number])

    @contextlib.contextmanager
    def _open(self, create: bool = False, keep: bool = True) -> Iterator[sqlite3.Connection]:
        """Hold the lock for one transaction, which an exception undoes."""
        exists = self.path.exists()
        if not exists and not (create and self.path.parent.is_dir()):
            remedy = "Its folder does not exist." if create else _TO_START
            raise ValueError(f"There is no ledger at {self.path}. {remedy}")
        try:
            place = self.path if exists or keep else ":memory:"
            with contextlib.closing(sqlite3.connect(place, timeout=_WAIT_SECONDS)) as db:
                db.execute("PRAGMA synchronous = EXTRA")
                db.execute("BEGIN IMMEDIATE")
                self._require_format(db, create)
                yield db
                if keep:
                    db.commit()
        except (sqlite3.Error, pd.errors.DatabaseError) as error:
            raise ValueError(f"The ledger {self.path} cannot be used: {error}.") from None

    def _require_format(self, db: sqlite3.Connection, create: bool) -> None:
        if not db.execute("SELECT 1 FROM sqlite_master").fetchall():
            if not create:
                raise ValueError(
                    f"There is no ledger at {self.path}: the file is empty. If it held one, "
                    f"restore your backup, or the budget could be spent twice. {_TO_START}"
                )
            for statement in (f"PRAGMA application_id = {_APPLICATION}", *_TABLES, *_UPGRADE):
                db.execute(statement)
        if db.execute("PRAGMA application_id").fetchone()[0] != _APPLICATION:
            raise ValueError(f"{self.path} is a database, but not a ledger of skgraph's.")
        if (version := _version(db)) > FORMAT_VERSION:
            raise ValueError(
                f"The ledger {self.path} has format {version}, and this skgraph reads up to "
                f"{FORMAT_VERSION}. Upgrade skgraph."
            )


def _version(db: sqlite3.Connection) -> int:
    return db.execute("PRAGMA user_version").fetchone()[0]


def _key(cohort: Any) -> str:
    """Fold case and spacing, or a second spelling would get a second budget."""
    if not isinstance(cohort, str) or not plain(cohort):
        raise ValueError(f"A cohort needs a name, got {cohort!r}.")
    return plain(cohort)


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _cohorts(db: sqlite3.Connection) -> list[str]:
    return [
        name
        for (name,) in db.execute("SELECT cohort FROM budgets UNION SELECT cohort FROM entries")
    ]


def _budget(db: sqlite3.Connection, cohort: str) -> tuple[float, float] | None:
    query = "SELECT epsilon, delta FROM budgets WHERE cohort = ? ORDER BY rowid DESC"
    return db.execute(query, [cohort]).fetchone()


def _set_budget(db: sqlite3.Connection, cohort: str, epsilon: float, delta: float) -> None:
    db.execute(
        "INSERT INTO budgets VALUES (?, ?, ?, ?)", [cohort, _now(), float(epsilon), float(delta)]
    )


def _entries(db: sqlite3.Connection) -> pd.DataFrame:
    rest = "" if _version(db) > 1 else ", NULL AS relation, NULL AS outcome_bare"
    entries = pd.read_sql(f"SELECT *{rest} FROM entries", db, index_col="number")
    is_old = entries["relation"].isna() & entries["epsilon"].notna()
    return entries.assign(relation=entries["relation"].astype(object).mask(is_old, UNRECORDED))


def _spends(db: sqlite3.Connection, cohort: str) -> list[Spend]:
    entries = _entries(db)
    return [
        Spend(
            None if pd.isna(entry.epsilon) else entry.epsilon,
            entry.delta,
            entry.relation,
            json.loads(entry.unprotected),
            entry.outcome_bare == 1,
        )
        for entry in entries[entries["cohort"] == cohort].itertuples()
    ]


def _totals(db: sqlite3.Connection, cohort: str) -> dict[str, Any]:
    spends, budget = _spends(db, cohort), _budget(db, cohort) or (None, None)
    spent, n_anonymous = total(spends), sum(spend.epsilon is None for spend in spends)
    values = spent.epsilon, budget[0], spent.delta, budget[1], n_anonymous, len(spends)
    return dict(zip(_TOTALS, (*values, spent.relation, spent.bare, spent.meaning), strict=True))


def spent_text(totals: Any) -> str:
    """Say what a cohort has spent, and what that total means."""
    text = f"epsilon {totals['epsilon_spent']:g} of {totals['epsilon_budget']:g}"
    if totals["delta_spent"]:
        text += f", and delta {totals['delta_spent']:g} of {totals['delta_budget']:g}"
    return f"{text}. {totals['meaning']}".strip()


def _amount(epsilon: float, delta: float) -> str:
    return f"epsilon {epsilon:g}" + f" and delta {delta:g}" * bool(delta)


def _require_one_name(db: sqlite3.Connection, cohort: str, input_hash: str | None) -> None:
    query = "SELECT cohort FROM entries WHERE input_sha256 = ? AND cohort != ?"
    if other := db.execute(query, [input_hash, cohort]).fetchone():
        raise ValueError(
            f"This file was released before as the cohort {other[0]!r}. Use that name: the same "
            "patients do not get a second budget."
        )


def _require_budget(db: sqlite3.Connection, cohort: str, epsilon: float) -> None:
    if (budget := _budget(db, cohort)) is None:
        _set_budget(db, cohort, epsilon, 0)
    elif budget[0] != epsilon:
        raise ValueError(
            f"The ledger gives {cohort!r} a budget of {budget[0]:g}, and the configuration "
            f"{epsilon:g}. Only skgraph ledger --budget, or Ledger.set_budget, changes it."
        )


def _require_room(db: sqlite3.Connection, cohort: str, new: Spend) -> None:
    check_number("The guarantee's epsilon", new.epsilon, zero=True)
    check_number("The guarantee's delta", new.delta, zero=True, below=1)
    if (budget := _budget(db, cohort)) is None:
        raise ValueError(
            f"The cohort {cohort!r} has no budget. Give its total epsilon over all releases, by "
            "skgraph ledger --budget, by Ledger.set_budget, or as budget in a release's "
            "configuration."
        )
    before, after = (total(_spends(db, cohort) + added) for added in ([], [new]))
    if after.epsilon > budget[0] * _ROUNDING or after.delta > budget[1] * _ROUNDING:
        in_delta = f", and delta {before.delta:g} of {budget[1]:g}" * bool(after.delta)
        raise ValueError(
            f"Spending {_amount(new.epsilon or 0, new.delta)} would exceed the budget of "
            f"{cohort!r}, which has spent epsilon {before.epsilon:g} of {budget[0]:g}{in_delta}. "
            f"The total would be {_amount(after.epsilon, after.delta)}. {after.meaning}"
            + " Set a budget for delta, by set_budget or --delta."
            * (after.delta > 0 == budget[1])
        )


def _flags(db: sqlite3.Connection, cohort: str, guarantee: Guarantee) -> list[str]:
    before = _totals(db, cohort)
    if guarantee.epsilon is None and before["k_anonymous"]:
        return [
            f"This is k-anonymous release {before['k_anonymous'] + 1} of this cohort. They can be "
            "intersected, and together may hide a patient among fewer than k, or nobody."
        ]
    if before["k_anonymous"] or (guarantee.epsilon is None and before["entries"]):
        return ["This cohort has both kinds of release. Epsilon does not bound a k-anonymous one."]
    return []


def _exposed(db: sqlite3.Connection, cohort: str, guarantee: Guarantee) -> list[str]:
    """Flag the columns that one release protects and another gives away."""
    query = "SELECT protected, unprotected FROM entries WHERE cohort = ?"
    names = set()
    for row in db.execute(query, [cohort]):
        for before, now in zip(row, (guarantee.unprotected, guarantee.protected), strict=True):
            names |= set(map(plain, json.loads(before))) & set(map(plain, now))
    flag = (
        f"One release of this cohort protects {listing(sorted(names), 50)}, and another does not."
    )
    return [f"{flag} Whoever has both may learn the true values."] if names else []
