import os
import sys
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LEADWISE_REAL_DATA")
    if not folder:
        pytest.skip("LEADWISE_REAL_DATA does not name a folder of real recordings")
    return Path(folder)


@pytest.fixture
def store(tmp_path):
    return tmp_path / "store"


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder for a user's own modules, which are forgotten after the test."""
    folder = tmp_path / "project"
    folder.mkdir()
    monkeypatch.syspath_prepend(folder)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    yield folder
    for name, module in list(sys.modules.items()):
        if str(folder) in str(vars(module).get("__spec__")):
            del sys.modules[name]
