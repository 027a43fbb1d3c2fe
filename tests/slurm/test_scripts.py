"""The scripts in slurm/, as they stand, and pnw straight under srun."""

import fcntl
import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from pnw_hpc.data.catalogue import catalogue
from pnw_hpc.store.model_file import read_model
from tests.running import command, pnw_json
from tests.slurm.jobs import SCRIPTS, SETTINGS, Job, slurm


def srun(*arguments):
    return subprocess.run(["srun", "-K1", *map(str, arguments)], capture_output=True, text=True, timeout=120)


def test_the_cpu_script(task, tmp_path):
    job = task.sbatch("cpu.sbatch", tmp_path / "a run")
    task.check_finished(job)
    assert "8 ranks on the CPU" in job.output()
    assert job.facts()["NodeList"] == "n[1-2]"


def test_ranks_read_a_model_file_where_locks_fail(task, tmp_path):
    """HDF5 would ask for a lock, which NFS may refuse as it is refused here."""
    run = shutil.copytree(task.data.parent / "run", tmp_path / "run")
    with (run / "model.h5").open("r+b") as model:
        fcntl.flock(model, fcntl.LOCK_EX)
        done = srun("--nodes=2", "--mpi=pmi2", *command("resume", run))
    assert "finished already" in done.stderr


def test_the_array_script(task, tmp_path):
    assert (SCRIPTS / "medmnist.txt").read_text().split() == list(catalogue())
    (tmp_path / "list").write_text(f"{task.data}\r\n\nmissing.npz")
    number = slurm("sbatch", "--parsable", SCRIPTS / "array.sbatch", "list", "runs", *SETTINGS, cwd=tmp_path)
    jobs = [Job(f"{number}_{i}", tmp_path / "runs/blobs", tmp_path / f"slurm-{number}_{i}.out") for i in range(1, 19)]
    task.check_finished(jobs[0])
    assert jobs[2].ends("FAILED")["ExitCode"] == "2:0"
    assert "There is no file" in jobs[2].output()
    jobs[-1].ends("COMPLETED")
    assert [run.name for run in (tmp_path / "runs").iterdir()] == ["blobs"]


def test_the_gpu_script_on_made_up_gpus(task, tmp_path):
    standin = Path(__file__).parents[1] / "gpu" / "standin"
    job = task.sbatch("gpu.sbatch", tmp_path / "run", PYTHONPATH=str(standin))
    job.ends("COMPLETED")
    assert "2 ranks on the GPU" in job.output()
    assert read_model(job.run / "model.h5").certificate.errors == 0


def test_srun_without_pmi_is_refused_before_anything_is_written(task, tmp_path):
    done = srun("--kill-on-bad-exit=0", "--nodes=2", *command("train", task.data, "--out", tmp_path / "run"))
    assert done.returncode == 2
    assert "srun --mpi=pmi2" in done.stderr
    assert not (tmp_path / "run").exists()


def test_no_request_of_mpi_can_overflow_slurms_pmi():
    """An address that is sent in segments fills them to the limit, unless it happens to compress well."""
    joining = "from pnw_hpc.cluster.world import join_world; join_world(2)"
    done = srun("--nodes=2", "--mpi=pmi2", "--export=ALL,PMI_DEBUG=1", "python", "-c", joining)
    assert done.returncode == 0
    assert "cmd=put" in done.stdout + done.stderr
    assert "value=segments" not in done.stdout + done.stderr


SLOW_TO_EXIT = """
import os, sys, time
from pnw_hpc.cli import main

class Slow:
    def __del__(self, sleep=time.sleep):
        sleep(2)

slow = Slow() if os.environ["PMI_RANK"] == "1" else None
sys.exit(main(sys.argv[1:]))
"""


@pytest.mark.parametrize(("flags", "status"), [(("--time-limit", "0:1"), 75), (("--arch", "9-1-1"), 2)])
def test_the_end_of_a_step_does_not_replace_the_exit_status(task, tmp_path, flags, status):
    """-K1 signals the other ranks when rank 0 exits, and srun reports the highest status."""
    train = "train", task.data, "--out", tmp_path / "run", *SETTINGS, *flags
    done = srun("--nodes=2", "--mpi=pmi2", "--export=ALL,FAULT=hold", "python", "-c", SLOW_TO_EXIT, *train)
    assert done.returncode == status, done.stderr


def test_doctor_tries_srun_inside_a_job(tmp_path):
    shown = slurm("salloc", "--quiet", "--nodes=2", *command("doctor"))
    assert re.search(r"ok +srun: srun joined two ranks of MPICH", shown)
    assert re.search(r"ok +Slurm: slurm.*main\*, spare", shown)

    (tmp_path / "profile.toml").write_text('mpi = "pmix"')
    found = pnw_json("doctor", expect=1, env=os.environ | {"PNW_PROFILE": str(tmp_path / "profile.toml")})
    (fault,) = (each for each in found["findings"] if each["cure"])
    assert 'mpi = "pmi2"' in fault["cure"]
