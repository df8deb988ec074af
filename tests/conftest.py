import os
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
