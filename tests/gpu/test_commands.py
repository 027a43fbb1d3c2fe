import json
import subprocess
import sys
from pathlib import Path

GPU_CHECK = Path(__file__).parents[2] / "scripts" / "gpu_check"


def run(*words):
    return subprocess.run([sys.executable, *words], capture_output=True, text=True, timeout=250)


def test_gpu_check_passes_on_the_standin(cupy):
    """That is every step against the CPU's, a default run and a lesson, a repaired web, resuming, and two ranks."""
    done = run(GPU_CHECK, "--quick")
    assert done.returncode == 0, done.stderr
    checks = json.loads(done.stdout)["checks"]
    assert checks["steps"]["margins"]["difference"] > 0
    assert [checks["default_run"][step]["device"] for step in ("train", "learn")] == ["gpu", "gpu"]
    assert checks["default_run"]["learn"]["networks_reused"] < checks["default_run"]["learn"]["networks"]
    assert checks["train_and_verify"]["first"]["rank_seconds"]["repair"] > 0
    assert [checks["resume"][way]["device"] for way in ("cpu_then_gpu", "gpu_then_cpu")] == ["gpu", "cpu"]
    assert checks["two_ranks"]["device"] == "gpu"


def test_auto_starts_a_rank_for_each_gpu_and_says_so(cupy, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,7")
    done = run("-m", "pnw_hpc", "train", "digits", "--features", "pixels", "--out", tmp_path, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout).items() >= {"device": "gpu", "ranks": 2, "errors": 0}.items()
    assert "CuPy found stand-in GPU" in done.stderr


def test_gpu_without_one_exits_2_and_writes_nothing(cupy, monkeypatch, tmp_path):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    done = run("-m", "pnw_hpc", "train", "digits", "--out", tmp_path / "run", "--device", "gpu")
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert "cupy-cuda13x" in done.stderr
