"""Graph Kernel Infomax. Equation numbers are those of the paper."""

from ._batch import Architecture
from ._blend import Whitening
from ._coding import NodeCoding
from ._embedder import GKIEmbedder
from ._fitted import Fitted
from ._future import Hazards
from ._network import Infomax
