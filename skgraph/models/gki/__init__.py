"""Graph Kernel Infomax. Equation numbers are those of the paper."""

from ._embedder import GKIEmbedder, restored_embedder, train_in_parts
