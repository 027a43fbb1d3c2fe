import os
from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.data import download

REAL_DATA = os.environ.get("PNW_DATA_DIR")


@pytest.fixture(autouse=True)
def only_loopback_downloads(monkeypatch):
    """Fail, before any connection, a test that would ask the real host."""
    original = download._download

    def guarded(file, folder):
        assert file.url.startswith("http://127.0.0.1:"), f"a test tried to download {file.url}"
        return original(file, folder)

    monkeypatch.setattr(download, "_download", guarded)


@pytest.fixture
def real_file():
    def find(name):
        if not REAL_DATA or not (Path(REAL_DATA) / name).is_file():
            pytest.skip(f"PNW_DATA_DIR does not hold {name}")
        return Path(REAL_DATA) / name

    return find


@pytest.fixture
def pixels():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture
def save_npz(tmp_path):
    def save(name="set.npz", write=np.savez_compressed, **arrays):
        write(tmp_path / name, **arrays)
        return str(tmp_path / name)

    return save
