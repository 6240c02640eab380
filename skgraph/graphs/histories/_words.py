"""Results in words, such as "positive", as codes of their own: "lab: covid = positive"."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from ...containers import VALUE_TEXT, limit_sides
from ...files import distinct_cells, plain, recode, result_word

# A code with more distinct results than this holds free text. A word must then be one in this many
# of them, which a common organism is, and a surname is not. So no code has more words than this.
# It is a rule of thumb, as is the length from which a result counts as a sentence.
_MOST_WORDS = 50
_LONGEST = 60
# A date, a long number or an address may identify someone. A concept, as OMOP:9191, does not.
_IDENTIFYING = re.compile(r"\d{4}|\d+[-/.]\d+[-/.]\d+|@")
_CONCEPT = re.compile(r"(?:omop|snomed|loinc)[:/][\w-]+")


def with_result(name: str, word: str) -> str:
    """Return the name, or the key, of a code with a result."""
    return f"{name} = {word}"


def _event_words(events: pd.DataFrame) -> pd.Series:
    """Return each event's word in one spelling, as categories. A limit or a sentence is none."""
    if VALUE_TEXT not in events:
        return pd.Series(pd.Categorical([])).reindex(events.index)
    text = events[VALUE_TEXT]
    if "value" in events:
        text = text.mask(limit_sides(events["value"], text) != 0)
    return recode(text, lambda written: written.astype(object).map(_word))


def _word(text: str) -> str | None:
    word = result_word(text) or plain(text).rstrip(".")
    if not word or len(word) > _LONGEST:
        return None
    if _IDENTIFYING.search(word) and not _CONCEPT.fullmatch(word):
        return None
    return word


def count_words(
    events: pd.DataFrame, key: np.ndarray, keys: pd.Index, patient: np.ndarray
) -> Counter[tuple[str, str]]:
    """Count the patients who have each word for each code. `key` is each event's among `keys`."""
    words = _event_words(events)
    rows = np.flatnonzero(words.notna())
    found = pd.DataFrame({"key": key[rows], "word": words.cat.codes.to_numpy()[rows]})
    counts = found.assign(patient=patient[rows]).groupby(["key", "word"])["patient"].nunique()
    written = keys.tolist()
    spelt = distinct_cells(words).tolist()
    return Counter({(written[i], spelt[j]): count for (i, j), count in counts.items()})


def common_words(counts: Mapping[tuple[str, str], int], min_patients: int) -> list[tuple[str, str]]:
    """Return the pairs of a key and a word that are common enough to learn."""
    by_key = defaultdict(list)
    for (key, _), count in counts.items():
        by_key[key].append(count)
    fewest = {
        key: max(min_patients, sum(own) / _MOST_WORDS) if len(own) > _MOST_WORDS else min_patients
        for key, own in by_key.items()
    }
    return [(key, word) for (key, word), count in counts.items() if count >= fewest[key]]


def with_words(
    events: pd.DataFrame, name: np.ndarray, names: pd.DataFrame, learnt: Collection[str]
) -> tuple[np.ndarray, pd.DataFrame]:
    """Extend what `event_names` gave by the words whose key was `learnt`. No other counts."""
    words = _event_words(events)
    rows = np.flatnonzero(words.notna())
    if not len(rows):
        return name, names
    spelt = distinct_cells(words).to_numpy(object)
    codes = words.cat.codes.to_numpy()[rows]
    place, pairs = pd.factorize(name[rows].astype(np.int64) * len(spelt) + codes, sort=True)
    plain_name, word = np.divmod(pairs, len(spelt))
    more = names.iloc[plain_name].copy()
    for column in ("name", "key"):
        more[column] = list(map(with_result, more[column], spelt[word]))
    is_learnt = more["key"].isin(learnt).to_numpy()
    name = name.copy()
    name[rows] = np.where(is_learnt, len(names) + is_learnt.cumsum() - 1, plain_name)[place]
    return name, pd.concat([names, more[is_learnt].astype(names.dtypes)], ignore_index=True)
