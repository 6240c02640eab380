"""The patients nearest to one."""

from pathlib import Path
from typing import Any

import pandas as pd

from ..files import is_path
from ..models import PatientSearch
from ..utils import argument, check_count, listing
from ._embed import Embedding
from ._vectors import given_vectors, read_vectors


def similar(vectors: Any, patient: Any, *, n_neighbors: int = 10) -> pd.DataFrame:
    """Return the patients whose vectors are nearest to one patient's, as ``skgraph similar`` does.

    Parameters
    ----------
    vectors : Embedding, DataFrame or path
        What :func:`embed` returned or wrote. Each vector has length one.
    patient : str or int
        Whose nearest to list. They are not listed themselves.
    n_neighbors : int, default=10
        The most to list.

    Returns
    -------
    DataFrame
        ``patient_id`` and ``similarity``, indexed by rank from 1.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> vectors = pd.DataFrame([[1, 0], [0, 1], [0.8, 0.6]], index=["a", "b", "c"])
    >>> sg.similar(vectors, "a")["patient_id"].tolist()
    ['c', 'b']
    """
    check_count(argument("n_neighbors"), n_neighbors)
    vectors = vectors.vectors if isinstance(vectors, Embedding) else vectors
    vectors = read_vectors(Path(vectors)) if is_path(vectors) else given_vectors(vectors)
    ids, own = vectors.index.astype(str), str(patient).strip()
    if patient is None:
        raise ValueError(f"Say whose nearest to list, as in {argument('patient')}={ids[0]}")
    if own not in ids:
        raise ValueError(f"There is no patient {own!r}. The ids look like {listing(ids[:3])}.")
    if (others := vectors[ids != own]).empty:
        raise ValueError(f"{own!r} is the only patient.")
    search = PatientSearch(min(n_neighbors, len(others))).fit(others)
    similarities, rows = search.kneighbors(vectors[ids == own])
    table = pd.DataFrame({"patient_id": others.index[rows[0]], "similarity": similarities[0]})
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))
