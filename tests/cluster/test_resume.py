import contextlib
import os
import random
import resource
import shutil
import signal
import time

import numpy as np
import psutil
import pytest

from pnw_hpc.cluster.run_folder import LEASE_SECONDS
from tests.running import pnw, pnw_json, save_blobs, start


def kill_all(job):
    family = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
    for process in family:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    job.communicate()


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def stopped_once(task, tmp_path_factory):
    out = tmp_path_factory.mktemp("stopped")
    job = start(*task.train(out), "--ranks", 1)
    task.wait_for_pieces(out, 8)
    job.terminate()
    job.communicate()
    assert job.returncode == 75
    return out


@pytest.fixture
def stopped(stopped_once, tmp_path):
    return shutil.copytree(stopped_once, tmp_path / "run")


@pytest.mark.parametrize("seed", range(3))
def test_a_killed_job_resumes_to_the_undisturbed_weights(task, tmp_path, seed):
    chance = random.Random(seed)
    job = start(*task.train(tmp_path), mpi=chance.choice([1, 2, 3]))
    task.wait_for_pieces(tmp_path, chance.randrange(3, 30))
    time.sleep(chance.random() / 50)
    kill_all(job)
    assert pnw_json("status", tmp_path)["state"] == "stopped"
    result = pnw_json("resume", tmp_path, "--ranks", chance.choice([1, 2, 4]), "--device", "cpu")
    assert result["weights_sha256"] == task.weights
    assert result["networks_reused"] > 0
    assert result["networks_reused"] + result["networks_trained"] == task.networks
    status = pnw_json("status", tmp_path)
    assert (status["state"], status["networks_done"]) == ("done", task.networks)


def test_damaged_pieces_are_trained_again(task, stopped):
    cut, flipped, swapped, other, *rest = sorted(stopped.glob("pnw-pieces/networks-*"))
    cut.write_bytes(cut.read_bytes()[:-100])
    content = bytearray(flipped.read_bytes())
    content[len(content) // 2] ^= 1
    flipped.write_bytes(content)
    shutil.copy(other, swapped)
    (stopped / "pnw-run.json").write_text("{")
    result = pnw_json(*task.train(stopped), "--ranks", 1)
    assert result["weights_sha256"] == task.weights
    assert 0 < result["networks_reused"] <= len(rest) + 1


def test_a_finished_run_is_reused_and_a_damaged_model_made_again(task, stopped):
    pnw("resume", stopped, "--ranks", 1)
    again = pnw_json(*task.train(stopped), "--ranks", 1)
    assert (again["networks_trained"], again["networks_reused"]) == (0, task.networks)
    assert not (stopped / "pnw-pieces").exists()
    os.truncate(stopped / "model.h5", 5000)
    assert pnw_json("resume", stopped, "--ranks", 1)["weights_sha256"] == task.weights


def test_other_settings_or_data_are_refused_by_name_and_change_nothing(task, stopped, tmp_path):
    before = contents(stopped)
    changed = pnw(*task.train(stopped), "--hidden", 25, "--seed", 3, "--ranks", 1, expect=2).stderr
    assert "--hidden 32, not 25; --seed 0, not 3" in changed
    other = save_blobs(tmp_path / "other.npz")
    assert "other data" in pnw("train", other, "--out", stopped, *task.settings, "--ranks", 1, expect=2).stderr
    assert contents(stopped) == before


def test_data_may_move_but_not_change(task, stopped, tmp_path):
    moved = shutil.copy(task.data, tmp_path / "moved.npz")
    assert pnw_json("train", moved, "--out", stopped, *task.settings, "--ranks", 1)["networks_reused"] > 0
    arrays = dict(np.load(moved))
    arrays["train_images"][5, 0, 0] ^= 1
    np.savez(moved, **arrays)
    assert "has changed" in pnw("resume", stopped, "--ranks", 1, expect=2).stderr


def test_a_foreign_model_file_is_never_overwritten(task, tmp_path):
    (tmp_path / "model.h5").write_text("someone's Keras model")
    assert "Move it away" in pnw(*task.train(tmp_path), "--ranks", 1, expect=2).stderr
    assert contents(tmp_path) == {tmp_path / "model.h5": b"someone's Keras model"}


def test_a_second_job_on_a_live_folder_is_refused(task, tmp_path):
    slow = ("train", task.data, "--out", tmp_path, "--arch", "2-40-40", "--features", "pixels", "--ranks", 1)
    job = start(*slow)
    try:
        task.wait_for_pieces(tmp_path)
        assert "Another job is working" in pnw(*slow, expect=2).stderr
        status = pnw_json("status", tmp_path)
        assert (status["state"], status["networks"]) == ("running", 3200)
        assert status["networks_done"] > 0
    finally:
        kill_all(job)


def test_the_lock_of_a_job_that_froze_runs_out_and_that_job_stands_down(task, tmp_path):
    """As when a node is lost: the holder cannot be shown to be dead, but its heartbeat stops."""
    frozen = start(*task.train(tmp_path), "--ranks", 1)
    task.wait_for_pieces(tmp_path)
    frozen.send_signal(signal.SIGSTOP)
    try:
        began = time.monotonic()
        assert pnw_json("resume", tmp_path, "--ranks", 1)["weights_sha256"] == task.weights
        assert time.monotonic() - began >= LEASE_SECONDS
    finally:
        frozen.send_signal(signal.SIGCONT)
        frozen.communicate()
    assert frozen.returncode != 0
    assert pnw_json("status", tmp_path)["state"] == "done"
    pnw("verify", tmp_path, task.data)


@pytest.mark.parametrize("room", [100_000, 900_000], ids=["for the images", "for the model"])
def test_a_full_disk_gives_a_clear_error_and_a_folder_that_resumes(task, tmp_path, room):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))

    assert "The disk is full" in pnw(*task.train(tmp_path), "--ranks", 1, preexec_fn=limit, expect=1).stderr
    assert not list(tmp_path.rglob("*.part"))
    assert pnw_json("status", tmp_path)["state"] == "failed"
    assert pnw_json("resume", tmp_path, "--ranks", 1)["weights_sha256"] == task.weights
