"""pnw train"""

from argparse import Namespace
from typing import TYPE_CHECKING

from pnw_hpc.cli.fuzzy_flags import FUZZY_FLAGS, refuse_idle_flags
from pnw_hpc.cli.ranked import run_on_ranks

if TYPE_CHECKING:
    from pnw_hpc.cluster.coordinator import Watcher
    from pnw_hpc.cluster.outcome import Outcome
    from pnw_hpc.cluster.ranks import Ranks
    from pnw_hpc.cluster.request import Request


def run(arguments: Namespace) -> int:
    def task(ranks: "Ranks", watcher: "Watcher") -> "Outcome":
        from pnw_hpc.cluster.run import train_run
        from pnw_hpc.cluster.run_folder import RunFolder

        return train_run(request_from(arguments), RunFolder(arguments.out), ranks, watcher)

    return run_on_ranks(arguments, arguments.out, task)


def request_from(arguments: Namespace) -> "Request":
    from pnw_hpc.cluster.request import Request
    from pnw_hpc.fuzzy.settings import FuzzyChoices
    from pnw_hpc.web.settings import Choices

    refuse_idle_flags(arguments)
    if arguments.method == "fuzzy":
        own = {name: getattr(arguments, name) for name in (*FUZZY_FLAGS, "features", "effort", "seed", "findings")}
        return Request(arguments.data, arguments.size, arguments.splits, FuzzyChoices.parse(**own))
    flags = {name: getattr(arguments, name) for name in ("hidden", "preset", "seed", "findings", "effort")}
    choices = Choices.parse(arguments.arch, arguments.features, **flags)
    return Request(arguments.data, arguments.size, arguments.splits, choices)
