"""Progress on stderr: a live bar on a terminal, and a plain line now and then in a log."""

import os
import sys
import time
from typing import Any

from pnw_hpc.cli.output import remark
from pnw_hpc.cluster.launch import TERMINAL_VARIABLE

LINE_SECONDS = 10.0


class Lines:
    def __init__(self) -> None:
        self._began = self._printed = time.monotonic()
        self._last: tuple[str, int] | None = None

    def say(self, line: str) -> None:
        remark(line)

    def advance(self, stage: str, done: int, total: int) -> None:
        now = time.monotonic()
        if (done == total or now - self._printed >= LINE_SECONDS) and self._last != (stage, done):
            self._printed, self._last = now, (stage, done)
            remark(f"[{now - self._began:7.1f} s] {stage} {done}/{total}")

    def close(self) -> None:
        """A line is whole already."""


class Bars:
    def __init__(self, columns: int | None) -> None:
        self._columns, self._stage = columns, ""
        self._bar: Any = None

    def say(self, line: str) -> None:
        self.close()
        remark(line)

    def advance(self, stage: str, done: int, total: int) -> None:
        from tqdm import tqdm

        if self._bar is None or (stage, total) != (self._stage, self._bar.total):
            self.close()
            layout = "{desc:<12} {bar} {n_fmt}/{total_fmt} [{elapsed}<{remaining}]"
            self._bar, self._stage = tqdm(desc=stage, total=total, ncols=self._columns, bar_format=layout), stage
        self._bar.update(done - self._bar.n)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()
            self._bar = None


def open_progress() -> Lines | Bars:
    if TERMINAL_VARIABLE in os.environ:
        return Bars(int(os.environ[TERMINAL_VARIABLE]) or None)
    return Bars(None) if sys.stderr.isatty() else Lines()
