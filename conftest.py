"""Set-up that the tests and the examples in the docs share."""

import os

import pytest

# Tests run in several processes, and their problems are too small for more threads to help.
os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_modifyitems(items):
    """Let an example's synthetic cohort have gaps, which its unseeded noise sometimes makes up."""
    for item in items:
        if isinstance(item, pytest.DoctestItem) and "PrivateSynthesizer(" in item.dtest.docstring:
            item.add_marker(pytest.mark.filterwarnings("ignore:.* patients lack a value"))
