"""The patients nearest to one."""

from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.pipeline import Pipeline

from ..cohort import code_descriptions, read_histories, require_file
from ..containers import Histories, as_ontologies
from ..files import is_path
from ..models import PatientSearch
from ..readers import NO_EVENTS, RECORD, given_vectors, read_vectors
from ..utils import Note, argument, check_count, listening, listing, tell, worded
from ._embed import Embedding, embed
from ._fingerprint import fingerprint
from ._parts import parts_of
from ._shared import shared_events


def similar(
    vectors: Any,
    patient: Any = None,
    *,
    n_neighbors: int = 10,
    query: Any = None,
    query_patients: Any = None,
    model: Any = None,
    why: Any = None,
    ontology: Any = None,
    **reading: Any,
) -> pd.DataFrame:
    """Return the patients whose vectors are nearest to one patient's, as ``skgraph similar`` does.

    Parameters
    ----------
    vectors : Embedding, DataFrame or path
        What :func:`embed` returned or wrote. The similarity is the inner product, which is the
        cosine, as each vector has length one; those of the paper preset have their own.
    patient : str or int, optional
        Whose nearest to list. They are not listed themselves. A `query` of one patient needs none.
    n_neighbors : int, default=10
        The most to list.
    query, query_patients : Histories or path, optional
        The history of a new patient, who need not be among the vectors; and for a table of events,
        the table of patients that goes with it.
    model : Pipeline, optional
        The one that made the vectors, to embed the `query`. An Embedding has its own. Vectors
        from :func:`embed` record their model, and another is refused.
    why : Histories or path, optional
        The histories that the vectors were made from. They add the column ``shared``: the rarest
        codes that both patients have, and values that are high or low in both. It describes the
        two histories. :func:`explain_events` shows what the model made of them.
    ontology : Ontology, path or list of them, optional
        Describes the codes, where the dataset does not.
    **reading
        As in :func:`embed`, for `why` and `query`.

    Returns
    -------
    DataFrame
        ``patient_id`` and ``similarity``, indexed by rank from 1. If some of them have no events,
        and so are alike only in age and sex, the column ``no_events`` marks them.

    Examples
    --------
    >>> import pandas as pd, skgraph as sg
    >>> vectors = pd.DataFrame([[1, 0], [0, 1], [0.8, 0.6]], index=["a", "b", "c"])
    >>> sg.similar(vectors, "a")["patient_id"].tolist()
    ['c', 'b']
    """
    check_count(argument("n_neighbors"), n_neighbors)
    if not (is_path(why) or is_path(query)):
        require_file(reading, similar)
    for name, given in {"model": model, "query_patients": query_patients}.items():
        if query is None and given is not None:
            raise ValueError(
                f"{argument(name)} is for a new patient. Give {argument('query')} too."
            )
    if why is None and (ontology is not None or "patients" in reading):
        raise ValueError(worded("{ontology} and {patients} go with {why}. Give that too."))
    if isinstance(vectors, Embedding):
        if model is None:
            model = vectors.model
        vectors = vectors.vectors
    vectors = read_vectors(Path(vectors)) if is_path(vectors) else given_vectors(vectors)
    ids = vectors.index.astype(str)
    empty = set(vectors.attrs.get(NO_EVENTS, ()))
    new = None
    if query is None:
        own = _chosen(ids, patient)
        vector = vectors[ids == own]
        is_empty = own in empty
    else:
        new = _new_patient(query, query_patients, patient, reading)
        own = str(new.groups[0])
        vector = _vector(new, model, vectors)
        is_empty = bool(vector.attrs[NO_EVENTS])
        if own in ids:
            tell(Note("same id", f"The vectors have a patient {own} too, who is not listed."))
    others = vectors[ids != own]
    if others.empty:
        raise ValueError(f"{own!r} is the only patient.")
    search = PatientSearch(min(n_neighbors, len(others))).fit(others.to_numpy())
    similarities, rows = search.kneighbors(vector.to_numpy())
    table = pd.DataFrame({"patient_id": others.index[rows[0]], "similarity": similarities[0]})
    if is_empty:
        tell(Note("no events", f"Patient {own} has no events, so only age and sex count."))
    _flag_empty(table, empty)
    if why is not None:
        table["shared"] = _shared(
            why, reading, own if new is None else new, table["patient_id"], ontology
        )
    return table.set_axis(pd.RangeIndex(1, len(table) + 1, name="rank"))


def _chosen(ids: pd.Index, patient: Any) -> str:
    if patient is None:
        raise ValueError(f"Say whose nearest to list, as in {argument('patient')}={ids[0]}")
    own = str(patient).strip()
    if own not in ids:
        raise ValueError(f"There is no patient {own!r}. The ids look like {listing(ids[:3])}.")
    return own


def _new_patient(query: Any, patients: Any, patient: Any, reading: dict[str, Any]) -> Histories:
    if not (is_path(query) or isinstance(query, Histories)):
        raise TypeError("query must be a path, or Histories(patients, events).")
    options = {name: value for name, value in reading.items() if name != "patients"}
    if patients:
        options["patients"] = patients
    histories = read_histories(query, options)
    ids = pd.Index(histories.groups).astype(str)
    if len(histories) == 1 and patient is None:
        return histories
    own = histories[ids == _chosen(ids, patient)]
    if len(own) > 1:
        raise ValueError("The query has several times for this patient. Choose one row.")
    return own


def _vector(new: Histories, model: Any, vectors: pd.DataFrame) -> pd.DataFrame:
    if model is None:
        raise ValueError(worded("Give the {model} that made the vectors, to embed the {query}."))
    record = vectors.attrs.get(RECORD)
    if record and isinstance(model, Pipeline) and fingerprint(model) != record["model"]:
        raise ValueError(
            worded(
                "This {model} did not make the vectors, so the {query} cannot be compared with "
                "them. Give the one that did, or embed all the patients again with this one."
            )
        )
    vector = embed(new, model=model).vectors
    if vector.shape[1] != vectors.shape[1]:
        raise ValueError(
            f"The model gives {vector.shape[1]} numbers and the vectors have {vectors.shape[1]}, "
            "so it did not make them."
        )
    if not record:
        fact = "These vectors have no record of their model, so skgraph cannot check this one."
        tell(Note("model unchecked", fact, "To be sure, embed the patients again with it."))
    return vector


def _flag_empty(table: pd.DataFrame, empty: set[str]) -> None:
    is_empty = table["patient_id"].astype(str).isin(empty)
    count = int(is_empty.sum())
    if count:
        table["no_events"] = is_empty
        fact = f"{count} of these patients have no events, so only their age and sex are alike."
        tell(Note("no events", fact, count=count))


def _shared(source: Any, reading: Any, own: Any, others: pd.Series, ontology: Any) -> list[str]:
    if not (is_path(source) or isinstance(source, Histories)):
        raise TypeError("why takes the histories that the vectors were made from, or their path.")
    described = code_descriptions(source, reading)
    # What reading them has to say was said when they were embedded.
    with listening(lambda note: None):
        parts = parts_of(source, reading, None, "usual")
        shared = shared_events(
            parts, own, list(others.astype(str)), described, as_ontologies(ontology)
        )
    if not parts.tally["index_time"]:
        fact = "There is no index_time, so later events count as shared too."
        tell(Note("whole histories", fact))
    return shared
