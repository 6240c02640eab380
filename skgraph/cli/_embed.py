"""The ``embed`` subcommand."""

import warnings
from argparse import Namespace
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._notation import Spec
from .._validation import check_count, listing
from ..containers._graph_set import GraphSet
from ..containers._histories import Histories
from ..datasets._synthetic import make_histories
from ..graphs._ehr import EHRGraphBuilder
from ..graphs._vocabulary import OTHER
from ..models._gki._embedder import GKIEmbedder
from ..storage._staging import staged
from ._embedding import as_table, new_model
from ._formats import read_with
from ._model_file import read_model, write_model
from ._output import require_own
from ._vectors import SUFFIXES, require_vectors, write_vectors

_GENERATED_PATIENTS = 500
_TRAINING_FLAGS = ("builder", "embedder", "epochs", "seed", "roll_up", "save_model")
_READER_FLAGS = (
    "admission",
    "dayfirst",
    "decimal",
    "encoding",
    "index_time",
    "kinds",
    "patients",
    "sheet",
)
_EVENTS = Spec("events", {})


def run(args: Namespace) -> int:
    """Read histories, fit a model or open one, and write each patient's vector."""
    _check(args)
    model = read_model(args.model) if args.model else _requested(args)
    # Opened first, to find out before training if the results have nowhere to go.
    with staged(args.out) as out, staged(args.save_model) as saved:
        histories = generated() if args.source is None else _read(args)
        _describe(histories)
        builder, embedder = model
        if args.model:
            from ..models._training import resolve_device

            # A fitted model would quietly take the CPU in place of an absent GPU.
            resolve_device(args.device)
            embedder.set_params(device=args.device, verbose=int(not args.quiet))
        # A plugin's builder may not know of index_time.
        known = histories if isinstance(builder, EHRGraphBuilder) else histories.known()
        graphs = builder.transform(known) if args.model else builder.fit_transform(known)
        if isinstance(builder, EHRGraphBuilder):
            _check_known(graphs, is_reused=bool(args.model))
        if not args.model:
            embedder.fit(graphs)
        vectors = as_table(embedder, graphs, histories)
        write_vectors(vectors, out)
        if saved:
            write_model(model, saved)
    print(f"Wrote {len(vectors)} vectors of {vectors.shape[1]} numbers to {args.out}")
    if args.save_model:
        print(f"Wrote the model to {args.save_model}")
    return 0


def generated() -> Histories:
    """Return the histories that stand in when there is no input."""
    warnings.warn("Data: generated histories, as no input was given.", stacklevel=1)
    return make_histories(_GENERATED_PATIENTS, random_state=0)[0]


def _requested(args: Namespace) -> Pipeline:
    flags = {
        "max_epochs": args.epochs,
        "random_state": args.seed,
        "device": None if args.device == "auto" else args.device,
        "roll_up": args.roll_up,
    }
    given = {name: value for name, value in flags.items() if value is not None}
    model = new_model(
        args.builder, args.embedder, given, is_demo=args.source is None, quiet=args.quiet
    )
    if args.save_model and list(map(type, model)) != [EHRGraphBuilder, GKIEmbedder]:
        raise ValueError("--save-model stores only the builder ehr with the embedder gki.")
    return model


def _given(args: Namespace, names: Any) -> list[str]:
    return [name for name in names if getattr(args, name) is not None]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _check(args: Namespace) -> None:
    for name in _given(args, ["epochs", "seed"]):
        check_count(_flag(name), getattr(args, name), 0)
    if args.model and (flags := _given(args, _TRAINING_FLAGS)):
        raise ValueError(f"{_flag(flags[0])} is for training, and --model is already trained.")
    if args.out.suffix.lower() not in SUFFIXES:
        raise ValueError(f"--out must end in {' or '.join(SUFFIXES)}, got {args.out.name!r}.")
    files = [args.source, args.patients, args.model, args.out, args.save_model]
    paths = [path.resolve() for path in files if path]
    if repeated := [path for path in paths if paths.count(path) > 1]:
        raise ValueError(f"{repeated[0].name} is named twice. Give each file a name of its own.")
    require_own(args.out, require_vectors)
    require_own(args.save_model, read_model)
    described = _given(args, ["format", *_READER_FLAGS])
    if args.source is None and described:
        raise ValueError(f"{_flag(described[0])} describes the input, but no SOURCE was given.")
    if args.index_time is not None and (args.format or _EVENTS).name == "events":
        raise ValueError(
            "--index-time does not apply to --format events. Give index_time as a column of "
            "--patients."
        )


def _read(args: Namespace) -> Histories:
    reader = args.format or _EVENTS
    if reader.name == "events" and args.source.is_dir():
        raise ValueError(
            f"{args.source} is a folder. Say what it holds with --format mimic, meds, omop or "
            "synthea, or name a table of events."
        )
    options = {flag: getattr(args, flag) for flag in _given(args, _READER_FLAGS)}
    if options.get("index_time", "").lower() == "none":
        options["index_time"] = None
    found = read_with(reader, args.source, {_flag(key): (key, options[key]) for key in options})
    if not isinstance(found, Histories):
        raise ValueError(f"The reader {reader.name} does not return Histories. Choose another.")
    return found


def _describe(histories: Histories) -> None:
    n_events, known = len(histories.events), histories.known().events
    note = f"{len(histories)} patients and {n_events} events."
    if "index_time" in histories.patients:
        n_later = n_events - len(known)
        note += f" Left out {n_later} events that come after their patient's index_time."
    else:
        note += (
            " There is no index_time, so the vectors hold whole histories: do not use them to "
            "predict what those histories record."
        )
    if n_empty := len(histories) - known["patient_id"].nunique():
        note += f" {n_empty} patients have no known event, so only age and sex tell them apart."
    if absent := sorted({"sex", "age", "kind", "end"} - {*histories.patients, *known}):
        note += f" Found none of the optional columns {listing(absent)}."
    warnings.warn(note, stacklevel=1)


def _check_known(graphs: GraphSet, is_reused: bool) -> None:
    """Say how much of the histories the vocabulary cannot name."""
    is_rare = np.array([name.endswith(OTHER) for name in graphs.vocabulary or ()])
    is_event = np.ones(len(graphs.codes), bool)
    is_event[graphs.n_nodes.cumsum() - graphs.n_nodes] = False
    if not is_event.any():
        raise ValueError(
            "No patient has an event by their index_time, so there is nothing to embed."
        )
    if (share := is_rare[graphs.codes[is_event]].mean()) >= 0.1:
        cause = "that the model does not know" if is_reused else "too rare to learn"
        warnings.warn(f"{share:.0%} of the events have a code {cause}.", stacklevel=1)
