"""A sparse matrix whose product with a dense one is quicker than that of torch's own."""

from typing import NamedTuple

import torch
from torch import Tensor


class Bags(NamedTuple):
    """A sparse matrix by rows: where each starts, and the columns and values of its entries."""

    starts: Tensor
    columns: Tensor
    values: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return torch.nn.functional.embedding_bag(
            self.columns,
            dense,
            self.starts,
            mode="sum",
            per_sample_weights=self.values,
            include_last_offset=True,
        )

    def rows(self) -> Tensor:
        """Return the row of each entry."""
        return torch.repeat_interleave(self.starts.diff(), output_size=len(self.columns))
