"""Read a run's history: the jobs of each call of train, resume or learn."""

import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pnw_hpc.cluster.coordinator import Event

MOST_CALLS_SHOWN = 3
LARGEST = 1e12  # of any time or count


@dataclass(frozen=True)
class Call:
    number: int  # its line, from 1
    events: list[Event]

    @property
    def seconds(self) -> float:
        return max(event.end for event in self.events)


@dataclass(frozen=True)
class History:
    calls: list[Call]  # those that did any job
    damaged: int  # lines

    def shown(self) -> list[Call]:
        """All of a few calls. Of more, the first, the longest and the last."""
        if len(self.calls) <= MOST_CALLS_SHOWN:
            return self.calls
        longest = max(self.calls, key=lambda call: call.seconds)
        return list({call.number: call for call in (self.calls[0], longest, self.calls[-1])}.values())


def read_history(path: Path) -> History:
    try:
        lines = path.read_bytes().splitlines()
    except OSError:
        lines = []
    calls, damaged = [], 0
    for number, line in enumerate(lines, start=1):
        try:
            events = [_event(*each[: len(fields(Event))]) for each in json.loads(line)]
        except (ValueError, TypeError, LookupError, OverflowError, RecursionError):
            damaged += 1
        else:
            calls += [Call(number, events)] * bool(events)
    return History(calls, damaged)


def _event(rank: Any, stage: Any, name: Any, start: Any, end: Any, saving: Any, reused: Any, trace: Any) -> Event:
    steps = [(str(phase), min(_amount(share), 1), int(_amount(wrong))) for phase, share, wrong in trace]
    start = _amount(max(start, 0))  # it is reckoned back from the end, by another rank's clock
    times = start, start + _amount(max(end, 0) - start), _amount(saving)
    return Event(int(_amount(rank)), str(stage), str(name), *times, bool(reused), steps)


def _amount(value: float) -> float:
    if not 0 <= value < LARGEST:
        raise ValueError(f"{value} is no time or count")
    return value
