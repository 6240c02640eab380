"""The parameters that the four graph models document alike."""

import inspect
from collections.abc import Callable
from typing import Any

_SHARED = """
    Parameters
    ----------
    conv : class or callable, optional
        One of PyG's layers, such as ``GATv2Conv``, or a function from the sizes in and out to a
        layer. Each relation gets its own copy, whose outputs are added to a map of the node's own
        state. It is called with ``x``, ``edge_index`` and, if it takes them, the links' weights: as
        ``edge_weight``, or with ``edge_dim=1`` as ``edge_attr``. A layer is refused if a patient's
        prediction would depend on the others in the batch. By default, the built-in mean, which is
        many times quicker.
    hidden_size : int, default=32
        Width of the graph layers and of the dense head.
    n_layers : int or "auto", default="auto"
        Graph layers, which is how many hops away a node can be heard. "auto" is enough to hear
        other patients: one in a graph of patients, two through concepts.
    n_neighbors : int, "auto" or None, default="auto"
        Layers hear a fixed sample of this many neighbours in each relation, but the first built-in
        layer always hears all. None takes all the neighbours. "auto" takes 10 if there are over
        20,000 patients. With fewer, it takes all for the built-in layers, and 32 for a `conv`.
        Three things are refused above 100,000 patients: None with a `conv`, None with three layers,
        and a `conv` whose layers together hear more than two links away.
    n_members : int, default=5
        Networks trained side by side, whose predictions are averaged.
    direct_path : bool, default=True
        Add a linear model of the patient's own features to the output. The paper has none.
    dropout : float, default=0.0
        Share of the embedding that is dropped in training.
    alpha : float, default={alpha}
        L2 penalty, against a loss summed over patients, so it fades as the cohort grows.
    learning_rate : float, default={learning_rate}
        The optimizer's step size.
    optimizer : class, optional
        One of torch's, or your own. By default Adam. `alpha` is the same penalty with any.
    callbacks : list, optional
        skorch's callbacks, or your own, each alone or as ``(name, callback)``. An ``EarlyStopping``
        replaces `patience`. A scorer gets no weights, and a held-out row is scored by the members
        that held it out.
    batch_size : int or "auto", default="auto"
        Patients in a step. "auto" is an eighth of them, between 128 and 1,024.
    max_epochs : int, default=100
        The most passes over the patients. 0 gives the untrained control.
    early_stopping : bool, default=True
        Hold rows out, and keep the epoch with their lowest loss. Each member holds out different
        rows, so with the defaults every row is both learnt from and validated on.
    validation_fraction : float, default=0.2
        Share of the rows that a member holds out.
    patience : int, default=5
        Epochs without gain after which training stops.
    {parameter}
    warm_start : bool, default=False
        Make ``fit`` go on from the last fit, as :meth:`partial_fit` does. A wrapper that fits a
        copy, as :class:`HorizonRisk` does, always starts afresh.
    random_state : int or RandomState, optional
        Seeds the weights, batches and held-out rows.
    device : str, default="auto"
        "cpu", "cuda" or "cuda:N"; "auto" takes a GPU if there is one. The fitted weights are NumPy
        arrays, and a model whose GPU is absent predicts on the CPU.
    verbose : int, default=0
        If not 0, print the losses of each epoch.
    **nested
        Arguments of the layer, the optimizer or a callback, as in skorch: ``conv__heads=2``,
        ``optimizer__momentum=0.9`` or ``callbacks__NAME__gamma=0.5``. A search can set them.

    Attributes
    ----------
    {attribute}
    history_ : list of dict
        ``epoch``, ``train_loss``, with early stopping ``valid_loss``, and what callbacks record.
    weights_ : dict of ndarray
        The fitted weights.

    Examples
    --------"""


def documented(**entries: str) -> Callable[[Any], Any]:
    """Return a decorator that puts them before a class's examples, with its own `entries`."""

    def decorate(cls: Any) -> Any:
        defaults = {name: own.default for name, own in inspect.signature(cls).parameters.items()}
        shared = inspect.cleandoc(_SHARED).format(**defaults, **entries)
        cls.__doc__ = inspect.cleandoc(cls.__doc__ or "").replace("Examples\n--------", shared)
        return cls

    return decorate
