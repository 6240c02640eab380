"""A skorch classifier whose loss counts ``sample_weight``. Importing this loads torch.

The weights travel beside the batches, so that the module and the callbacks see just what they
would see in skorch.
"""

import functools
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import skorch
import torch
from scipy import sparse
from sklearn.utils import _safe_indexing, check_array
from sklearn.utils.validation import validate_data
from torch.utils.data import Dataset, StackDataset, Subset

from ..containers import is_frame
from ..utils import check_weights

_Net: Any = skorch.NeuralNet if TYPE_CHECKING else object
_NEEDED = "which HorizonRisk needs to weigh each patient for censoring"


@functools.cache
def weighted_class(base: type) -> type:
    """Return the subclass of a skorch classifier that takes weights, with the same parameters."""
    return type(base)(base.__name__, (_Weighted, base), {})


class _Weighted(_Net):
    # These last for one fit. skorch takes a name without the last underscore for a parameter.
    _row_weight_: Any = None
    _dataset_: Any = None
    _batch_weight_: Any = None

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit to the rows that have a weight. Only the ratios of the weights matter."""
        weight = check_weights(sample_weight, len(y))
        weight = np.ones(len(y)) if weight is None else weight
        known = np.flatnonzero(weight)
        is_binary = isinstance(self, skorch.NeuralNetBinaryClassifier)
        labels = np.asarray(y, np.float32 if is_binary else np.int64)
        self._row_weight_ = weight[known] / weight[known].mean()
        try:
            super().fit(_safe_indexing(_as_array(X), known), labels[known])
        finally:
            self._row_weight_ = self._dataset_ = self._batch_weight_ = None
        validate_data(self, X, skip_check_array=True)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each row's probability of each class."""
        if not isinstance(X, Dataset):
            validate_data(self, X, reset=False, skip_check_array=True)
        return super().predict_proba(_as_array(X))

    def infer(self, x: Any, **fit_params: Any) -> Any:
        """Call the module on numbers of its own precision. scikit-learn's steps give float64."""
        if torch.is_tensor(x) and x.is_floating_point():
            x = x.to(next(self.module_.parameters()).dtype)
        return super().infer(x, **fit_params)

    def get_split_datasets(self, X: Any, y: Any = None, **fit_params: Any) -> tuple[Any, Any]:
        """Split as ``train_split`` says, into parts whose rows can be traced to their weights."""
        if self._row_weight_ is not None:
            X = self._dataset_ = self.get_dataset(X, y)
        train, valid = super().get_split_datasets(X, y, **fit_params)
        if self._row_weight_ is not None and self._weight_of(train) is None:
            raise TypeError(
                f"This train_split does not say which rows it chose, {_NEEDED}. Return a "
                "torch.utils.data.Subset of the dataset, as ValidSplit does."
            )
        return train, valid

    def _weight_of(self, dataset: Any) -> Any:
        """Return the weights of a part of the training rows, or None for any other rows."""
        if dataset is self._dataset_:
            return self._row_weight_
        weight = self._weight_of(dataset.dataset) if isinstance(dataset, Subset) else None
        return None if weight is None else weight[np.asarray(dataset.indices)]

    def get_iterator(self, dataset: Any, training: bool = False) -> Any:
        """Return the batches, which know their weights."""
        weight = self._weight_of(dataset)
        if weight is None:
            return super().get_iterator(dataset, training)
        return _Batches(super().get_iterator(StackDataset(dataset, weight), training))

    def on_batch_begin(self, net: Any, batch: Any = None, **kwargs: Any) -> None:
        """Keep the batch's weights for its loss."""
        self._batch_weight_ = getattr(batch, "weight", None)
        super().on_batch_begin(net, batch=batch, **kwargs)

    def get_loss(self, y_pred: Any, y_true: Any, *args: Any, **kwargs: Any) -> torch.Tensor:
        """Return the weighted mean of the rows' losses, or their sum if the criterion sums."""
        weight, criterion = self._batch_weight_, self.criterion_
        if weight is None:
            return super().get_loss(y_pred, y_true, *args, **kwargs)
        reduction = getattr(criterion, "reduction", "mean")
        criterion.reduction = "none"
        try:
            losses = super().get_loss(y_pred, y_true, *args, **kwargs)
        finally:
            criterion.reduction = reduction
        if losses.shape != weight.shape:
            raise TypeError(
                f"This net gives no loss for each row, {_NEEDED}. Its criterion and its get_loss "
                "must give one when the criterion's reduction is 'none', as NLLLoss does."
            )
        losses = losses * weight.to(losses)
        return losses.sum() if reduction == "sum" else losses.mean()

    def __reduce_ex__(self, protocol: Any) -> Any:
        # No module holds this class, so a pickle names the one that it is made from.
        return _blank, (type(self).__bases__[1],), self.__getstate__()


def _blank(base: type) -> Any:
    return object.__new__(weighted_class(base))


def _as_array(X: Any) -> Any:
    """Return numbers as skorch reads them. It would pass a table's columns as arguments."""
    if sparse.issparse(X):
        return sparse.csr_matrix(X)
    if is_frame(X) or isinstance(X, np.ndarray):
        return check_array(X, allow_nd=True, ensure_all_finite=False, force_writeable=True)
    return X


class _Batch(tuple):
    """skorch's pair of features and labels."""

    weight: torch.Tensor


class _Batches:
    def __init__(self, loader: Any) -> None:
        self.loader = loader

    def __len__(self) -> int:
        return len(self.loader)

    def __iter__(self) -> Iterator[_Batch]:
        for pair, weight in self.loader:
            batch = _Batch(pair)
            batch.weight = weight
            yield batch
