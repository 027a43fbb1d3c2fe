"""The chart of what each rank did when."""

import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

from pnw_hpc.report.charts import SIDE, Axis, Tick, thinned
from pnw_hpc.report.history import Call

MOST_LANES, MOST_CELLS, MOST_TICKS = 64, 16_000, 8


class Stage(NamedTuple):
    name: str
    jobs: int
    seconds: float  # summed over the ranks
    path: str  # SVG: level strokes, at y = the lane


@dataclass(frozen=True)
class Timeline:
    stages: list[Stage]  # in the order in which they began
    ranks: int
    lanes: int
    columns: int
    busy: float  # share of the ranks' time
    across: list[Tick]
    down: list[Tick]


def timeline(call: Call) -> Timeline:
    """Jobs are painted onto a grid, so that the size of the chart does not grow with their number."""
    ranks = sorted({event.rank for event in call.events})
    shown = thinned(ranks, MOST_LANES)
    columns, time = min(SIDE // 2, MOST_CELLS // len(shown)), Axis(0, call.seconds)
    grid: dict[int, list[str | None]] = {rank: [None] * columns for rank in shown}
    durations: defaultdict[str, list[float]] = defaultdict(list)
    for event in sorted(call.events, key=lambda event: event.start):
        durations[event.stage].append(event.end - event.start)
        if event.rank in grid:
            first, stop = (round(columns * time.share(moment)) for moment in (event.start, event.end))
            first = min(first, columns - 1)
            length = max(stop - first - (stop - first > 5), 1)  # a gap parts long jobs, and short ones stay visible
            grid[event.rank][first : first + length] = [event.stage] * length
    paths: defaultdict[str | None, str] = defaultdict(str)
    for lane, cells in enumerate(grid.values()):
        x = 0
        for stage, run in itertools.groupby(cells):
            length = len(list(run))
            paths[stage] += f"M{x} {lane}h{length}"
            x += length
    stages = [Stage(name, len(own), sum(own), paths[name]) for name, own in durations.items()]
    lanes = range(0, len(shown), -(-len(shown) // MOST_TICKS))
    down = [Tick(round(100 * (lane + 0.5) / len(shown), 2), str(shown[lane])) for lane in lanes]
    busy = sum(stage.seconds for stage in stages) / (len(ranks) * call.seconds or 1)
    return Timeline(stages, len(ranks), len(shown), columns, min(busy, 1), time.time_ticks(), down)
