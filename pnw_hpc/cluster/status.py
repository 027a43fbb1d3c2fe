"""Where a run stands: written by its coordinator, and read by anyone."""

import contextlib
import dataclasses
import os
import socket
import time
from dataclasses import dataclass, replace

from pnw_hpc.cluster.run_folder import LEASE_SECONDS, RunFolder
from pnw_hpc.errors import InputError, PNWError, Stopped


@dataclass(frozen=True)
class Status:
    state: str  # queued, running, stopped, failed or done
    networks: int = 0
    networks_done: int = 0
    stage: str = ""
    seconds_left: float | None = None  # in this stage, at its pace so far
    message: str = ""
    details: str = ""
    host: str = ""
    pid: int = 0
    slurm_job: str = ""


class StatusWriter:
    """Watches a coordinator. It writes at most once a second, which a shared file system can bear."""

    def __init__(self, folder: RunFolder, networks: int) -> None:
        job = os.environ.get("SLURM_JOB_ID", "")
        self.folder = folder
        self.status = Status("running", networks, host=socket.gethostname(), pid=os.getpid(), slurm_job=job)
        self._pace_from = time.monotonic(), 0
        self._write()

    def say(self, line: str) -> None:
        """Remarks are for the log alone."""

    def advance(self, stage: str, done: int, total: int) -> None:
        now, (since, done_then) = time.monotonic(), self._pace_from
        first_network = stage == "networks" and not self.status.networks_done and done > 0
        new_stage = stage != self.status.stage
        # Saved work comes back at once, and would flatter the pace.
        if new_stage or now - since < 0.01 * (done - done_then):
            self._pace_from = now, done
        left = None if new_stage or done <= done_then else round((now - since) * (total - done) / (done - done_then), 1)
        networks_done = done if stage == "networks" else self.status.networks_done
        self.status = replace(self.status, stage=stage, networks_done=networks_done, seconds_left=left)
        if new_stage or first_network or now - self._written >= 1:
            self._write()

    def finish(self, error: PNWError | None = None) -> None:
        self.status = replace(self.status, seconds_left=None)
        if error is None:
            self.status = replace(self.status, state="done", stage="", networks_done=self.status.networks)
        else:
            state = "stopped" if isinstance(error, Stopped) else "failed"
            self.status = replace(self.status, state=state, message=str(error), details=error.details)
        with contextlib.suppress(OSError, Stopped):  # the disk may be full, and the run's own outcome matters more
            self._write()

    def _write(self) -> None:
        self._written = time.monotonic()
        self.folder.write(self.folder.status, dataclasses.asdict(self.status))


def read_status(folder: RunFolder) -> Status:
    saved = folder.read(folder.status) or {}
    if not saved and not folder.record.exists() and not folder.model.exists():
        raise InputError(f"{folder.path} is not a run folder. Give the folder that --out named.")
    known = {field.name: saved[field.name] for field in dataclasses.fields(Status) if field.name in saved}
    status = Status(**{"state": "done" if folder.model.exists() else "stopped", **known})
    if _is_held(folder, status):
        return status if status.state == "running" else Status("running", status.networks, status.networks_done)
    if status.state == "running":
        return replace(status, state="stopped", seconds_left=None, message="Its job was killed.")
    return status


def _is_held(folder: RunFolder, status: Status) -> bool:
    import psutil

    beat = folder.heartbeat()
    if beat is None or time.time() - beat > LEASE_SECONDS:
        return False
    if status.state != "running" or status.host != socket.gethostname():
        return True
    try:
        return bool(psutil.Process(status.pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False
