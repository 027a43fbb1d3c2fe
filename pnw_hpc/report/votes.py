"""How each network of a web voted on one image."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass
from typing import Any, NamedTuple

from numpy.typing import NDArray

from pnw_hpc.web.architecture import EXPAT
from pnw_hpc.web.model import Web
from pnw_hpc.work.classifier import Classifier, map_batches

MOST_LISTED, MOST_DRAWN, MOST_TALLIED = 6, 1500, 5
LINE = 40  # cells across


class Vote(NamedTuple):
    kind: str  # right, answer (the model's, and wrong), other, or expat
    label: str


@dataclass(frozen=True)
class Votes:
    members: list[tuple[str, Vote]]  # of a small web: each network's feature and vote
    tally: list[tuple[Vote, int]]  # of a large one, commonest first
    cells: dict[str, str]  # of a large one: an SVG path for each kind of vote, with a unit square for each network
    width: int = 0
    height: int = 0


def member_votes(task: Classifier, image: NDArray[Any], right: int, answer: int) -> Votes | None:
    """`right` and `answer` are places. Only a web has members."""
    if not isinstance(task, Web):
        return None
    kinds = {answer: "answer", right: "right", EXPAT: "expat"}
    places = map_batches([task], image[None], task.member_labels)[0].ravel().tolist()
    votes = [
        Vote(kinds.get(place, "other"), "expat" if place == EXPAT else task.label_names[place]) for place in places
    ]
    if len(votes) <= MOST_LISTED:
        features = [task.voters[member].feature.name for member in task.architecture.members()]
        return Votes(list(zip(features, votes, strict=True)), [], {})
    tally = Counter(votes).most_common()
    if len(tally) > MOST_TALLIED:
        rest = sum(count for _, count in tally[MOST_TALLIED - 1 :])
        tally[MOST_TALLIED - 1 :] = [(Vote("rest", "other labels"), rest)]
    if len(votes) > MOST_DRAWN:
        return Votes([], tally, {})
    return Votes([], tally, *_cells(votes, task.architecture.features))


def _cells(votes: list[Vote], group_size: int) -> tuple[dict[str, str], int, int]:
    """In reading order, with a gap after each group."""
    stride = group_size + (group_size > 1)
    length = len(votes) // group_size * stride
    widest = min(max(math.isqrt(4 * length), 16), LINE)
    width = widest // stride * stride or min(stride, LINE)
    cells: defaultdict[str, str] = defaultdict(str)
    for number, vote in enumerate(votes):
        y, x = divmod(number // group_size * stride + number % group_size, width)
        cells[vote.kind] += f"M{x} {y}h.8"
    return dict(cells), width, y + 1
