"""pnw restore"""

from argparse import Namespace

from pnw_hpc.cli.output import counted, emit
from pnw_hpc.cluster.learn import restore_run
from pnw_hpc.cluster.run_folder import RunFolder


def run(arguments: Namespace) -> int:
    saved = restore_run(RunFolder(arguments.run))
    emit(
        arguments,
        saved.certificate.as_json() | {"weights_sha256": saved.weights_sha256},
        f"The other model is back, with its {counted(saved.certificate.samples, 'training image')}.",
        "The same command undoes this.",
    )
    return 0
