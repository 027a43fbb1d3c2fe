"""Model files and run folders that a release wrote still open, whole."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import pnw_hpc
from pnw_hpc.cluster.run_folder import FOLDER_VERSION, RunFolder
from pnw_hpc.report.history import read_history
from pnw_hpc.store.model_file import FORMAT_VERSION
from tests.running import pnw, pnw_json

HERE = Path(__file__).parent


@pytest.fixture(params=range(1, max(FORMAT_VERSION, FOLDER_VERSION) + 1))
def released(request, tmp_path):
    return shutil.copytree(HERE / f"format{request.param}", tmp_path / "released")


@pytest.mark.parametrize("run", ["web", "fuzzy"])
def test_a_model_gives_the_scores_that_it_gave(released, run):
    scores = pnw_hpc.load(released / run / "model.h5").predict_proba(np.load(released / "data.npz")["test_images"])
    # Another BLAS may round a feature's byte the other way.
    assert scores == pytest.approx(np.load(released / "scores.npz")[run], abs=0.02)


def test_a_finished_run_keeps_its_lesson_its_history_and_its_earlier_model(released):
    run, data = released / "web", released / "data.npz"
    assert pnw_json("status", run)["state"] == "done"
    assert len(read_history(RunFolder(run).history).calls) == 2
    taught = pnw_json("learn", run, data, "--split", "val", "--earlier", data)
    assert (taught["samples"], taught["errors"]) == (60 + 8 + 60, 0)
    pnw("restore", run)
    assert pnw_json("verify", run, released / "lesson.npz")["errors"] == 0


def test_a_stopped_run_goes_on_with_its_settings_and_its_networks(released):
    run, flags = released / "stopped", ("--arch", "3-4-3", "--hidden", 4, "--features", "pixels", "--ranks", 1)
    assert pnw_json("status", run)["state"] == "stopped"
    assert "--seed 0, not 1" in pnw("train", released / "data.npz", "--out", run, *flags, "--seed", 1, expect=2).stderr
    resumed = pnw_json("train", released / "data.npz", "--out", run, *flags)
    assert resumed["errors"] == 0
    assert resumed["networks_reused"] >= 2
