from dataclasses import dataclass
from pathlib import Path

import pytest

from tests.running import pnw_json, save_blobs, wait_until


@dataclass
class Task:
    """A run of a second or two, with repair rounds, and what it comes to when nothing disturbs it."""

    data: Path
    networks = 48
    settings = ("--arch", "2-6-4", "--hidden", "32", "--features", "pixels", "--device", "cpu")
    weights: str = ""

    def train(self, out):
        return "train", self.data, "--out", out, *self.settings

    def wait_for_pieces(self, out, count=3):
        wait_until(lambda: len(list(out.glob("pnw-pieces/networks-*"))) >= count)


@pytest.fixture(scope="session")
def task(tmp_path_factory):
    folder = tmp_path_factory.mktemp("task")
    task = Task(save_blobs(folder / "blobs.npz", 4000, shape=(12, 12), noise=150))
    result = pnw_json(*task.train(folder / "run"), "--ranks", 1)
    assert result["errors"] == 0
    assert result["rank_seconds"]["repair"] > 0
    task.weights = result["weights_sha256"]
    return task
