import os
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from hypothesis import settings
from threadpoolctl import threadpool_limits

import leadwise
from leadwise.tasks.synthetic.cohort import write_synthetic_cohort
from tests.support.small_core import SMALL_CORE

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    """A task has one thread, and so has the science when a test calls it directly."""
    torch.set_num_threads(1)
    with threadpool_limits(1):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("LEADWISE_REAL_DATA")
    if not folder:
        pytest.skip("LEADWISE_REAL_DATA does not name a folder of real recordings")
    return Path(folder)


@pytest.fixture(scope="session")
def small_core(tmp_path_factory):
    """A synthetic cohort, and the store of a local run of `core` on it. Leave both as they are."""
    folder = tmp_path_factory.mktemp("small-core")
    cohort, store = folder / "synthetic", folder / "store"
    write_synthetic_cohort(cohort, 90, seed=0)
    leadwise.run("core", cohort=cohort, store=store, settings=SMALL_CORE)
    return SimpleNamespace(cohort=cohort, store=store)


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
