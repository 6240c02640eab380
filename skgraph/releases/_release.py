"""The release of a protected table, with its public record and the steward's report."""

import json
import textwrap
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from ..dictionary import DataDictionary
from ..files import FilePath, holds_files, whole_folder
from ..guarantees import Ledger, PrivacyWarning, spent_text
from ..utils import Note, listening
from ._audit import verify
from ._config import Config, as_key_of_config
from ._method import dictionary_params, make_privatizer
from ._protect import protect
from ._recipient import recipient_page
from ._record import PAGE, PUBLIC, RECORD, TABLE, described_file, public_files, public_record
from ._replicates import replicate_files
from ._report import steward_report, unprotected_exposure
from ._source import read_source

# The folder, beside the public one, of what derives from raw rows.
PRIVATE = "steward-only"


@dataclass(frozen=True, repr=False)
class Release:
    """What :func:`release` made. It prints as a summary for the steward.

    Attributes
    ----------
    table : Path or None
        The protected table's file; None after a dry run.
    record : dict
        The public record.
    report : str
        For the steward only: it derives from raw rows.
    notes : list of str
        For the steward only: what to weigh before publishing.

    Examples
    --------
    >>> import skgraph as sg
    >>> config = {"cohort": "demo", "ledger": "ledger.sqlite", "roles": {"protected": ["age"]}}
    >>> config["method"] = {"name": "k-anonymity", "k": 10}
    >>> trial = sg.release(sg.load_gbsg2()[0][["age"]], config, "out", dry_run=True)
    >>> trial.table, trial.record["audit"]["k"]
    (None, 10)
    """

    table: Path | None
    record: dict[str, Any]
    report: str
    notes: list[str]

    def __repr__(self) -> str:
        guarantee = self.record["guarantee"]
        audit = self.record["audit"]
        lines = [guarantee["claim"]]
        if audit:
            others = [f"{name}={audit[name]:.3g}" for name in ("l", "t") if audit[name] is not None]
            figures = ", ".join([f"k={audit['k']}", *others])
            lines.append(
                f"Audited: {figures}; {audit['n_rows']} rows in {audit['n_classes']} classes."
            )
        if guarantee["epsilon"] is not None:
            has = "would have" if self.table is None else "has"
            lines.append(f"With it the cohort {has} spent {spent_text(self.record['ledger'])}")
        lines += [f"- {note}" for note in [*guarantee["caveats"], *self.notes]]
        wrapper = textwrap.TextWrapper(100, subsequent_indent="  ", break_on_hyphens=False)
        return "\n".join(wrapper.fill(line) for line in lines)


def release(
    file: FilePath | pd.DataFrame,
    config: FilePath | Mapping[str, Any],
    out: FilePath,
    *,
    dry_run: bool = False,
    new_ledger: bool = False,
    dictionary: DataDictionary | FilePath | None = None,
    where: Mapping[str, Any] | None = None,
    hidden_rows: str | None = None,
) -> Release:
    """Write a protected table, its public record and a report for the steward.

    ``out/public`` gets ``table.csv``, in shuffled order, with ``dictionary.csv``, ``record.json``,
    a page for the recipient, and under k-anonymity ``classes.csv``. :func:`read_release` reads
    them. A synthetic cohort also gets the replicates that :func:`synthetic_intervals` needs, and a
    script that does the same in R. ``out/steward-only`` gets ``report.txt``.

    The ledger is charged before anything is written, and the table is read back and audited before
    it takes its place. If that fails, a note on the exception says what was charged.
    Seeded noise and domains from the data are refused.

    Parameters
    ----------
    file : path or DataFrame
        A table with a row for each patient. A DataFrame's named index is a column.
    config : path or dict
        A TOML file, or its content: ``cohort``, ``ledger``, a role for every column under
        ``roles``, and the privacy method under ``method``. See docs/reference/release.md.
    out : path
        A folder that is new or empty.
    dry_run : bool, default=False
        Check everything and return the report, but write and spend nothing. If the budget has no
        room for the release, a note says so.
    new_ledger : bool, default=False
        Start the ledger if there is none. Otherwise that is an error, since a wrong path would
        give the cohort a fresh budget.
    dictionary : DataDictionary or path, optional
        In place of the configuration's. It says what each released column means, and gives noise
        the domains that ``method`` does not.
    where : dict, optional
        In place of the configuration's. Only the rows with these values are released, as in
        ``{"endpoint": "death"}``.
    hidden_rows : {"keep", "drop"}, optional
        In place of the configuration's. Whether a workbook's hidden rows are released.

    Returns
    -------
    Release

    Notes
    -----
    Nothing is written or spent if:

    - the guarantee would be void, or patients seem to have several rows;
    - over half of a numeric column's values lie outside its domain, or over a tenth of a
      categorical column's;
    - over a tenth of a noised column is missing, and neither ``nullable`` nor the dictionary allows
      that;
    - a published column looks like an identifier. This check catches slips, but cannot recognise
      every identifier;
    - under 5% of the events fall within ``max_time``, which is then probably in another unit;
    - the ``horizon`` comes after ``max_time``, or after everyone's follow-up;
    - only the patients with the event have a time, or nobody's time is above zero;
    - a death has a time such as ``>60``, until you set ``max_time = 60``;
    - under local noise, `where` names a protected column, or a file without identifiers has a row
      of empty cells. Who is in the table would then depend on a protected value. Write ``NA`` for
      a patient with no values.

    Under local noise, a time is moved back inside its domain and above zero. That applies to the
    outcome's time and to columns with names such as ``days``. If there are none, it applies to any
    column whose domain starts between 0 and 1, unless it is named like a measurement.

    Examples
    --------
    >>> import tempfile, skgraph as sg
    >>> X = sg.load_gbsg2()[0][["age", "menostat", "tgrade"]].rename_axis("id")
    >>> roles = {"identifier": ["id"], "protected": ["age", "menostat"], "sensitive": ["tgrade"]}
    >>> method = {"name": "k-anonymity", "k": 20, "l_diversity": 2}
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     config = {"cohort": "gbsg2", "ledger": f"{folder}/ledger.sqlite"}
    ...     config |= {"roles": roles, "method": method}
    ...     made = sg.release(X, config, f"{folder}/out", new_ledger=True)
    ...     made.table.read_text().splitlines()[0]
    'age,menostat,tgrade'
    >>> made.record["columns"]["unprotected"]
    ['tgrade']
    """
    heard: list[Note] = []
    with listening(heard.append, as_key_of_config):
        settings = Config(config, dictionary, where=where, hidden_rows=hidden_rows)
        settings.params |= dictionary_params(settings)
    privatizer = make_privatizer(settings)
    ledger = Ledger(settings.ledger)
    out = Path(out)
    if not dry_run:
        _require_empty(out, ledger)
    with listening(heard.append, as_key_of_config):
        source = read_source(file, settings, privatizer)
        protected = protect(source, settings, privatizer)
        files, described = public_files(protected, settings, source.entries)
        notes = list(dict.fromkeys(map(str, heard)))
    found = verify(files[TABLE], protected, settings)
    sha256 = described["table"]["sha256"]

    def enter(keep: bool) -> Any:
        return ledger._charge(
            settings.cohort,
            protected.guarantee,
            f"table by {settings.method}, to {out.resolve()}",
            status="started",
            budget=settings.budget,
            delta_budget=settings.delta_budget,
            hashes=(source.sha256, sha256),
            keep=keep,
            create=new_ledger or dry_run,
            is_table=True,
            is_dry_run=dry_run,
        )

    # All that can fail is tried first, so that a failure costs no budget.
    entry = enter(keep=False)
    exposure = unprotected_exposure(protected, settings)
    remarks = [*entry.news, *entry.flags]
    with listening(lambda note: notes.append(str(note)), to_all=False):
        report = steward_report(source, protected, settings, [*notes, *remarks], exposure)
    if dry_run and protected.guarantee.epsilon is not None:
        notes.append(
            "The release will draw new noise, so its figures will differ from this dry run's. Read "
            "its own report before you hand it over."
        )
    if settings.replicates and hasattr(protected.privatizer, "replicates") and not dry_run:
        more, described["replicates"] = replicate_files(protected, settings, files[TABLE])
        files |= more
    record = public_record(described, protected, settings, found, entry)
    if not dry_run:
        with ledger._accounting(sha256, out / PUBLIC / TABLE):
            with whole_folder(out, alone=True) as staging:
                _require_empty(out, ledger)
                (staging / PUBLIC).mkdir()
                (staging / PRIVATE).mkdir(0o700)
                entry = enter(keep=True)
                record = public_record(described, protected, settings, found, entry)
                _write_public(staging / PUBLIC, files, record, protected, settings)
                (staging / PRIVATE / "report.txt").write_text(report, "utf-8")
            ledger._mark_written(entry.number)
    for flag in entry.flags:
        warnings.warn(flag, PrivacyWarning, stacklevel=2)
    if exposure:
        notes.append(exposure)
    notes += entry.news
    return Release(None if dry_run else out / PUBLIC / TABLE, record, report, notes)


def _write_public(
    folder: Path, files: dict[str, bytes], record: dict[str, Any], protected: Any, settings: Config
) -> None:
    """Write the files with the recipient's page and the record, and read each one back."""
    page = recipient_page(record).encode()
    record["page"] = described_file(PAGE, page)
    # It ends at its closing brace, so that no cut leaves valid JSON.
    as_json = json.dumps(record, indent=2, ensure_ascii=False).encode()
    for name, content in {**files, PAGE: page, RECORD: as_json}.items():
        (folder / name).write_bytes(content)
        written = (folder / name).read_bytes()
        if written != content:
            if name == TABLE:
                # If the change breaks the guarantee, that is the graver error.
                verify(written, protected, settings)
            raise OSError(f"{name} reads back other than it was written.")


def _require_empty(out: Path, ledger: Ledger) -> None:
    if ledger.path.resolve().is_relative_to(out.resolve()):
        raise ValueError(f"The ledger must outlive each release, so keep it outside {out}.")
    if holds_files(out):
        raise ValueError(f"{out} is not empty. A release replaces nothing, so name a new folder.")
