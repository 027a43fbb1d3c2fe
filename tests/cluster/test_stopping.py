import signal

import psutil
import pytest

from tests.running import pnw, pnw_json, start, wait_until


def long_job(task, out):
    return "train", task.data, "--out", out, "--arch", "2-40-40", "--features", "pixels", "--device", "cpu"


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def assert_stopped(job, out):
    _, log = job.communicate(timeout=60)
    assert job.returncode == 75, log
    assert "pnw resume" in log
    assert "Traceback" not in log
    status = pnw_json("status", out)
    assert status["state"] == "stopped"
    assert 0 < status["networks_done"] < status["networks"]
    assert not (out / "pnw.lock").exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1, signal.SIGUSR2])
def test_each_signal_stops_a_run_with_status_75(task, tmp_path, number):
    job = start(*long_job(task, tmp_path), "--ranks", 2)
    task.wait_for_pieces(tmp_path)
    job.send_signal(number)
    assert_stopped(job, tmp_path)


@pytest.mark.parametrize("target", ["mpiexec", "one rank"])
def test_a_signal_under_mpiexec_stops_every_rank(task, tmp_path, target):
    job = start(*long_job(task, tmp_path), mpi=3)
    task.wait_for_pieces(tmp_path)
    ranks = [each for each in psutil.Process(job.pid).children(recursive=True) if "python" in each.name()]
    (job if target == "mpiexec" else ranks[-1]).send_signal(signal.SIGTERM)
    assert_stopped(job, tmp_path)
    assert all(map(is_gone, ranks))


def test_it_stops_before_a_time_limit(task, tmp_path):
    assert "time limit" in pnw(*long_job(task, tmp_path), "--ranks", 1, "--time-limit", "0:03", expect=75).stderr


@pytest.mark.parametrize("mpi", [None, 2])
def test_no_rank_outlives_a_killed_launcher(task, tmp_path, mpi):
    job = start(*long_job(task, tmp_path), "--ranks", 2, mpi=mpi)
    task.wait_for_pieces(tmp_path)
    family = psutil.Process(job.pid).children(recursive=True)
    job.kill()
    wait_until(lambda: all(map(is_gone, family)), seconds=30)
    job.communicate()
    assert pnw_json("status", tmp_path)["state"] == "stopped"
