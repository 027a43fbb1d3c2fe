"""The chart of errors over time, through SGD, tunneling and repair."""

import math
from collections import defaultdict
from dataclasses import dataclass

from pnw_hpc.cluster.coordinator import Event
from pnw_hpc.report.charts import SIDE, Axis, Tick, line_path, thinned
from pnw_hpc.report.history import Call

MOST_NETWORKS, MOST_POINTS, MOST_CHECKS = 100, 12_000, 1000
WEB_STAGES = ("networks", "repair", "checks")
VOTE = "vote"


@dataclass(frozen=True)
class ErrorChart:
    lines: dict[str, str]  # an SVG path for each phase, with repair as one
    checks: str  # an SVG path of dots
    across: list[Tick]
    up: list[Tick]
    networks: int
    networks_drawn: int


def error_chart(call: Call) -> ErrorChart | None:
    """A line for each network. The height is log(1 + errors), so that both thousands and zero show."""
    traced = [event for event in call.events if event.trace and not event.reused]
    traced = [event for event in traced if event.stage in WEB_STAGES] or traced  # trials are not the model
    if not traced:
        return None
    moments = [_moment(event, share) for event in traced for _, share, _ in event.trace]
    time = Axis(min(moments), max(moments))
    most = max(1, *(wrong for event in traced for _, _, wrong in event.trace))
    height = Axis(math.log1p(most), 0)

    def point(event: Event, share: float, wrong: int) -> tuple[float, float]:
        return SIDE * time.share(_moment(event, share)), SIDE * height.share(math.log1p(wrong))

    checks = [point(event, share, wrong) for event in traced for phase, share, wrong in event.trace if phase == VOTE]
    legs = [event for event in traced if event.trace[0][0] != VOTE]
    names = list(dict.fromkeys(event.name for event in legs))
    drawn = set(thinned(names, MOST_NETWORKS))
    legs = thinned([event for event in legs if event.name in drawn], MOST_POINTS // 4)
    lines: defaultdict[str, str] = defaultdict(str)
    for event in legs:
        runs: list[tuple[str, list[tuple[float, float]]]] = []
        for phase, share, wrong in thinned(event.trace, MOST_POINTS // len(legs)):
            kind = "repair" if event.stage == "repair" else phase
            if not runs or runs[-1][0] != kind:
                runs.append((kind, runs[-1][1][-1:] if runs else []))  # a phase begins where the last one ended
            runs[-1][1].append(point(event, share, wrong))
        for kind, points in runs:
            lines[kind] += line_path(points) + "h0"  # so that a lone point shows
    marks = [0, *(10**power for power in range(len(str(most))))]
    return ErrorChart(
        dict(lines),
        "".join(line_path([each]) + "h0" for each in thinned(checks, MOST_CHECKS)),
        time.time_ticks(),
        [Tick(round(100 * height.share(math.log1p(mark)), 2), f"{mark:,}") for mark in marks],
        len(names),
        len(drawn),
    )


def _moment(event: Event, share: float) -> float:
    return event.start + share * (event.end - event.start)
