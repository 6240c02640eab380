"""Equations 5 and 10 to 13: from a batch to its two views, and the heads that training adds."""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ._batch import Architecture, Batch, Level
from ._future import Hazards
from ._kernels import clustering_errors, feature_maps
from ._layers import Inputs, MomentInputs, graph_layer
from ._moments import Targets
from ._scaling import PReLU, Standardize, standardized

# These numbers are rules of thumb.
# Sums of kernel values well above one over this are pooled as their logarithm.
_LOG_SCALE = 100
# Parts the landmarks that start at one node, by this share of a node's length.
_JITTER = 0.1
# Moments have had most of their dropout already, on their events, so they get this much less.
_MOMENT_DROPOUT_DIVISOR = 3


class Layer(nn.Module):
    """Equation 1, and the layer's landmarks. Layer 0 passes no messages."""

    def __init__(self, spec: Architecture, depth: int) -> None:
        super().__init__()
        size = spec.hidden_size
        # Inputs has already applied the first layer's linear map, and a user's layer has its own.
        has_map = depth > spec.depths[0] and spec.is_built_in
        self.linear = nn.Linear(size, size, bias=False) if has_map else nn.Identity()
        self.convolution = graph_layer(spec.encoder, size) if depth else None
        self.activation = PReLU() if depth else nn.Identity()
        self.standardize = Standardize(size) if spec.normalize else None
        self.landmarks = nn.Parameter(torch.randn(spec.n_landmarks, size) / size**0.5)

    def forward(self, rows: Tensor, level: Level, calibrate: bool) -> Tensor:
        if self.convolution is not None:
            rows = self.activation(self.convolution(self.linear(rows), level))
        if self.standardize is None:
            return rows
        if calibrate:
            self.standardize.observe(rows, level.shares, momentum=1)
        return self.standardize(rows, level.shares)


class Encoder(nn.Module):
    """The part that is kept: graphs to vectors. With `targets`, its nodes are moments."""

    def __init__(
        self, spec: Architecture, targets: Targets | None = None, dropout: float = 0
    ) -> None:
        super().__init__()
        self.spec = spec
        self.inputs: Inputs | MomentInputs
        if targets is None:
            self.inputs = Inputs(spec.n_codes, spec.n_features, spec.hidden_size)
        else:
            self.inputs = MomentInputs(spec, len(targets.measured), dropout)
            dropout /= _MOMENT_DROPOUT_DIVISOR
        self.dropout = nn.Dropout(dropout)
        self.layers = nn.ModuleList(Layer(spec, depth) for depth in spec.depths)

    def embeddings(
        self, batch: Batch, rows: Tensor, calibrate: bool = False
    ) -> Iterator[tuple[Tensor, Tensor, Level]]:
        """Yield each layer's node embeddings, landmarks and level, from the inputs' `rows`."""
        for layer, depth in zip(self.layers, self.spec.depths, strict=True):
            rows = layer(rows, batch.levels[depth], calibrate)
            yield rows, layer.get_parameter("landmarks"), batch.levels[depth]

    def node_views(self, rows: Tensor, landmarks: Tensor) -> tuple[list[Tensor], Tensor]:
        """Return equations 10 and 11, and the rows' inner products with the landmarks."""
        return feature_maps(rows, landmarks, self.spec.gamma, self.spec.pseudo_inverse)

    def graph_views(self, sums: list[list[Tensor]], n_nodes: Tensor) -> list[Tensor]:
        """Equations 12 and 13, of shape (graphs, layers, landmarks), from the layers' sums."""
        views = [torch.stack(layers, dim=1) for layers in zip(*sums, strict=True)]
        if self.spec.pooling == "log":
            # The pseudo-inverse gives negative sums, which asinh takes and a logarithm does not.
            return [(view * _LOG_SCALE).asinh() for view in views]
        if self.spec.pooling == "mean":
            return [view / n_nodes[:, None, None] for view in views]
        return views

    def forward(self, batch: Batch, inputs: Tensor | None = None) -> Tensor:
        """Return both views side by side, of shape (graphs, layers, 2 * landmarks)."""
        inputs = self.inputs(batch) if inputs is None else inputs
        sums = [
            [level.counts @ view for view in self.node_views(rows, landmarks)[0]]
            for rows, landmarks, level in self.embeddings(batch, inputs)
        ]
        return torch.cat(self.graph_views(sums, batch.n_nodes), dim=2)

    @torch.no_grad()
    def calibrate(self, batch: Batch, place_landmarks: bool) -> None:
        """Take the layers' moments from `batch`, and perhaps start the landmarks at its nodes."""
        self.eval()
        for rows, landmarks, level in self.embeddings(batch, self.inputs(batch), calibrate=True):
            if place_landmarks:
                n_landmarks = len(landmarks)
                chosen = torch.multinomial(level.shares, n_landmarks, n_landmarks > len(rows))
                length = rows.square().sum(1).mean().sqrt()
                landmarks.copy_(rows[chosen] + _JITTER * landmarks * length)


class Projections(NamedTuple):
    """What the loss compares. A pair of views is the Euclidean and then the spherical."""

    nodes: list[tuple[list[Tensor], Level]]
    graphs: list[Tensor]
    clustering_errors: list[tuple[Tensor, Level]]
    # The moments' forecasts.
    log_hazards: Tensor | None
    # The graphs' views before any head. Only callbacks look at these.
    pooled: list[Tensor]


class Infomax(nn.Module):
    """The encoder, with the projection heads."""

    def __init__(
        self,
        spec: Architecture,
        dropout: float,
        every_layer: bool,
        mixed: bool = False,
        targets: Targets | None = None,
    ) -> None:
        super().__init__()
        self.encoder = Encoder(spec, targets, dropout)
        self.every_layer = every_layer
        self.mixed = mixed
        self.node_heads = nn.ModuleList(_head(spec.n_landmarks, spec) for _ in spec.depths)
        self.graph_head = _head(spec.n_landmarks * len(spec.depths), spec)
        self.hazards = None if targets is None else Hazards(spec.hidden_size, targets.n_kinds)

    def forward(self, batch: Batch) -> Projections:
        normalize = self.encoder.spec.normalize
        sums, errors, nodes = [], [], []
        inputs = self.encoder.dropout(self.encoder.inputs(batch))
        layers = zip(self.node_heads, self.encoder.embeddings(batch, inputs), strict=True)
        for head, (rows, landmarks, level) in layers:
            views, products = self.encoder.node_views(rows, landmarks)
            sums.append([level.counts @ view for view in views])
            rows, products = _scored(rows, level), _scored(products, level)
            errors.append((clustering_errors(rows, landmarks, products), level))
            if self.every_layer or level is batch.levels[-1]:
                views = [_scored(view, level) for view in views]
                if normalize:
                    counts = level.scored_counts
                    shares = rows.new_zeros(len(level.scored))
                    shares.index_add_(0, counts.columns, counts.values / counts.values.sum())
                    views = [standardized(view, shares) for view in views]
                nodes.append(([self._project(head, view) for view in views], level))
        graphs = pooled = self.encoder.graph_views(sums, batch.n_nodes)
        if normalize:
            # Size shifts all of a graph's values alike, and would alone tell graphs apart.
            equal = batch.n_nodes.new_full((len(batch),), 1 / len(batch))
            graphs = [view.flatten(1) for view in graphs]
            graphs = [standardized(view - view.mean(1, keepdim=True), equal) for view in graphs]
        graphs = [self._project(self.graph_head, view.flatten(1)) for view in graphs]
        log_hazards = None if self.hazards is None else self.hazards(inputs)
        return Projections(nodes, graphs, errors, log_hazards, pooled)

    def _project(self, head: nn.Module, view: Tensor) -> Tensor:
        # Only the heads can be coarse: the kernels subtract nearly equal numbers.
        if not self.mixed:
            return head(view)
        with torch.autocast(view.device.type, torch.bfloat16):
            return head(view).to(view.dtype)


def _head(n_inputs: int, spec: Architecture) -> nn.Sequential:
    size = spec.hidden_size
    return nn.Sequential(
        nn.Linear(n_inputs, size),
        PReLU(),
        nn.Linear(size, size),
        PReLU(),
        nn.Linear(size, size),
    )


def _scored(rows: Tensor, level: Level) -> Tensor:
    return rows if len(level.scored) == len(rows) else rows.index_select(0, level.scored)
