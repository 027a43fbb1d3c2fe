"""pnw status"""

import dataclasses
import datetime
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
        line += f", with about {datetime.timedelta(seconds=round(status.seconds_left))} to go there"
    resumable = status.state in ("stopped", "failed")
    advice = f"Go on with: pnw resume {arguments.run}" if resumable else ""
    emit(arguments, dataclasses.asdict(status), f"{line}.", status.message, advice)
    return 0
