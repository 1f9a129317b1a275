import os

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def plant_data():
    """The folder of public plant records, which are not ours to ship."""
    folder = os.environ.get("MELTGATE_PLANT_DATA")
    if not folder:
        pytest.skip("set MELTGATE_PLANT_DATA to the folder of real plant records")
    return Path(folder).resolve()
