"""The main job, on real data and from real installs."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.running import pnw_json

ROOT = Path(__file__).parents[2]
UV = ROOT / ".tools" / "bin" / "uv"


@pytest.mark.parametrize(
    ("name", "architecture", "least_auc"),
    [
        ("breastmnist", "1-1-3", 0.75),
        ("pneumoniamnist", "1-1-3", 0.9),
        ("bloodmnist", "2-3-6", 0.95),
        ("vesselmnist3d", "1-1-3", 0.7),
    ],
)
def test_the_papers_presets_reach_zero_errors(real_data, tmp_path, name, architecture, least_auc):
    result = pnw_json("train", real_data(name), "--preset", "paper", "--out", tmp_path, mpi=2)
    assert (result["architecture"], result["errors"], result["gdt_accuracy"]) == (architecture, 0, 1)
    assert pnw_json("verify", tmp_path, name)["errors"] == 0
    assert pnw_json("evaluate", tmp_path, name)["auc"] > least_auc


@pytest.mark.skipif(not UV.exists(), reason="scripts/setup has not fetched uv")
@pytest.mark.parametrize("way", ["wheel", "git"])
def test_an_install_outside_the_checkout_runs_the_main_job(tmp_path, way):
    source, venv = tmp_path / "source", tmp_path / "venv"
    environment = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}

    def run(*words, cwd=tmp_path):
        done = subprocess.run([*map(str, words)], cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    shutil.copytree(ROOT / "pnw_hpc", source / "pnw_hpc")
    for name in ("pyproject.toml", "setup.cfg", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, source)
    if way == "wheel":
        run(UV, "build", "--wheel", "--python", sys.executable, "--out-dir", tmp_path, source)
        package = next(tmp_path.glob("*.whl"))
    else:
        run("git", "init", cwd=source)
        run("git", "add", ".", cwd=source)
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-m", "Copy", cwd=source)
        package = f"git+{source.as_uri()}"
    run(UV, "venv", "--python", sys.executable, venv)
    run(UV, "pip", "install", "--python", venv, package)
    shutil.rmtree(source)
    assert "torch" not in run(UV, "pip", "list", "--python", venv)
    run(venv / "bin/mpirun", "-n", 2, venv / "bin/pnw", "train", "digits", "--out", "run")
    assert "0 errors on 1,259 training images" in run(venv / "bin/pnw", "verify", "run", "digits")
