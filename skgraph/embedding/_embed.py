"""A vector for each patient's history, from a new model or a trained one."""

import contextlib
import copy
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
from sklearn.pipeline import Pipeline, make_pipeline

from ..cohort import component, require_file
from ..containers import HISTORIES, NUMBERS, Histories, as_ontologies, gives, takes
from ..files import FilePath, is_path, require_replaceable, whole_file, whole_folder
from ..readers import (
    NO_EVENTS,
    RECORD,
    SUFFIXES,
    new_record,
    no_events_file,
    vector_file,
    written_files,
)
from ..registry import name_of, parse_spec
from ..storage import save, takes_histories
from ..utils import Note, argument, check_count, check_option, cluster, tell, worded
from ._fingerprint import changed_parameters, fingerprint
from ._in_parts import embedded, is_unscaled, learns_in_parts, train
from ._parts import Spool, parts_of
from ._tally import Tally, require_coverage, tell_coverage

# The builder and the embedder of each preset.
_PRESETS = {None: ("ehr", "gki"), "paper": ("paper-ehr", "paper-gki")}
# Enough for a demonstration, which then takes seconds.
_GENERATED_EPOCHS = 10
_NO_SHARDS = (
    "{scheduler} shares out the parts of a dataset, so it needs one that is read in parts, as "
    "{format} meds is with two shards or more. With a builder or an embedder that cannot learn in "
    "parts, train first and give {model}."
)

Write = Callable[[pd.DataFrame], None]


class Embedding(NamedTuple):
    """What :func:`embed` made.

    Attributes
    ----------
    vectors : DataFrame
        Of length one, except under the paper preset. Indexed by ``patient_id``, and with labels by
        ``index_time`` too. Its ``attrs`` record the model, which :func:`similar` checks.
    model : Pipeline
        Fitted. As the `model` of :func:`embed`, it embeds later patients alike.

    Examples
    --------
    >>> import skgraph as sg
    >>> with sg.collect_notes():
    ...     vectors, model = sg.embed(sg.make_histories(20, random_state=0)[0], epochs=0)
    >>> list(model.named_steps)
    ['ehrgraphbuilder', 'gkiembedder']
    """

    vectors: pd.DataFrame
    model: Pipeline


def embed(
    source: Any = None,
    *,
    labels: Any = None,
    model: Any = None,
    preset: str | None = None,
    builder: Any = None,
    embedder: Any = None,
    epochs: int | None = None,
    roll_up: bool | None = None,
    ontology: Any = None,
    random_state: int | None = None,
    device: str = "auto",
    out: FilePath | None = None,
    save_model: FilePath | None = None,
    keep_vectors: bool = True,
    scheduler: str | None = None,
    verbose: int = 0,
    **reading: Any,
) -> Embedding:
    """Turn each patient's history into a vector, with the safeguards of ``skgraph embed``.

    No step sees anything after a patient's ``index_time``. Notes say how much that left out, and
    whether many codes are rare or unknown. If the patients have MEDS's ``split``, those in "tuning"
    and "held_out" get vectors, but are not trained on. A large MEDS dataset is read a few shards at
    a time, and each shard once. To train, the parsed shards wait in the system's temporary folder,
    in files without a name, which go when the process ends.

    Parameters
    ----------
    source : Histories or path, optional
        The histories, a table of events or a dataset's folder. By default generated ones.
    labels : DataFrame or path, optional
        Give a vector for each of these rows, as :meth:`Histories.at` makes them.
    model : Pipeline, optional
        A fitted one to reuse in place of training, as from :func:`load`. It is refused if it knows
        none of the codes.
    preset : {"paper"}, optional
        Follow Yao and others to the letter. The default `builder` and `embedder` are then
        "paper-ehr" and "paper-gki". The model's vectors keep their own length, so that
        :func:`similar` ranks by the paper's inner product, and not by the cosine.
    builder, embedder : str or estimator, optional
        What to train, with any parameters. By default "ehr" and "gki".
    epochs : int, optional
        The embedder's ``max_epochs``. 0 gives the untrained control.
    roll_up : bool, optional
        Whether the builder cuts ICD codes to their category.
    ontology : Ontology, path or list of them, optional
        The builder's, for rare and new codes.
    random_state : int, optional
        Seeds the training. By default 0.
    device : str, default="auto"
        "cpu" or "cuda".
    out, save_model : path, optional
        Files for the vectors (``.csv`` or ``.parquet``) and for the model. Only earlier ones of
        their kind are replaced. A CSV file's record of its model goes to ``NAME.skgraph.json``.
    keep_vectors : bool, default=True
        False returns only the index of the vectors, which then go to `out` and fill no memory.
    scheduler : str, optional
        The address of a Dask cluster, whose workers read and embed a dataset's parts.
    verbose : int, default=0
        If not 0, show a progress bar.
    **reading
        For a path: ``format``, by default "events", and that reader's arguments.

    Returns
    -------
    Embedding

    Examples
    --------
    >>> import skgraph as sg
    >>> histories, _ = sg.make_histories(30, random_state=0)
    >>> with sg.collect_notes():
    ...     model = sg.embed(histories[:20], epochs=1).model
    ...     len(sg.embed(histories[20:], model=model).vectors)
    10
    """
    if not is_path(source):
        if not isinstance(source, Histories | None):
            raise TypeError("embed takes a path, or two DataFrames as Histories(patients, events).")
        require_file(reading, embed)
    _check_files(out, save_model, inputs=[source, labels, ontology, reading])
    settings = dict(epochs=epochs, roll_up=roll_up, random_state=random_state, ontology=ontology)
    if model is None:
        chosen = chosen_parts(preset, builder, embedder)
        steps = untrained(chosen, settings, device, verbose, is_demo=source is None)
        if preset is not None:
            steps.unscaled_ = True
    else:
        training = dict(preset=preset, builder=builder, embedder=embedder, save_model=save_model)
        for name, value in (settings | training).items():
            if value is not None:
                raise ValueError(
                    f"{argument(name)} is for training, and {argument('model')} is already trained."
                )
        steps = trained(model, device, verbose)
    with contextlib.ExitStack() as stack:
        # Opened first, to find out before training if the results have nowhere to go.
        saved = None if save_model is None else stack.enter_context(whole_file(Path(save_model)))
        write = None if out is None else stack.enter_context(_writing(Path(out)))
        size = "usual" if scheduler is None else "smallest"
        if model is None and not all(map(learns_in_parts, steps)):
            size = "whole"
        parts = parts_of(source, reading, labels, size)
        if scheduler is not None and len(parts.loaders) == 1:
            raise ValueError(worded(_NO_SHARDS))
        client = stack.enter_context(cluster(scheduler))
        if model is None:
            if len(parts.loaders) > 1:
                parts.keep_in(stack.enter_context(contextlib.closing(Spool())))
            train(steps, parts)
        coverage = Tally()
        tables = embedded(steps, parts, coverage, client)
        vectors = _gathered(tables, steps, write, keep_vectors)
        if model is not None and parts.tally["known"]:
            require_coverage(coverage, steps[0])
        tell_coverage(coverage, is_reused=model is not None)
        if saved:
            save(steps, saved)
    return Embedding(vectors, steps)


@contextlib.contextmanager
def _writing(out: Path) -> Iterator[Write]:
    """Yield what writes vectors. Their files replace the earlier ones together, or not at all."""
    listed = no_events_file(out)
    retiring = [listed.name] if listed.exists() else []
    with whole_folder(out.parent, retiring=retiring) as new, vector_file(new / out.name) as write:
        yield write


def _gathered(
    tables: Iterable[pd.DataFrame], steps: Pipeline, write: Write | None, keep: bool
) -> pd.DataFrame:
    """Write each part's vectors as they come, and return them all, or only their index."""
    kept = []
    without_events: list[str] = []
    model = fingerprint(steps)
    for table in tables:
        record = new_record(model, table.shape[1] if is_unscaled(steps) else None)
        table.attrs[RECORD] = record
        if write is not None:
            write(table)
        without_events.extend(table.attrs.pop(NO_EVENTS))
        kept.append(table if keep else pd.DataFrame(index=table.index))
    vectors = pd.concat(kept)
    vectors.attrs = {NO_EVENTS: tuple(without_events), "width": table.shape[1], RECORD: record}
    return vectors


def _check_files(out: FilePath | None, save_model: FilePath | None, inputs: list[Any]) -> None:
    outputs = []
    if out is not None:
        out = Path(out)
        if out.suffix.lower() not in SUFFIXES:
            raise ValueError(
                f"{argument('out')} must end in {' or '.join(SUFFIXES)}, got {out.name!r}."
            )
        outputs.extend(written_files(out))
    if save_model is not None:
        outputs.append((Path(save_model), takes_histories))
    require_replaceable(*outputs, inputs=inputs)


def chosen_parts(preset: str | None, builder: Any, embedder: Any) -> tuple[Any, Any]:
    """Return the builder and the embedder that were given, or else the preset's."""
    if preset is not None:
        check_option(argument("preset"), preset, ["paper"])
    usual_builder, usual_embedder = _PRESETS[preset]
    for given, default, usual in zip(
        (builder, embedder), _PRESETS[None], _PRESETS[preset], strict=True
    ):
        if isinstance(given, str) and parse_spec(given).name == default != usual:
            fact = f"{default} has skgraph's own settings, and not the preset's."
            tell(Note("outside the preset", fact, f"For the paper's, write {usual}."))
    return builder or usual_builder, embedder or usual_embedder


def untrained(
    given: tuple[Any, Any],
    settings: dict[str, Any],
    device: str,
    verbose: int,
    is_demo: bool = False,
) -> Pipeline:
    """Return a builder and an embedder, with each of the `settings` that is given set in them."""
    steps = (component(given[0], "graph_builder"), component(given[1], "model"))
    names = [name_of(part).partition(":")[0] for part in given]
    _check_flow(*steps, *names)
    written = [
        parse_spec(part).params if isinstance(part, str) else changed_parameters(part)
        for part in given
    ]
    params: dict[str, Any] = {"random_state": 0, "verbose": verbose}
    if is_demo and steps[1].get_params().get("max_epochs") == "auto":
        params["max_epochs"] = _GENERATED_EPOCHS
    settings = settings | {"device": None if device == "auto" else device}
    for name, value in settings.items():
        if value is None:
            continue
        key = "max_epochs" if name == "epochs" else name
        if name in ("epochs", "random_state"):
            check_count(argument(name), value, 0)
        if any(key in own for own in written):
            raise ValueError(f"{argument(name)} and {key}= set the same thing. Give it once.")
        if not any(key in step.get_params() for step in steps):
            raise ValueError(f"{argument(name)} applies to neither {names[0]} nor {names[1]}.")
        params[key] = as_ontologies(value) if name == "ontology" else value
    for step, own in zip(steps, written, strict=True):
        _set_those_it_has(step, {key: params[key] for key in params if key not in own})
    return make_pipeline(*steps)


def _set_those_it_has(step: Any, params: dict[str, Any]) -> None:
    step.set_params(**{key: params[key] for key in params.keys() & step.get_params()})


def trained(model: Any, device: str, verbose: int) -> Pipeline:
    """Return a fitted pipeline to run on a device, and leave the user's own as it is."""
    from ..models import resolve_device

    if is_path(model):
        raise TypeError("`model` takes a fitted model. Open its file with skgraph.load.")
    if not (isinstance(model, Pipeline) and HISTORIES in takes(model) and _embeds(model[-1])):
        raise ValueError(
            f"{argument('model')} must be a fitted pipeline from histories to vectors."
        )
    # A fitted model would quietly take the CPU in place of an absent GPU.
    resolve_device(device)
    steps = copy.copy(model)
    steps.steps = [(name, copy.copy(step)) for name, step in model.steps]
    for _, step in steps.steps:
        _set_those_it_has(step, {"device": device, "verbose": verbose})
    return steps


def _embeds(step: Any) -> bool:
    return hasattr(step, "transform") and gives(step) == NUMBERS


def _check_flow(builder: Any, embedder: Any, builder_name: str, embedder_name: str) -> None:
    if HISTORIES not in takes(builder):
        raise ValueError(f"The builder {builder_name} does not take histories. Try ehr.")
    if not _embeds(embedder):
        raise ValueError(f"{embedder_name} gives no vectors. Choose an embedder, such as gki.")
    if gives(builder) not in takes(embedder):
        raise ValueError(
            f"The builder {builder_name} gives: {gives(builder)}, but {embedder_name} takes: "
            f"{' or '.join(takes(embedder))}."
        )
