"""The reasons to stop a run early: a signal, a time limit, or the death of what started it."""

import atexit
import os
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pnw_hpc.cluster.launch import PARENT_VARIABLE, catchable_signals
from pnw_hpc.errors import Stopped

LONGEST_LEAD = 30.0  # seconds before a time limit. Finished work is saved already, so stopping is quick.
ORPHAN_GRACE = 3.0


class Stop:
    def __init__(self) -> None:
        self.reason = ""
        self._at_once = False

    def request(self, reason: str) -> None:
        self.reason = self.reason or reason

    def check(self) -> None:
        if self.reason:
            raise Stopped(f"Stopped by {self.reason}.")

    def on_signals(self) -> None:
        for number in catchable_signals():
            signal.signal(number, lambda number, _: self._interrupt(signal.Signals(number).name))
            # Python drops its handlers as it exits, and the SIGTERM of srun -K1 would then replace the exit status.
            atexit.register(signal.signal, number, signal.SIG_IGN)

    def before(self, seconds: float) -> None:
        """Stop ahead of a limit that is so far away. The lead fits the limit, so a short job still gets work done."""
        signal.signal(signal.SIGALRM, lambda *_: self._interrupt("the time limit"))
        signal.setitimer(signal.ITIMER_REAL, max(seconds - min(LONGEST_LEAD, seconds / 6), 0.001))

    @contextmanager
    def at_once(self) -> Iterator[None]:
        """Around work in the main thread that never calls `check`, and that is safe to cut short."""
        self._at_once = True
        try:
            self.check()
            yield
        finally:
            self._at_once = False

    def with_parents(self) -> None:
        """No rank outlives its launcher, or the pnw process that started the launcher."""
        threading.Thread(target=self._watch_parents, daemon=True).start()

    def _interrupt(self, reason: str) -> None:
        self.request(reason)
        if self._at_once:
            self._at_once = False
            self.check()

    def _watch_parents(self) -> None:
        import psutil

        try:
            parents = [psutil.Process(pid) for pid in (os.getppid(), int(os.environ.get(PARENT_VARIABLE, 0))) if pid]
            while all(parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE for parent in parents):
                time.sleep(0.25)
        except psutil.NoSuchProcess:
            pass
        self.request("the end of the process that started it")
        time.sleep(ORPHAN_GRACE)
        os._exit(Stopped.exit_status)
