"""The terms with which a Cox model predicts for any patient, whatever values they lack."""

from collections.abc import Hashable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from ...containers import DENSE_CODES, TableEncoder, encoded_terms, is_categorical, label
from ._design import has_order, reference_of


class Terms:
    """An encoder's outputs, less each reference category and whatever never varies."""

    def __init__(self, table: pd.DataFrame, reference: Mapping[Hashable, Any]) -> None:
        encoder = TableEncoder(max_codes=DENSE_CODES, sparse_output=False)
        self.encoder = encoder.set_output(transform="default").fit(table)
        encoded, terms = self.encoder.transform(table), encoded_terms(self.encoder)
        self.center, self.categories = encoded.mean(axis=0), list[np.ndarray]()
        is_kept = np.ptp(encoded, axis=0) > 0
        for name, column in table.items():
            if is_categorical(column):
                own = np.flatnonzero([owner == name for owner, *_ in terms])
                levels = [terms[i][1] for i in own]
                level = label(reference_of(column, reference.get(name)))
                # Unless one is set, a penalty draws all towards the commonest, be it "missing".
                is_set = level in levels and (name in reference or has_order(column))
                is_kept[own[levels.index(level) if is_set else self.center[own].argmax()]] = False
                self.categories.append(own)
        self.kept = np.flatnonzero(is_kept)

    def of(self, table: pd.DataFrame) -> np.ndarray:
        """Return centred terms. A category that training never met counts as the average one."""
        encoded = self.encoder.transform(table)
        for own in self.categories:
            encoded[:, own] += (1 - encoded[:, own].sum(axis=1, keepdims=True)) * self.center[own]
        return (encoded - self.center)[:, self.kept]
