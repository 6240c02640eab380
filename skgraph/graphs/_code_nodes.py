"""Codes as nodes: what a node holds of itself and of its ancestors."""

import numpy as np
from scipy import sparse

from ..containers import Codes


def code_features(codes: Codes) -> sparse.csr_array:
    """Return a sparse row for each code. A rare one then rests on what its relatives show."""
    above = codes.ancestry()
    # Its ancestors together weigh as much as it does, whatever the depth.
    above.data /= np.sqrt(np.repeat(sizes := np.diff(above.indptr), sizes))
    return sparse.csr_array(above + sparse.eye_array(len(codes.names), dtype=np.float32))
