"""Teach trained webs new or corrected images, and retrain only the networks that must change.

A web keeps no list of its loads. An image is at home in any group of its class that is unanimous and right on it, so
asking the groups finds the homes again. An image without one moves in with the group that is nearest to being right.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import to_host
from pnw_hpc.network.nudging import Floors
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress
from pnw_hpc.web.architecture import Group, LabelSet
from pnw_hpc.web.model import Voter, Web
from pnw_hpc.web.schedule import RECORDED, GroupState, MemberState, Schedule
from pnw_hpc.web.training import run_schedules
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.feature_jobs import fill_features
from pnw_hpc.work.job import Crew, Job, run_all

LEARNT = MARGIN / 2  # the least margin that training leaves on a load


@dataclass(frozen=True)
class Ask(Job[NDArray[np.bool]]):
    """Which of these rows has a network learnt?"""

    voter: Voter
    rows: Indices
    targets: Indices

    @property
    def title(self) -> tuple[str, str]:
        return "homes", f"{len(self.rows)} rows"

    def run(self, bench: Workbench) -> NDArray[np.bool]:
        if not len(self.rows):
            return np.zeros(0, bool)
        inputs = bench.inputs(self.voter.feature)
        logits = inputs.on_device(self.rows, self.voter.network.on(inputs.xp).logits)
        return to_host(margins(logits, inputs.xp.asarray(self.targets)) >= LEARNT)


def teach_webs(
    crew: Crew, webs: Sequence[Web], tasks: Sequence[Examples], doubtful: Indices, floors: Floors
) -> list[Web]:
    """`tasks` hold all the images, old and new. On every row but the `doubtful` ones, the webs are right already.

    `floors` (tasks, N) are the margins of the last certificate.
    """
    features = {name: feature for web in webs for name, feature in web.features.items()}
    fill_features(crew, features.values(), np.arange(len(tasks[0].images)))
    schedules = []
    for task, (web, examples) in enumerate(zip(webs, tasks, strict=True)):
        rows = np.intersect1d(doubtful, examples.audit.distinct)
        grown = _with_labels(web, examples)
        # A margin is that of the image's best group, over the labels that there were.
        known = floors[task] * (grown is web and web.architecture.groups == 1)
        schedules.append(_schedule(crew, grown, examples, rows, task, known))
    return run_schedules(crew, schedules)


def _schedule(crew: Crew, web: Web, examples: Examples, doubtful: Indices, task: int, floors: Floors) -> Schedule:
    shape, groups, members = web.architecture, {}, {}
    distinct = examples.audit.distinct
    own = [distinct[each.holds(examples.labels[distinct])] for each in web.label_sets]
    # Where a class is one group, that is the home of all the old images.
    asked = own if shape.groups > 1 else [np.intersect1d(rows, doubtful) for rows in own]
    targets = [each.targets(examples.labels[rows]) for each, rows in zip(web.label_sets, asked, strict=True)]
    jobs = [Ask(web.voters[each], asked[each.klass], targets[each.klass]) for each in shape.members()]
    answers = iter(run_all(crew, jobs))
    for klass, label_set in enumerate(web.label_sets):
        learnt = np.array([[next(answers) for _ in range(shape.features)] for _ in range(shape.groups)])  # (G, F, n)
        homes = _choose_homes(learnt, np.random.default_rng(web.seed))
        own_floors = floors * label_set.holds(examples.labels)
        for number in range(shape.groups):
            group, at_home = Group(klass, number), homes == number
            home = asked[klass][at_home] if shape.groups > 1 else own[klass]
            groups[group] = GroupState(label_set, home, shape.members(group), unchecked=doubtful)
            for member in shape.members(group):
                record, voter = web.records[member], web.voters[member]
                done = bool(learnt[number, member.feature, at_home].all())
                past: dict[str, Any] = {name: record[name] for name in RECORDED}
                progress = Progress(network=voter.network, done=done, nudged=True, **past)
                members[member] = MemberState(voter.feature, home, progress, int(record["repairs"]), own_floors)
    return Schedule(shape, web.seed, examples, groups, members, task, web.temperature)


def _choose_homes(learnt: NDArray[np.bool], random: np.random.Generator) -> Indices:
    """(G, F, n) -> (n,): a group with the most members that have learnt the image, by lot among equals."""
    homes: Indices = (learnt.sum(axis=1) + 0.5 * random.random(learnt[:, 0].shape, np.float32)).argmax(axis=0)
    return homes


def _with_labels(web: Web, examples: Examples) -> Web:
    """Give each new label an output, in the class of the label below it. No answer changes until it is trained."""
    if len(examples.label_values) == len(web.labels):
        return web
    places = np.searchsorted(examples.label_values, web.labels)  # of the old labels
    edges = [0, *(int(places[each.first]) for each in web.label_sets[1:]), len(examples.label_values)]
    grown = [LabelSet(edges[k], edges[k + 1] - edges[k], each.has_expat) for k, each in enumerate(web.label_sets)]
    voters = {}
    for member, voter in web.voters.items():
        old, new, network = web.label_sets[member.klass], grown[member.klass], voter.network
        kept = [*new.targets(places[old.first : old.first + old.count]), *[new.count] * old.has_expat]
        # The mean of the old logits cannot lead them, and 1 less than that trails by a safe margin.
        w2 = np.repeat(network.w2.mean(axis=1, keepdims=True), new.outputs, axis=1)
        b2 = np.full(new.outputs, network.b2.mean() - 1, network.b2.dtype)
        w2[:, kept], b2[kept] = network.w2, network.b2
        voters[member] = Voter(voter.feature, Network(network.w1, network.b1, w2, b2))
    return replace(web, labels=examples.label_values, label_sets=tuple(grown), voters=voters)
