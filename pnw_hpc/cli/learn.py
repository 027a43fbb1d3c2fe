"""pnw learn"""

from argparse import Namespace
from typing import TYPE_CHECKING

from pnw_hpc.cli.ranked import run_on_ranks

if TYPE_CHECKING:
    from pnw_hpc.cluster.coordinator import Watcher
    from pnw_hpc.cluster.outcome import Outcome
    from pnw_hpc.cluster.ranks import Ranks


def run(arguments: Namespace) -> int:
    def task(ranks: "Ranks", watcher: "Watcher") -> "Outcome":
        from pnw_hpc.cluster.learn import LessonRequest, learn_run
        from pnw_hpc.cluster.run_folder import RunFolder

        request = LessonRequest(
            arguments.data, arguments.split, arguments.size, arguments.earlier, arguments.drop_missing
        )
        return learn_run(request, RunFolder(arguments.run), ranks, watcher)

    return run_on_ranks(arguments, arguments.run, task, brief=True)
