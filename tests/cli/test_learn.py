import shutil

import numpy as np
import pytest

from tests.running import blobs, pnw, pnw_json, start, wait_until

ONE = ("--ranks", 1)
SETTINGS = ("--arch", "2-2-2", "--hidden", 16, "--features", "pixels", *ONE)


def save(path, images, labels):
    np.savez(path, train_images=images, train_labels=labels)
    return path


@pytest.fixture
def run(tmp_path):
    pnw("train", save(tmp_path / "base.npz", *blobs(300, noise=90)), "--out", tmp_path / "run", *SETTINGS)
    return tmp_path / "run"


def test_learning_keeps_the_old_and_can_be_undone(run, tmp_path):
    base, (old_images, old_labels) = tmp_path / "base.npz", blobs(300, noise=90)
    first = pnw_json("verify", run, base)["weights_sha256"]
    images, labels = blobs(40, noise=90, seed=1)
    images[0], labels[0], labels[1] = old_images[7], (old_labels[7] + 1) % 4, 9
    lesson = save(tmp_path / "lesson.npz", images, labels)
    assert pnw_json("evaluate", run, lesson, "--split", "train")["errors"] > 2

    done = pnw("learn", run, lesson, mpi=2)
    assert "0 errors on 339 training images" in done.stdout
    assert "39 new images, and 1 label replaced" in done.stdout
    assert "New labels: 9" in done.stdout
    assert pnw_json("verify", run, lesson)["errors"] == 0
    on_base = pnw_json("verify", run, base)
    assert (on_base["errors"], on_base["unavoidable_rows"]) == (1, [7])  # the label that was replaced
    assert "pnw learn has replaced" in pnw("verify", run, base).stdout

    assert pnw_json("learn", run, lesson, *ONE)["networks_trained"] == 0
    assert pnw_json("train", base, "--out", run, *SETTINGS)["samples"] == 339
    save(lesson, *blobs(20, noise=90, seed=2))  # the folder has its own copy of the first lesson
    assert pnw_json("learn", run, lesson, *ONE).items() >= {"samples": 359, "errors": 0}.items()
    assert pnw_json("restore", run)["weights_sha256"] == on_base["weights_sha256"] != first
    assert pnw_json("restore", run)["samples"] == 359


def test_earlier_data_that_moved_or_changed_is_named(run, tmp_path):
    base, (images, labels) = tmp_path / "base.npz", blobs(300, noise=90)
    lesson = save(tmp_path / "lesson.npz", *blobs(5, seed=1))
    model = (run / "model.h5").read_bytes()
    moved = base.rename(tmp_path / "moved.npz")
    assert "--earlier" in pnw("learn", run, lesson, *ONE, expect=2).stderr
    save(base, images, labels[::-1])
    assert "base.npz has changed" in pnw("learn", run, lesson, *ONE, expect=2).stderr
    save(base, images[3:], labels[3:])
    assert "3 of the images" in pnw("learn", run, base, *ONE, expect=2).stderr
    assert (run / "model.h5").read_bytes() == model
    assert pnw_json("learn", run, lesson, "--earlier", moved, *ONE)["samples"] == 305

    # The first data, grown and corrected, can itself be the lesson.
    more, more_labels = blobs(10, seed=2)
    labels[0] = (labels[0] + 1) % 4
    save(moved, np.concatenate([more, images]), np.concatenate([more_labels, labels]))
    result = pnw_json("learn", run, moved, *ONE)
    assert (result["samples"], result["errors"], result["new_images"], result["relabelled"]) == (315, 0, 10, 1)
    save(moved, images[3:], labels[3:])
    assert "--drop-missing" in pnw("learn", run, moved, *ONE, expect=2).stderr
    result = pnw_json("learn", run, moved, "--drop-missing", *ONE)
    assert (result["errors"], result["networks_trained"]) == (0, 0)
    assert pnw_json("learn", run, save(lesson, *blobs(4, seed=3)), *ONE)["samples"] == result["samples"] + 4


def test_a_killed_learn_loses_nothing_and_resumes(run, tmp_path):
    lesson = save(tmp_path / "lesson.npz", *blobs(3000, noise=150, seed=1))
    undisturbed = pnw_json("learn", shutil.copytree(run, tmp_path / "copy"), lesson, *ONE)
    model = (run / "model.h5").read_bytes()
    job = start("learn", run, lesson, *ONE)
    wait_until(lambda: list(run.glob("pnw-pieces/networks-*")))
    job.kill()
    job.communicate()
    assert (run / "model.h5").read_bytes() == model
    assert pnw_json("resume", run, "--ranks", 2)["weights_sha256"] == undisturbed["weights_sha256"]
