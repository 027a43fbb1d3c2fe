import os

from pnw_hpc.cluster.launch import one_blas_thread

one_blas_thread()  # as in a run, and before NumPy loads

from pathlib import Path  # noqa: E402

import hypothesis  # noqa: E402
import pytest  # noqa: E402

hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture
def real_data():
    """Skips the test unless PNW_DATA_DIR holds this MedMNIST set, so that nothing is downloaded."""

    def need(name):
        folder = os.environ.get("PNW_DATA_DIR")
        if not folder or not (Path(folder) / f"{name}.npz").is_file():
            pytest.skip(f"PNW_DATA_DIR does not hold {name}")
        return name

    return need
