"""What vectors record beside their numbers: their model, and enough to tell a cut file.

A DataFrame holds the record in ``attrs``, and Parquet in its metadata. CSV has no such place, and
a column would break the programs that read it, so there the record is a second file.
"""

import json
import zlib
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

RECORD = "skgraph"
FORMAT_VERSION = 1
# Present only if the vectors are not scaled to length one. It holds their number of values.
UNSCALED = "unscaled"
# The corner of the vectors that a record keeps: a rule of thumb.
_SAMPLE_ROWS, _SAMPLE_VALUES = 20, 8
# A spreadsheet may keep few decimals.
_ROUNDING = 0.005

Record = dict[str, Any]


def new_record(model: str, unscaled_width: int | None = None) -> Record:
    """Return the record of the vectors that the model with this fingerprint made."""
    record: Record = {"format_version": FORMAT_VERSION, "model": model}
    return record | {UNSCALED: unscaled_width} if unscaled_width else record


def record_file(vectors: Path) -> Path:
    """Return the record of a CSV file."""
    return vectors.with_name(f"{vectors.name}.skgraph.json")


def checked_record(record: Any, name: str) -> Record:
    """Return a record, if this release can read it."""
    version = record.get("format_version") if isinstance(record, dict) else None
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format {version}, and this release reads up to {FORMAT_VERSION}. Upgrade "
            "skgraph."
        )
    if version != FORMAT_VERSION or not isinstance(record.get("model"), str):
        raise ValueError(f"{name} is damaged. Make the vectors again with skgraph embed.")
    return record


def csv_record(vectors: Path) -> Record | None:
    """Return the record beside a CSV file, if there is one."""
    path = record_file(vectors)
    if not path.is_file():
        return None
    try:
        record = json.loads(path.read_bytes())
    except ValueError:
        record = None
    return checked_record(record, path.name)


def line_checksums(path: Path) -> list[int]:
    """Return a checksum of each line that is complete."""
    # Read as text, whose lines may end in any system's way. This encoding takes every byte.
    with path.open(encoding="latin-1") as file:
        return [zlib.crc32(line[:-1].encode("latin-1")) for line in file if line.endswith("\n")]


def lines_lost(path: Path, record: Record) -> int | None:
    """Return how many lines a CSV file lacks at its end, or None if it was saved anew."""
    found = line_checksums(path)
    written = record.get("lines", [])
    return len(written) - len(found) if found == written[: len(found)] else None


def sample_of(vectors: pd.DataFrame) -> dict[str, list[float]]:
    """Return a few values by patient, by which the vectors are known in any copy."""
    corner = vectors.iloc[:_SAMPLE_ROWS, :_SAMPLE_VALUES].astype(float).round(4)
    ids = corner.index.get_level_values("patient_id").astype(str)
    return dict(zip(ids, corner.to_numpy().tolist(), strict=True))


def describes(record: Record, vectors: pd.DataFrame) -> bool:
    """Tell whether a record may be of these vectors, and not of earlier ones under their name."""
    corner = vectors.iloc[:, :_SAMPLE_VALUES]
    agreements = [
        len(values) == corner.shape[1] and np.allclose(corner.loc[patient], values, atol=_ROUNDING)
        for patient, values in record.get("sample", {}).items()
        if patient in corner.index
    ]
    return any(agreements) or not agreements
