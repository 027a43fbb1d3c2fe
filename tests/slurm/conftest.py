"""These tests cancel jobs and take nodes down, so they run only beside the cluster of scripts/with_slurm."""

import os
import sys
from pathlib import Path

import pytest

from tests.running import pnw_json, save_blobs
from tests.slurm.jobs import SETTINGS, Task, slurm


@pytest.fixture(scope="package", autouse=True)
def cluster(tmp_path_factory):
    if "PNW_TEST_SLURM" not in os.environ:
        pytest.skip("needs the test cluster: as root, run scripts/with_slurm .venv/bin/pytest tests/slurm")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        patch.setenv("PYTHONPATH", str(Path(__file__).parent / "faults"), prepend=os.pathsep)
        patch.setenv("XDG_CONFIG_HOME", str(tmp_path_factory.mktemp("no-profile")))
        patch.delenv("PNW_PROFILE", raising=False)
        yield
    slurm("scancel", "--me")


@pytest.fixture(scope="package")
def task(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    data = save_blobs(folder / "blobs.npz", 900, noise=110)
    result = pnw_json("train", data, "--out", folder / "run", *SETTINGS, "--ranks", 1, "--device", "cpu")
    assert result["errors"] == 0
    assert result["rank_seconds"]["repair"] > 0
    return Task(data, result["weights_sha256"])
