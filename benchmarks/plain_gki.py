"""GKI written plainly, a row for each node, on PyG's layers. Tests hold skgraph to its outputs."""

import torch
from torch import nn
from torch.nn import functional
from torch_geometric import nn as pyg
from torch_geometric.utils import add_self_loops, degree


class WeightedGAT(pyg.GATConv):
    """Attention whose messages are also scaled by their edge's weight."""

    def edge_update(self, alpha_j, alpha_i, edge_attr, index, ptr, dim_size):
        """Return each edge's share of attention, times its weight."""
        shares = super().edge_update(alpha_j, alpha_i, edge_attr, index, ptr, dim_size)
        return shares * edge_attr[:, None]


def sparsemax(scores):
    """Martins and Astudillo's Algorithm 1."""
    ordered = scores.sort(descending=True).values
    thresholds = (ordered.cumsum(1) - 1) / torch.arange(
        1, scores.shape[1] + 1, device=scores.device
    )
    size = (ordered > thresholds).sum(1, keepdim=True)
    return (scores - thresholds.gather(1, size - 1)).relu()


def kernels(rows, landmarks, gamma):
    """Equations 6, 7 and 9, kept 0.001 from a landmark as skgraph's are."""
    euclidean = torch.cdist(rows, landmarks).clamp(min=1e-3)
    cosines = functional.normalize(rows) @ functional.normalize(landmarks).T
    return [(-gamma * d).exp() for d in (euclidean, cosines.clamp(1e-6 - 1, 1 - 1e-6).acos())]


def standardized(rows):
    """Scale columns by the batch's moments."""
    return (rows - rows.mean(0)) / (rows.var(0, correction=0) + 1e-8).sqrt()


def head(n_inputs, size):
    """Return a three-layer projection head."""
    layers = [nn.Linear(n_inputs, size), nn.PReLU(), nn.Linear(size, size), nn.PReLU()]
    return nn.Sequential(*layers, nn.Linear(size, size))


class Layer(nn.Module):
    """A PyG layer with the weights that a GKIEmbedder has under `prefix`."""

    def __init__(self, encoder, weights, prefix):
        super().__init__()
        own = {k.removeprefix(prefix): w for k, w in weights.items() if k.startswith(prefix)}
        size = own["landmarks"].shape[1]
        self.landmarks = nn.Parameter(own["landmarks"])
        self.moments = own.get("standardize.mean"), own.get("standardize.variance")
        self.encoder = encoder if "convolution.bias" in own else None
        if self.encoder is None:
            return
        self.slope = nn.Parameter(own["activation.weight"])
        matrix = own.get("linear.weight", torch.eye(size))
        state = {"lin.weight": matrix, "bias": own["convolution.bias"]}
        if encoder == "gcn":
            self.convolution = pyg.GCNConv(size, size, add_self_loops=False)
        elif encoder == "gat":
            self.convolution = WeightedGAT(size, size, edge_dim=1, add_self_loops=False)
            source, target = own["convolution.attention"].T[:, None, None]
            state |= {"att_src": source, "att_dst": target, "att_edge": torch.eye(1, size)[None]}
            state["lin_edge.weight"] = own["convolution.edge_attention"].expand(size, 1)
        else:
            self.sum = pyg.SimpleConv()
            self.convolution = nn.Sequential(
                nn.Linear(size, size), nn.PReLU(), nn.Linear(size, size)
            )
            state = {"0.weight": matrix, "0.bias": state["bias"]}
            state["1.weight"] = own["convolution.rest.0.weight"]
            state |= {f"2.{name}": own[f"convolution.rest.1.{name}"] for name in ("weight", "bias")}
        self.convolution.load_state_dict(state)

    def forward(self, rows, edges, weights):
        """Equation 1, and the normalisation."""
        if self.encoder == "gin":
            rows = functional.prelu(self.convolution(self.sum(rows, edges, weights)), self.slope)
        elif self.encoder:
            rows = functional.prelu(self.convolution(rows, edges, weights), self.slope)
        mean, variance = self.moments
        if mean is None:
            return rows
        rows = standardized(rows) if self.training else (rows - mean) / (variance + 1e-8).sqrt()
        return rows / rows.shape[1] ** 0.5


class PlainGKI(nn.Module):
    """A copy of a fitted GKIEmbedder, without dropout or whitening, for batches of PyG Data."""

    def __init__(self, embedder):
        super().__init__()
        self.params, self.fitted = embedder, embedder._fitted
        weights = {name: torch.tensor(w) for name, w in embedder.weights_.items()}
        self.inputs = nn.ParameterDict(
            {name: weights[f"inputs.{name}"] for name in ("codes", "degrees", "features")}
        )
        n_layers, size = len(self.fitted.spec.depths), embedder.hidden_size
        self.layers = nn.ModuleList(
            Layer(embedder.encoder, weights, f"layers.{i}.") for i in range(n_layers)
        )
        self.node_heads = nn.ModuleList(head(embedder.n_landmarks, size) for _ in range(n_layers))
        self.graph_head = head(embedder.n_landmarks * n_layers, size)
        heads = {name: torch.tensor(w) for name, w in self.fitted.heads.items()}
        self.load_state_dict(self.state_dict() | heads)
        coding = self.fitted.coding
        for name, values in (
            ("known", coding.codes),
            ("center", coding.center),
            ("scale", coding.scale),
        ):
            self.register_buffer(name, torch.tensor(values), persistent=False)

    def embeddings(self, batch):
        """Yield each layer's node embeddings and landmarks. Degrees must be at most 16."""
        coding, n_nodes = self.fitted.coding, batch.num_nodes
        degrees = degree(batch.edge_index[1], n_nodes, torch.long) * self.fitted.spec.use_degree
        rows = functional.embedding(degrees, self.inputs["degrees"])
        if len(coding.codes):
            codes = batch.code if "code" in batch else batch.x
            places = torch.searchsorted(self.known, codes) + 1
            rows = rows + functional.embedding(places, self.inputs["codes"])
        if len(coding.scale):
            features = (batch.x - self.center) / self.scale
            rows = rows + features.to(rows) @ self.inputs["features"]
        weights = batch.get("edge_weight", rows.new_ones(batch.num_edges)).to(rows)
        edges, weights = add_self_loops(batch.edge_index, weights, num_nodes=n_nodes)
        for layer in self.layers:
            rows = layer(rows, edges, weights)
            yield rows, layer.landmarks

    def node_views(self, rows, landmarks):
        """Equations 4, 10 and 11."""
        views = kernels(rows, landmarks, self.params.gamma)
        if not self.params.pseudo_inverse:
            return views
        grams = kernels(landmarks, landmarks, self.params.gamma)
        return [v @ torch.linalg.pinv(g, rtol=1e-5) for v, g in zip(views, grams, strict=True)]

    def pool(self, view, batch):
        """Equation 5, for one layer."""
        if self.params.pooling == "mean":
            return pyg.global_mean_pool(view, batch.batch, batch.num_graphs)
        sums = pyg.global_add_pool(view, batch.batch, batch.num_graphs)
        return (100 * sums).asinh() if self.params.pooling == "log" else sums

    def forward(self, batch):
        """Return both views of each layer, side by side."""
        views = [view for layer in self.embeddings(batch) for view in self.node_views(*layer)]
        return torch.cat([self.pool(view, batch) for view in views], dim=1)

    def contrast(self, anchors, candidates, positives, itself=None):
        """Equation 14."""
        logits = functional.normalize(anchors) @ functional.normalize(candidates).T
        if itself is not None:
            logits = logits.masked_fill(itself, -torch.inf)
        return functional.cross_entropy(
            logits / self.params.temperature, positives, reduction="none"
        )

    def losses(self, batch):
        """Return the three terms of equation 17, each a mean over the graphs."""
        params, n = self.params, batch.num_graphs
        over_nodes = pyg.global_mean_pool if params.balance_loss else pyg.global_add_pool
        scaled = standardized if params.normalize else nn.Identity()
        layers = list(self.embeddings(batch))
        views = [self.node_views(*layer) for layer in layers]
        graphs = [torch.cat([self.pool(pair[i], batch) for pair in views], dim=1) for i in (0, 1)]
        graphs = [
            self.graph_head(scaled(g - params.normalize * g.mean(1)[:, None])) for g in graphs
        ]

        node_graph = [
            self.contrast(self.node_heads[i](scaled(views[i][0])), graphs[1], batch.batch)
            + self.contrast(self.node_heads[i](scaled(views[i][1])), graphs[0], batch.batch)
            for i in (range(len(layers)) if params.balance_loss else [-1])
        ]
        both, own = torch.cat(graphs), torch.arange(2 * n, device=batch.batch.device)
        errors = [(h - sparsemax(h @ c.T) @ c).square().sum(1, keepdim=True) for h, c in layers]
        clustering = sum(over_nodes(error, batch.batch, n).sqrt() for error in errors).mean()
        return {
            "node_graph": over_nodes(torch.stack(node_graph, dim=1), batch.batch, n).mean(),
            "graph_graph": self.contrast(both, both, own.roll(n), own == own[:, None]).sum() / n,
            "clustering": params.clustering_weight * clustering,
        }
