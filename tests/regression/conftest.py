import json
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def format1_directory():
    return Path(__file__).parents[1] / "fixtures" / "format1"


@pytest.fixture(scope="session")
def load_expected():
    """Return a loader of `expected/<name>.json`, the values that dercast 0.1.0 computed."""
    return lambda name: json.loads((Path(__file__).parent / "expected" / f"{name}.json").read_bytes())
