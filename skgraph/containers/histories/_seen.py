"""Whether a model learnt from some patients, told without keeping a list of them.

Each training patient sets one bit, chosen by their first events: a Bloom
filter with one hash. About a fifth of strangers also meet a set bit. So the bits show a whole
group clearly, but prove of no one person that they took part. They can prove that one did not.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy.special import bdtrc

from ._histories import Histories, latest_rows, patient_rows
from ._tables import in_days

# These numbers are rules of thumb.
# No index_time moves the first events.
_FIRST_EVENTS = 10
# So many different times or values among them tell a patient under any pseudonym. With fewer, the
# identifier counts too.
_TELLING = 5
_BITS_PER_PATIENT = 4
# Strangers are taken for training patients less often than this.
_BY_CHANCE = 1e-6


def marks_of(known: Histories) -> np.ndarray:
    """Return a number for each patient who has a known event. Saved models rely on these."""
    row = patient_rows(known)
    days = pd.Series(in_days(known.events["time"].to_numpy()), dtype=float)
    is_first = (days.groupby(row).rank(method="min") <= _FIRST_EVENTS).to_numpy()
    first = known.events[is_first].reindex(columns=["code", "value"])
    cells = {
        "patient": known.groups[row[is_first]].astype(str),
        "days": days[is_first].to_numpy(np.float32),
        "code": first["code"].to_numpy(str),
        # In 32 bits, as MEDS holds them.
        "value": pd.to_numeric(first["value"], errors="coerce").to_numpy(float, na_value=0),
    }
    with np.errstate(over="ignore"):
        table = pd.DataFrame(cells).astype({"value": np.float32})
    variety = table[["days", "value"]].assign(row=row[is_first]).drop_duplicates()["row"]
    table.loc[np.bincount(variety)[row[is_first]] >= _TELLING, "patient"] = ""
    hashes = pd.util.hash_pandas_object(table, index=False)
    return hashes.groupby(row[is_first]).sum().unique()


def patient_marks(rows: Histories) -> np.ndarray:
    """Return the marks of any rows' patients, from what was known at each one's last row."""
    return marks_of(latest_rows(rows).known())


def as_bits(marks: Iterable[np.ndarray]) -> bytes:
    """Return the bits that these patients set, eight to a byte."""
    every = np.concatenate([np.empty(0, np.uint64), *marks])
    n_bytes = len(every) * _BITS_PER_PATIENT // 8 + 1
    bits = np.zeros(8 * n_bytes, bool)
    bits[every % len(bits)] = True
    return np.packbits(bits).tobytes()


def share_seen(seen: Sequence[bytes], marks: np.ndarray) -> float:
    """Estimate the share of these patients who set the bits of any fit. It is 0 unless certain."""
    marks = np.unique(marks)
    shares = [0.0]
    for packed in seen:
        bits = np.unpackbits(np.frombuffer(packed, np.uint8))
        n_met, chance = int(bits[marks % len(bits)].sum()), bits.mean()
        if n_met and bdtrc(n_met - 1, len(marks), chance) < _BY_CHANCE:
            shares.append((n_met / len(marks) - chance) / (1 - chance))
    return max(shares)
