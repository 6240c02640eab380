"""Set-up that the tests and the examples in the docs share."""

import os

# Tests run in several processes, and their problems are too small for more threads to help.
os.environ.setdefault("OMP_NUM_THREADS", "1")
