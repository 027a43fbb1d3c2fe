"""The paper's presets on data of each set's shape, and the script that prints the table."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.cluster.local import local_crew
from pnw_hpc.data import read_split
from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.store.training import train_model
from pnw_hpc.web.presets import PAPER
from pnw_hpc.web.settings import Choices
from tests.running import blobs, pnw, pnw_json

COLOUR = ("bloodmnist", "dermamnist", "pathmnist", "retinamnist")


def made_like(name, folder, size=28, count=90):
    """With one double label."""
    known = catalogue()[name]
    shape = (size,) * 3 if name.endswith("3d") else (size, size, 3) if name in COLOUR else (size, size)
    images, labels = blobs(count, shape=shape, labels=2 if known.multi_label else len(known.labels))
    images[1], labels[:2] = images[0], (0, 1)
    columns = labels[:, None]
    if known.multi_label:
        columns = np.concatenate([columns, np.random.default_rng(0).random((count, 13)) < 0.1], axis=1)
        columns[1, 1:] = columns[0, 1:]
        columns[:, 13] = 0  # a finding that nobody has
    path = folder / f"{name}{'' if size == 28 else f'_{size}'}.npz"
    np.savez(path, train_images=images, train_labels=columns, test_images=images[2:], test_labels=columns[2:])
    return path


@pytest.mark.parametrize(("name", "size"), [*((name, 28) for name in PAPER), ("retinamnist", 64), ("organamnist", 64)])
def test_each_preset_reaches_the_ceiling_on_data_of_its_shape(tmp_path, name, size):
    split = read_split(str(made_like(name, tmp_path, size)), "train")
    with local_crew(split.images, tmp_path, 0, "cpu", 1) as crew:
        model, _ = train_model(crew, split, Choices(preset="paper").settle(split), None)
    (web,) = model.tasks
    assert str(web.architecture) == PAPER[name].architecture
    assert np.flatnonzero(web.predict(split.images).label != split.labels).tolist() == [1]
    if size == 64:
        assert {len(voter.network.w1) for voter in web.voters.values()} == {900}


def test_all_fourteen_findings_are_error_free_in_one_model(tmp_path):
    data, run = made_like("chestmnist", tmp_path), tmp_path / "run"
    result = pnw_json("train", data, "--out", run, "--effort", "quick", "--arch", "1-1-1", "--hidden", 16)
    assert (result["networks"], result["errors"], result["unavoidable_rows"]) == (14, 1, [1])
    assert pnw_json("verify", run, data)["avoidable_errors"] == 0
    scores = pnw_json("evaluate", run, data)
    assert (scores["errors"], len(scores["labels"]), scores["labels"][1]["name"]) == (0, 14, "cardiomegaly")

    arrays = dict(np.load(data))
    arrays["test_labels"][0, [5, 13]] ^= 1
    np.savez(tmp_path / "corrected.npz", **arrays)
    assert pnw_json("learn", run, tmp_path / "corrected.npz", "--split", "test")["relabelled"] == 1
    pnw("predict", run, data, "--csv", tmp_path / "out.csv")
    rows = np.loadtxt(tmp_path / "out.csv", delimiter=",", skiprows=1)
    assert (rows[:, 4::2] == arrays["test_labels"]).all()


def test_the_script_prints_our_columns_beside_the_papers(real_data, tmp_path):
    script = [sys.executable, Path(__file__).parents[2] / "scripts" / "table1", tmp_path]
    subprocess.run([*script, "--only", real_data("breastmnist")], check=True, capture_output=True)
    table = subprocess.run([*script, "--print"], check=True, capture_output=True, text=True).stdout.splitlines()
    assert table[2].startswith("| breastmnist | 546 | 1-1-3 | 100.000 | 100.000 | 9")
    assert table[2].endswith("| 100.000 | 0 |")
    assert sum("not run" in line for line in table) == 17
