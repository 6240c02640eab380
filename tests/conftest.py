import os
from pathlib import Path

import pytest
from hypothesis import settings

import skgraph as sg

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SKGRAPH_DATA", ""))
    if not (folder / "tables").is_dir():
        pytest.skip("SKGRAPH_DATA does not name the data folder")
    return folder


@pytest.fixture(scope="session")
def tables(data):
    return data / "tables"


@pytest.fixture
def cohort():
    return sg.make_cohort(300, random_state=0)
