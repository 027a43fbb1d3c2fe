import csv
import shutil

import numpy as np
import pytest

import pnw_hpc
from pnw_hpc import NeuroFuzzyClassifier
from pnw_hpc.backend import CPU
from pnw_hpc.cluster.pieces import Pieces
from pnw_hpc.cluster.worker import do
from pnw_hpc.features import Feature
from pnw_hpc.fuzzy.recipe import Recipe
from pnw_hpc.fuzzy.training import Solve
from pnw_hpc.fuzzy.trial import Trial
from pnw_hpc.work.bench import Workbench
from tests.running import blobs, pnw, pnw_json, save_blobs

FUZZY = ("--method", "fuzzy", "--features", "pixels,binary", "--width", 3)  # wide enough to leave training errors


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fuzzy")
    data = save_blobs(folder / "blobs.npz", 150, noise=120)
    return data, folder / "run", pnw_json("train", data, "--out", folder / "run", *FUZZY, "--ranks", 1)


def test_training_errors_are_no_failure_but_verify_tells(trained):
    data, run, facts = trained
    arrays = np.load(data)
    errors = (pnw_hpc.load(run).predict(arrays["train_images"]) != arrays["train_labels"]).sum()
    assert errors > 0
    assert facts.items() >= {"method": "fuzzy", "errors": errors, "networks": 1, "networks_trained": 1}.items()
    assert pnw_json("verify", run, data, expect=1)["errors"] == errors
    assert pnw_json("resume", run, "--ranks", 1)["networks_reused"] == 1
    assert pnw_json("report", run)["held_out"]["errors"] == pnw_json("evaluate", run, data)["errors"]


def test_any_number_of_ranks_and_python_make_the_same_weights(trained, tmp_path):
    data, _, facts = trained
    arrays = np.load(data)
    fitted = NeuroFuzzyClassifier(features="pixels,binary", width=3).fit(arrays["train_images"], arrays["train_labels"])
    spread = pnw_json("train", data, "--out", tmp_path, *FUZZY, "--ranks", 3)
    assert spread["weights_sha256"] == facts["weights_sha256"] == fitted.saved_.weights_sha256


def test_predict_writes_levels_and_rules(trained, tmp_path):
    data, run, _ = trained
    pnw("predict", run, data, "--csv", tmp_path / "out.csv")
    rows = list(csv.DictReader((tmp_path / "out.csv").read_text().splitlines()))
    loaded, images = pnw_hpc.load(run), np.load(data)["test_images"]
    assert list(rows[0])[:4] == ["index", "label", "votes", "loss"]
    levels = [[float(row[f"score_{label}"]) for label in range(4)] for row in rows]
    np.testing.assert_allclose(levels, loaded.predict_proba(images), rtol=1e-5)
    assert [[int(row[f"rule{rank}_row"]) for rank in (1, 2, 3)] for row in rows] == loaded.explain(images).rows.tolist()


def test_learn_mends_training_images_that_were_wrong(trained, tmp_path):
    data, run, _ = trained
    run = shutil.copytree(run, tmp_path / "run")
    facts = pnw_json("learn", run, data, "--ranks", 1)
    assert facts.items() >= {"errors": 0, "new_images": 0, "relabelled": 0, "unmet_rows": []}.items()
    assert pnw_json("verify", run, data)["verified"]


def test_learn_says_what_it_could_not_fit(tmp_path):
    data = save_blobs(tmp_path / "blobs.npz", 40)
    flags = ("--partitioning", "diagonal", "--rules", 3, "--width", 1, "--ranks", 1)
    pnw("train", data, "--out", tmp_path / "run", "--method", "fuzzy", *flags)
    assert "could not fit" in pnw("learn", tmp_path / "run", data, "--split", "val", "--ranks", 1, expect=1).stdout


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--method fuzzy --arch 1-1-1", "--arch belongs to --method pnw"),
        ("--blur 0", "--blur belongs to --method fuzzy"),
        ("--method fuzzy --forgetting 0", "--forgetting belongs to --solver online"),
        ("--method fuzzy --partitioning grid", "2^64 rules"),
        ("--method fuzzy --width nan", "--width cannot be nan"),
    ],
)
def test_refusals_change_nothing(trained, tmp_path, flags, message):
    assert message in pnw("train", trained[0], "--out", tmp_path / "run", *flags.split(), "--ranks", 1, expect=2).stderr
    assert not (tmp_path / "run").exists()


def test_a_run_keeps_its_method(trained):
    data, run, _ = trained
    assert "--method fuzzy, not pnw" in pnw("train", data, "--out", run, "--ranks", 1, expect=2).stderr


def test_submit_passes_the_flags_on(trained, tmp_path):
    flags = ("--partitioning", "diagonal", "--partition", "short", "--dry-run")
    script = pnw("submit", trained[0], "--out", tmp_path / "run", *FUZZY, *flags).stdout
    assert "--partitioning diagonal" in script
    assert "--partition=short" in script


def test_a_resumed_run_finds_its_trials_and_systems(tmp_path):
    (images, labels), pieces = blobs(40), Pieces(tmp_path, "")
    bench, common = (
        Workbench(images, tmp_path, 0, CPU, 1, lambda: None),
        (Feature("pixels"), Recipe(), np.arange(40), labels),
    )
    verdicts, systems = ([do([job], bench, pieces) for _ in range(2)] for job in (Trial(*common), Solve(0, *common, 4)))
    assert [each.reused for each in verdicts + systems] == [[False], [True]] * 2
    assert verdicts[0].results == verdicts[1].results
    made, found = (each.results[0].system for each in systems)
    values = images.reshape(40, -1).astype(np.float32)
    assert found.recipe == made.recipe
    assert (found.rules.fire(values) @ found.weights == made.rules.fire(values) @ made.weights).all()
