"""The coordinator: it hands jobs to the workers as they fall free, longest first."""

import heapq
import itertools
import math
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from pnw_hpc.backend import Device
from pnw_hpc.cluster.parking import fetched
from pnw_hpc.cluster.worker import Done
from pnw_hpc.work.job import Follow, Job, Trace

LOOK_AHEAD = 8  # jobs


class Workers(Protocol):
    """Real ranks, or simulated ones on a simulated clock."""

    devices: dict[int, Device]

    def send(self, number: int, order: Sequence[Job[Any]]) -> None: ...

    def receive(self) -> tuple[int, Done]: ...

    def now(self) -> float: ...


class Watcher(Protocol):
    def say(self, line: str) -> None: ...

    def advance(self, stage: str, done: int, total: int) -> None: ...


@dataclass(frozen=True)
class Event:
    """One job. The jobs of a stack share its time evenly."""

    rank: int
    stage: str
    name: str
    start: float  # seconds since the coordinator began
    end: float
    saving_seconds: float
    reused: bool
    trace: Trace


class Coordinator:
    def __init__(self, workers: Workers, *watchers: Watcher) -> None:
        self.workers, self.watchers = workers, watchers
        self.events: list[Event] = []
        self._began = workers.now()
        self._familiar: dict[int, set[Hashable]] = {}
        self._tables: dict[int, Hashable] = {}  # the last of each worker
        self._tickets = itertools.count()

    @property
    def size(self) -> int:
        return len(self.workers.devices)

    def fetch[Thing](self, thing: Thing) -> Thing:
        whole: Thing = fetched(thing)
        return whole

    def say(self, line: str) -> None:
        for watcher in self.watchers:
            watcher.say(line)

    def advance(self, stage: str, done: int, total: int) -> None:
        for watcher in self.watchers:
            watcher.advance(stage, done, total)

    def run(self, jobs: Iterable[Job[Any]], follow: Follow) -> None:
        waiting: list[tuple[float, int, Job[Any]]] = []
        idle, busy = sorted(self.workers.devices), {}  # taken from the end, so rank 0 is the last to get work
        while True:
            for job in jobs:
                heapq.heappush(waiting, (-job.priority, next(self._tickets), job))
            while waiting and idle:
                stack = self._take(waiting, idle[-1], len(idle))
                busy[idle[-1]] = stack
                self.workers.send(idle.pop(), stack)
            if not busy:
                return
            number, done = self.workers.receive()
            stack = busy.pop(number)
            idle.append(number)
            self._record(number, stack, done)
            jobs = [more for job, result in zip(stack, done.results, strict=True) for more in follow(job, result)]

    def _take(self, waiting: list[tuple[float, int, Job[Any]]], number: int, idle: int) -> list[Job[Any]]:
        """The first job, and on a GPU also its fair share of those that can run with it."""
        first, device = waiting[0][2], self.workers.devices[number]
        if first.stack_key is None:
            return [heapq.heappop(waiting)[2]]
        if device.kind == "cpu":
            return [self._take_familiar(waiting, number)]
        alike = sorted(entry for entry in waiting if entry[2].stack_key == first.stack_key)
        alike = alike[: math.ceil(len(alike) / idle)]
        alike = alike[: first.stack_size([entry[2] for entry in alike], device)]
        taken = {entry[1] for entry in alike}
        waiting[:] = sorted(entry for entry in waiting if entry[1] not in taken)
        return [entry[2] for entry in alike]

    def _take_familiar(self, waiting: list[tuple[float, int, Job[Any]]], number: int) -> Job[Any]:
        """Among jobs that are about as long as the first, one for which this worker has its inputs ready."""
        near = [heapq.heappop(waiting)]
        while waiting and len(near) < LOOK_AHEAD and waiting[0][2].priority >= 0.8 * near[0][2].priority:
            near.append(heapq.heappop(waiting))
        known = self._familiar.setdefault(number, set())
        own, others = self._tables.pop(number, None), set(self._tables.values())

        def ease(job: Job[Any]) -> tuple[bool, ...]:
            return job.table_key == own, job.inputs_key in known, job.table_key not in others

        chosen = max(near, key=lambda entry: ease(entry[2]))
        self._tables[number] = chosen[2].table_key
        for entry in near:
            if entry is not chosen:
                heapq.heappush(waiting, entry)
        known.add(chosen[2].inputs_key)
        return chosen[2]

    def _record(self, rank: int, stack: Sequence[Job[Any]], done: Done) -> None:
        start, each = self.workers.now() - self._began - done.seconds, done.seconds / len(stack)
        for place, (job, result, reused) in enumerate(zip(stack, done.results, done.reused, strict=True)):
            times = start + place * each, start + (place + 1) * each, done.saving_seconds / len(stack)
            self.events.append(Event(rank, *job.title, *times, reused, job.trace(result)))
