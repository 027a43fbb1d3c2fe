"""Odd but ordinary data goes through every command, and through Python."""

import csv
import json

import numpy as np
import pytest
from PIL import Image

import pnw_hpc
from pnw_hpc.cli import main
from pnw_hpc.cluster.stopping import Stop
from pnw_hpc.errors import InputError
from tests.running import blobs

PLAIN = ("--features", "pixels", "--hidden", 16, "--ranks", 1)
IMAGES, LABELS = blobs(48)
ODD = {
    "one label": (IMAGES, LABELS * 0 + 3),
    "one image": (IMAGES[:1], LABELS[:1]),
    "one image a label": (IMAGES[:12], np.arange(12)),
    "1000 to 1": (blobs(1001)[0], (np.arange(1001) == 500).astype(int)),
    "all blank": (IMAGES * 0, LABELS * 0),
    "blank in two shades": (IMAGES * 0 + 255 * (LABELS % 2).astype(np.uint8)[:, None, None], LABELS % 2),
    "labels that skip or are negative": (IMAGES, np.array([-7, -1, 40, 2**40])[LABELS]),
    "huge floats": ((IMAGES - 128.0) * 1e300, LABELS),
    "tiny floats": (IMAGES * 1e-9, LABELS),
    "channels first": blobs(48, shape=(3, 8, 8)),
}


@pytest.fixture
def pnw(capsys, monkeypatch):
    monkeypatch.setattr(Stop, "on_signals", lambda self: None)  # they are pytest's

    def run(*arguments, expect=0):
        status = main([*map(str, arguments), "--json"])
        out, err = capsys.readouterr()
        assert status == expect, err
        return err if expect else json.loads(out)

    return run


@pytest.fixture
def run(pnw, tmp_path):
    np.savez(tmp_path / "data.npz", images=IMAGES, labels=LABELS)
    pnw("train", tmp_path / "data.npz", "--out", tmp_path / "run", *PLAIN)
    return tmp_path / "run"


@pytest.mark.parametrize("case", ODD)
def test_odd_data_is_learnt_without_error(case, pnw, tmp_path):
    images, labels = ODD[case]
    data, run, table = tmp_path / "mes données" / "à lire.npz", tmp_path / "première run", tmp_path / "out.csv"
    data.parent.mkdir()
    np.savez(data, images=images, labels=labels)
    data.parent.chmod(0o555)

    assert pnw("audit", data)["double_labelled"] == []
    trained = pnw("train", data, "--out", run, "--effort", "quick", "--ranks", 1)
    assert trained["errors"] == pnw("verify", run, data)["errors"] == pnw("evaluate", run, data)["errors"] == 0
    pnw("predict", run, data, "--csv", table)
    assert [int(row["label"]) for row in csv.DictReader(table.read_text().splitlines())] == labels.tolist()
    assert (pnw_hpc.PNWClassifier(effort="quick", n_jobs=1).fit(images, labels).predict(images) == labels).all()

    np.savez(tmp_path / "lesson.npz", images=images[:1], labels=[-99])
    assert pnw("learn", run, tmp_path / "lesson.npz", "--ranks", 1)["new_labels"] == ["-99"]
    same = (images == images[0]).reshape(len(images), -1).all(axis=1)
    assert (pnw_hpc.load(run).predict(images) == np.where(same, -99, labels)).all()
    assert pnw("report", run)["problems"] == []
    assert list(data.parent.iterdir()) == [data]


def test_teaching_the_first_data_again_undoes_no_correction(pnw, tmp_path):
    data, lesson, run = tmp_path / "data.npz", tmp_path / "lesson.npz", tmp_path / "run"
    np.savez(data, images=IMAGES[:40], labels=LABELS[:40])
    pnw("train", data, "--out", run, *PLAIN)
    np.savez(lesson, images=IMAGES[:2], labels=LABELS[:2] + 1)
    pnw("learn", run, lesson, "--ranks", 1)
    np.savez(data, images=IMAGES, labels=LABELS)
    for new in (8, 0):
        assert pnw("learn", run, data, "--ranks", 1).items() >= {"new_images": new, "relabelled": 0}.items()
        assert pnw("evaluate", run, lesson)["errors"] == 0
    np.savez(lesson, images=IMAGES[:2], labels=LABELS[:2])
    assert pnw("learn", run, lesson, "--ranks", 1)["relabelled"] == 2


def test_predictions_replace_a_table_but_no_scan(pnw, run, tmp_path):
    scan = tmp_path / "scans" / "1.png"
    scan.parent.mkdir()
    Image.fromarray(IMAGES[0]).save(scan)
    assert "would be lost" in pnw("predict", run, scan.parent, "--csv", scan, expect=2)
    for _ in range(2):
        assert pnw("predict", run, scan.parent, "--csv", tmp_path / "out.csv")["samples"] == 1


def test_one_hot_labels_with_a_gap_are_not_taught_as_findings(pnw, run, tmp_path):
    one_hot = np.eye(4)[LABELS]
    one_hot[5] = 0
    np.savez(tmp_path / "lesson.npz", images=IMAGES, labels=one_hot)
    assert "not one-hot" in pnw("learn", run, tmp_path / "lesson.npz", "--ranks", 1, expect=2)


def test_the_audit_sees_a_double_label_in_any_finding(pnw, tmp_path):
    data = tmp_path / "data.npz"
    np.savez(data, images=IMAGES[[0, 0, 1, 1]], labels=[[1, 1, 0], [1, 0, 1], [0, 0, 0], [0, 0, 0]])
    found, trained = pnw("audit", data), pnw("train", data, "--out", tmp_path / "run", *PLAIN)
    assert (found["double_labelled"], found["duplicates"]) == ([[0, 1]], [[2, 3]])
    assert found["unavoidable_errors"] == trained["unavoidable_errors"] == 2


def test_python_does_not_save_over_the_model_of_a_run(run):
    with pytest.raises(InputError, match="belongs to a run"):
        pnw_hpc.load(run).learn(IMAGES[:1], [9]).save(run / "model.h5")


def test_a_place_that_cannot_hold_a_run_is_bad_input(pnw, tmp_path):
    assert "cannot be a run folder" in pnw("train", "digits", "--out", tmp_path / ("a" * 300), *PLAIN, expect=2)
