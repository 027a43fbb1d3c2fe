"""pnw status"""

import dataclasses
import datetime
import shlex
from argparse import Namespace

from pnw_hpc.cli.output import emit
from pnw_hpc.cluster.run_folder import RunFolder
from pnw_hpc.cluster.status import read_status


def run(arguments: Namespace) -> int:
    status = read_status(RunFolder(arguments.run))
    line = f"{status.state}: {status.networks_done:,} of {status.networks:,} networks done"
    if status.state == "running" and status.stage:
        line += f", now at the {status.stage}"
    if status.seconds_left is not None:
        line += f", with about {_clock(status.seconds_left)} to go there"
    limit = status.job_seconds_left
    advice = f"Go on with: pnw resume {shlex.quote(str(arguments.run))}"
    if status.slurm_job:
        advice += ", or queue it again as before"
    emit(
        arguments,
        dataclasses.asdict(status),
        f"{line}.",
        "" if limit is None else f"Job {status.slurm_job} has {_clock(limit)} until its time limit.",
        status.message,
        f"Log: {status.log}" if status.log else "",
        advice if status.state in ("stopped", "failed") else "",
    )
    return 0


def _clock(seconds: float) -> str:
    return str(datetime.timedelta(seconds=round(seconds)))
