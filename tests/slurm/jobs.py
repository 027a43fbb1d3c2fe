"""Queue jobs, and follow them without the code under test."""

import json
import os
import re
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from pnw_hpc.store.model_file import read_model
from tests.running import pnw_json

SCRIPTS = Path(__file__).parents[2] / "slurm"
SETTINGS = ("--arch", "2-3-3", "--hidden", "24", "--features", "pixels")
NETWORKS = 18
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT", "PREEMPTED", "NODE_FAIL")


def slurm(*command, **options):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=120, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


@dataclass
class Job:
    number: str
    run: Path
    log: Path

    def facts(self):
        return dict(re.findall(r"(\w+)=(\S*)", slurm("scontrol", "show", "job", self.number)))

    def output(self):
        return self.log.read_text() if self.log.exists() else ""

    def status(self):
        return pnw_json("status", self.run)

    def wait(self, condition):
        deadline = time.monotonic() + 200
        while not condition():
            assert time.monotonic() < deadline, (self.facts(), self.output())
            time.sleep(0.2)

    def wait_until_held(self, start=0, node="*"):
        """Returns the process numbers of the waiting ranks."""
        pattern = f"held-{start}-{node}-*"
        self.wait(lambda: any(self.run.glob(pattern)) or self.facts()["JobState"] in ENDED)
        assert any(self.run.glob(pattern)), self.output()
        return [int(file.name.rpartition("-")[2]) for file in self.run.glob(pattern)]

    def ends(self, state, restarts=0):
        self.wait(lambda: self.facts()["JobState"] in ENDED)
        facts = self.facts()
        assert (facts["JobState"], int(facts["Restarts"])) == (state, restarts), self.output()
        assert "Traceback" not in self.output()
        return facts


@dataclass
class Task:
    data: Path
    weights: str  # of an undisturbed run

    def submit(self, run, *flags, **variables):
        """Without flags, a rank on each node."""
        flags = flags or ("--nodes", 2)
        queued = pnw_json("submit", self.data, "--out", run, *SETTINGS, *flags, env=os.environ | variables)
        return Job(queued["slurm_job"], run, Path(queued["log"]))

    def sbatch(self, script, run, *options, **variables):
        command = ["sbatch", "--parsable", *options, SCRIPTS / script, self.data, run, *SETTINGS]
        number = slurm(*command, cwd=run.parent, env=os.environ | variables)
        return Job(number, run, run.parent / f"slurm-{number}.out")

    def check_finished(self, job, restarts=0, reused=None):
        job.ends("COMPLETED", restarts)
        assert read_model(job.run / "model.h5").weights_sha256 == self.weights
        assert json.loads((job.run / "pnw-status.json").read_text())["state"] == "done"
        if restarts if reused is None else reused:
            assert re.search(r"and \d+ reused", job.output()), job.output()
