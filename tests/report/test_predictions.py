import csv
import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.report.predictions import as_text, write_predictions, write_result_file
from pnw_hpc.report.scores import score
from tests.report.made import model_of, prediction_of, train
from tests.running import pnw_json

FORMULAS = ["=1+1", "+A1", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "\n=1", "  =1", "\uff1d1+1"]
EVALUATOR = """
import json, sys
from medmnist.evaluator import Evaluator
print(json.dumps(list(Evaluator.parse_and_evaluate(sys.argv[1]))))
"""


@pytest.mark.parametrize("cell", ["-1", "+1", "-1.5", "7", "a=b", "سليم", ""])
def test_numbers_and_plain_names_stay_as_typed(cell):
    assert as_text(cell) == cell


@pytest.mark.parametrize("as_findings", [False, True])
def test_no_name_reaches_a_spreadsheet_as_a_formula(tmp_path, as_findings):
    count = len(FORMULAS)
    if as_findings:
        model, predictions = model_of([0, 1], findings=FORMULAS), [prediction_of(np.ones((count, 2)) / 2)] * count
    else:
        model, predictions = model_of(range(count), FORMULAS), [prediction_of(np.eye(count))]
    write_predictions(tmp_path / "out.csv", model, predictions, FORMULAS)
    with (tmp_path / "out.csv").open(newline="", encoding="utf-8") as file:
        header, *rows = csv.reader(file)
    guarded = [f"'{name}" for name in FORMULAS]
    assert header[:4] == ["index", "label", "votes", "loss"]
    assert [row[header.index("file")] for row in rows] == guarded
    assert (header[-2 * count :: 2] if as_findings else [row[1] for row in rows]) == guarded
    assert not set(FORMULAS) & {cell for row in [header, *rows] for cell in row}


def check_with_medmnist(run, data, home):
    """Importing medmnist makes ~/.medmnist, and its evaluator reads the labels from there."""
    (home / ".medmnist").mkdir()
    (home / ".medmnist" / data.name).symlink_to(data)
    (home / "results").mkdir()
    ours = pnw_json("evaluate", run, data, "--result-dir", home / "results")
    command = [sys.executable, "-c", EVALUATOR, ours["result_file"]]
    done = subprocess.run(command, env=os.environ | {"HOME": str(home)}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout.splitlines()[-1]) == pytest.approx([ours["auc"], ours["accuracy"]], abs=1e-6)
    assert 0.5 < ours["accuracy"] < 1
    assert len(list((home / "results").iterdir())) == 1  # it saves a copy, and so chose the same name


def test_medmnists_evaluator_agrees_on_a_real_set(real_data, tmp_path):
    run = train(real_data("breastmnist"), tmp_path)
    check_with_medmnist(run, Path(os.environ["PNW_DATA_DIR"]).absolute() / "breastmnist.npz", tmp_path)


def test_medmnists_evaluator_agrees_on_findings(runs, tmp_path):
    check_with_medmnist(runs("findings"), runs("findings").with_name("chestmnist.npz"), tmp_path)


def test_a_label_that_training_lacked_keeps_its_column(tmp_path):

    model, predictions = model_of([0, 1], ["platelet", "eosinophil"]), [prediction_of(np.array([[0.75, 0.25]]))]
    scores = score(model, predictions, np.array([[0]]))
    path = write_result_file(tmp_path, "bloodmnist_64_test", "run", model, predictions, scores)
    assert np.loadtxt(path, delimiter=",").tolist() == [0, 0, 0.25, 0, 0, 0, 0, 0, 0.75]
