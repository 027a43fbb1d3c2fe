"""pnw requeue"""

import signal
from argparse import Namespace

from pnw_hpc.cli.output import emit
from pnw_hpc.cluster.run_folder import RunFolder
from pnw_hpc.cluster.slurm import this_job
from pnw_hpc.cluster.slurm_note import requeue
from pnw_hpc.errors import InputError


def run(arguments: Namespace) -> int:
    if not this_job():
        raise InputError("This is not a Slurm job. pnw requeue belongs in a batch script; here, use pnw resume.")
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # which the requeue itself sends, and the time limit may
    status: int = arguments.status
    outcome = requeue(RunFolder(arguments.run), this_job(), status) if status else "The run has ended well."
    emit(arguments, {"message": outcome}, outcome)
    return status
