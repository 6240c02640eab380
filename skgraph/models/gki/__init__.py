"""Graph Kernel Infomax. Equation numbers are those of the paper."""

from ._embedder import GKIEmbedder, train_in_parts
from ._restored import restored_embedder
