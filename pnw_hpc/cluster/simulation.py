"""Ranks on a simulated clock, to try the real coordinator at a size for which there is no machine at hand."""

import heapq
import itertools
import pickle
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from pnw_hpc.backend import CPU
from pnw_hpc.cluster.ranks import IDLE_PROBE_SECONDS, PROBE_SECONDS
from pnw_hpc.cluster.worker import Done
from pnw_hpc.work.job import Job

type Perform = Callable[[int, Job[Any]], tuple[Any, float]]  # (a rank, its job) -> the result, and the seconds it takes


@dataclass(frozen=True)
class Link:
    """What a message costs the coordinator, which sends and receives one at a time."""

    seconds: float
    bytes_per_second: float

    def cost(self, message: object) -> float:
        buffers: list[pickle.PickleBuffer] = []
        size = len(pickle.dumps(message, 5, buffer_callback=buffers.append))
        return self.seconds + (size + sum(buffer.raw().nbytes for buffer in buffers)) / self.bytes_per_second


class SimulatedRanks:
    """All the time that the caller spends outside these methods is the coordinator's own, and goes on the clock."""

    def __init__(
        self, count: int, perform: Perform, link: Link | None, stopwatch: Callable[[], float] = time.thread_time
    ) -> None:
        """Without a link, messages are free."""
        self.devices = dict.fromkeys(range(count), CPU)
        self.own_seconds = self.message_seconds = self.job_seconds = 0.0
        self._perform, self._link, self._stopwatch = perform, link, stopwatch
        self._clock, self._resumed = 0.0, stopwatch()
        self._answers: list[tuple[float, int, int, Done]] = []
        self._idle_since = dict.fromkeys(range(count), -1.0)
        self._tickets = itertools.count()

    def now(self) -> float:
        paused = self._stopwatch()
        self.own_seconds += paused - self._resumed
        self._clock += paused - self._resumed
        self._resumed = paused
        return self._clock

    def send(self, number: int, order: Sequence[Job[Any]]) -> None:
        # The rank starts when it next probes, which is half its pause away on average.
        long_idle = self.now() - self._idle_since[number] > 100 * PROBE_SECONDS
        self._carry(number, order, 0.0)
        start = self._clock + bool(number and self._link) * (IDLE_PROBE_SECONDS if long_idle else PROBE_SECONDS) / 2
        results, times = zip(*(self._perform(number, job) for job in order), strict=True)
        self.job_seconds += sum(times)
        done = Done(list(results), [False] * len(order), sum(times), 0.0)
        heapq.heappush(self._answers, (start + done.seconds, next(self._tickets), number, done))
        self._resumed = self._stopwatch()

    def receive(self) -> tuple[int, Done]:
        ready, _, number, done = heapq.heappop(self._answers)
        pause = PROBE_SECONDS if ready > self.now() else 0.0  # an answer that is waiting is found at once
        self._clock = max(self._clock, ready)
        self._carry(number, done, pause)
        self._idle_since[number] = self._clock
        self._resumed = self._stopwatch()
        return number, done

    def _carry(self, number: int, message: object, pause: float) -> None:
        if number and self._link:  # rank 0's worker is a thread of the coordinator
            seconds = pause + self._link.cost(message)
            self.message_seconds += seconds
            self._clock += seconds
