"""Go on with whatever a run folder was last doing."""

from pnw_hpc.cluster.coordinator import Watcher
from pnw_hpc.cluster.identity import read_record
from pnw_hpc.cluster.learn import LessonRequest, learn_run
from pnw_hpc.cluster.outcome import Outcome
from pnw_hpc.cluster.ranks import Ranks
from pnw_hpc.cluster.run import train_run
from pnw_hpc.cluster.run_folder import RunFolder
from pnw_hpc.errors import InputError


def resume_run(folder: RunFolder, ranks: Ranks, watcher: Watcher) -> Outcome:
    if pending := folder.read(folder.pending):
        del pending["format_version"]
        return learn_run(LessonRequest(**pending), folder, ranks, watcher)
    if folder.pending.exists():
        raise InputError(f"{folder.pending} is damaged. Give the pnw learn command again.")
    record = read_record(folder)
    if record is None:
        raise InputError(
            f"{folder.path} holds no readable {folder.record.name}. Give the folder that --out named, "
            "or give the run's pnw train command again."
        )
    return train_run(record.request, folder, ranks, watcher)
