"""Set-up that the tests and the examples in the docs share."""

import importlib
import os

import pytest

# Tests run in several processes, and their problems are too small for more threads to help.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# Loops whose rounds are all alike, and how many rounds a test gets unless it asks for `all_rounds`.
FEW_ROUNDS = {
    ("skgraph.study.run._answers", "_N_DRAWS"): 1,
    ("skgraph.privacy.synthetic._replicates", "N_REPLICATES"): 2,
}


def pytest_collection_modifyitems(items):
    """Let an example's synthetic cohort have gaps, which its unseeded noise sometimes makes up."""
    for item in items:
        if isinstance(item, pytest.DoctestItem) and "PrivateSynthesizer(" in item.dtest.docstring:
            item.add_marker(pytest.mark.filterwarnings("ignore:.* patients lack a value"))


@pytest.fixture(scope="session", autouse=True)
def few_rounds():
    """Shorten those loops, in shared fixtures and examples too. Yield their real lengths."""
    real = {}
    with pytest.MonkeyPatch.context() as patch:
        for (path, name), n_rounds in FEW_ROUNDS.items():
            module = importlib.import_module(path)
            real[module, name] = getattr(module, name)
            patch.setattr(module, name, n_rounds)
        yield real


@pytest.fixture
def all_rounds(few_rounds, monkeypatch):
    """Simulate private answers, and draw a synthetic cohort's replicates, as often as users do."""
    for (module, name), n_rounds in few_rounds.items():
        monkeypatch.setattr(module, name, n_rounds)
