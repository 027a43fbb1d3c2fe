"""Which jobs a web needs next, given those that are finished.

Each group goes its own way: train its members, check it, retrain those that must change, until it is settled. What
comes next depends only on results, never on their order, so any number of ranks makes the same web.

A large group need not wait for all that. Once its first half, the scouts, are trained, it is checked. The last member
then learns the rows on which they may all be wrong along with its load, and the group is settled with no repair.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pnw_hpc.features import PIXELS, Feature
from pnw_hpc.network.nudging import Floors
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress, Trainee
from pnw_hpc.web.architecture import Architecture, Group, LabelSet, Member
from pnw_hpc.web.jobs import Check, Leg, Trained
from pnw_hpc.web.loads import plan_loads
from pnw_hpc.web.model import Voter, Web
from pnw_hpc.web.repair import Findings, plan_repair
from pnw_hpc.web.settings import Settings
from pnw_hpc.work.examples import Examples

FEWEST_TO_SCOUT = 8  # members. Fewer scouts would agree on too many wrong labels.
CHECK_ROWS = 16_384  # at most, in one job
RECORDED = (
    "hidden",
    "epochs",
    "wide",
    "sgd_accuracy",
    "gdt_accuracy",
    "tunneling_steps",
    "legs",
    "isolated",
)  # of a Progress


@dataclass
class MemberState:
    feature: Feature
    load: Indices
    progress: Progress
    repairs: int = 0
    floors: Floors | None = None  # for every row, until the network first changes

    @property
    def voter(self) -> Voter:
        assert self.progress.network is not None
        return Voter(self.feature, self.progress.network)

    def record(self) -> dict[str, float]:
        own = {"load": len(self.load), "repairs": self.repairs}
        return {name: getattr(self.progress, name) for name in RECORDED} | own


@dataclass
class GroupState:
    label_set: LabelSet
    home: Indices  # the first load, which every member has to learn
    members: list[Member]
    unchecked: Indices | None = None  # if set, the group as it stands is known to be safe on all other rows
    round: int = 0
    waiting: int = 0  # members that are not trained yet
    scouts: int = 0  # those among them that the last member waits for
    checking: int = 0  # jobs
    closing: bool = False  # no check is needed after the members that are training
    findings: list[Findings] = field(default_factory=list)


def plan_web(settings: Settings, features: Mapping[str, Feature], examples: Examples, task: int = 0) -> "Schedule":
    """The schedule of a web that knows nothing yet."""
    architecture, label_count = settings.architecture, len(examples.label_values)
    loads = plan_loads(architecture, examples.audit.distinct, examples.labels, label_count, settings.seed)
    groups = {
        group: GroupState(architecture.label_set(group.klass, label_count), load, architecture.members(group))
        for group, load in loads.items()
    }
    members = {
        member: MemberState(features[settings.features[member.feature]], state.home, settings.untrained())
        for state in groups.values()
        for member in state.members
    }
    return Schedule(architecture, settings.seed, examples, groups, members, task)


@dataclass
class Schedule:
    architecture: Architecture
    seed: int
    examples: Examples
    groups: dict[Group, GroupState]
    members: dict[Member, MemberState]
    task: int
    temperature: float = 1.0
    networks_done: int = 0  # those that have learnt their first load
    groups_settled: int = 0
    settled: list[GroupState] = field(default_factory=list)  # those that nobody has taken off this list yet
    _shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)

    def start(self) -> list[Leg | Check]:
        jobs: list[Leg | Check] = []
        for group, state in self.groups.items():
            state.closing = len(state.home) == len(self.examples.audit.distinct)
            untrained = [member for member in state.members if not self.members[member].progress.done]
            self.networks_done += len(state.members) - len(untrained)
            if len(untrained) >= FEWEST_TO_SCOUT and not state.closing and state.unchecked is None:
                state.scouts = len(state.members) // 2
                jobs += self._train(state, untrained)[:-1]
            else:
                jobs += self._train(state, untrained) if untrained else self._after_training(group)
        return jobs

    def trained(self, leg: Leg, result: Trained) -> list[Leg] | list[Check]:
        member, group = self.members[leg.member], Group(leg.member.klass, leg.member.group)
        member.progress, member.floors = result.progress, None
        if result.needs_pixels:
            member.feature = Feature(PIXELS)
        state = self.groups[group]
        if not member.progress.done:
            return [self._leg(state, leg.member)]
        self.networks_done += leg.round == 0
        state.waiting -= 1
        if self._is_scout(state, leg.member):
            state.scouts -= 1
            return [] if state.scouts else self._check(group, self._away(state), len(state.members) // 2)
        return [] if state.waiting else self._after_training(group)

    def checked(self, check: Check, findings: Findings) -> list[Leg] | list[Check]:
        state = self.groups[check.group]
        state.findings.append(findings)
        state.checking -= 1
        if state.checking:
            return []
        suspects = np.sort(np.concatenate([each.suspects for each in state.findings]))
        exposed = np.sort(np.concatenate([each.exposed for each in state.findings]))
        if not check.round:  # of the scouts
            last, state.closing = self.members[state.members[-1]], len(suspects) <= len(state.home)
            last.load = np.union1d(last.load, suspects) if state.closing else last.load
            return [self._leg(state, state.members[-1])]
        if len(suspects) and state.unchecked is not None:  # a repair has to know every exposed row
            state.unchecked = None
            return self._after_training(check.group)
        before = [self.members[member].load for member in state.members]
        after, state.closing = plan_repair(Findings(suspects, exposed), before, state.round)
        changed = []
        for member, old, new in zip(state.members, before, after, strict=True):
            if len(new) > len(old):
                own = self.members[member]
                own.load, own.progress, own.repairs = new, replace(own.progress, done=False), own.repairs + 1
                changed.append(member)
        return self._train(state, changed) if changed else self._after_training(check.group)

    def web(self) -> Web:
        return Web(
            labels=self.examples.label_values,
            label_names=self.examples.label_names,
            temperature=self.temperature,
            architecture=self.architecture,
            label_sets=tuple(self.groups[Group(klass, 0)].label_set for klass in range(self.architecture.classes)),
            seed=self.seed,
            voters={member: state.voter for member, state in self.members.items()},
            records={member: state.record() for member, state in self.members.items()},
        )

    def _train(self, state: GroupState, members: list[Member]) -> list[Leg]:
        state.waiting, state.unchecked = len(members), None
        return [self._leg(state, member) for member in members]

    def _leg(self, state: GroupState, member: Member) -> Leg:
        own, images = self.members[member], self.examples.images
        targets = state.label_set.targets(self.examples.labels[own.load])
        key, floors = (self.seed, *member, state.round), None if own.floors is None else own.floors[own.load]
        trainee = Trainee(own.load, targets, state.label_set.outputs, key, own.progress, floors)
        if own.feature.name not in self._shapes:
            self._shapes[own.feature.name] = (len(images), *own.feature.shape(images.shape[1:]))
        awaited = self._is_scout(state, member) if state.scouts else not state.closing
        return Leg(member, state.round, own.feature, self._shapes[own.feature.name], trainee, self.task, awaited)

    @staticmethod
    def _is_scout(state: GroupState, member: Member) -> bool:
        return state.scouts > 0 and member.feature < len(state.members) // 2

    def _after_training(self, group: Group) -> list[Check]:
        state = self.groups[group]
        if state.closing or not len(away := self._away(state)):
            state.closing = True
            self.groups_settled += 1
            self.settled.append(state)
            return []
        state.round += 1
        return self._check(group, away, len(state.members))

    def _away(self, state: GroupState) -> Indices:
        rows = self.examples.audit.distinct if state.unchecked is None else state.unchecked
        return np.setdiff1d(rows, state.home, assume_unique=True)

    def _check(self, group: Group, rows: Indices, members: int) -> list[Check]:
        state = self.groups[group]
        voters = tuple(self.members[member].voter for member in state.members[:members])
        parts = np.array_split(rows, -(-len(rows) // CHECK_ROWS))
        state.checking, state.findings = len(parts), []
        targets = (state.label_set.targets(self.examples.labels[part]) for part in parts)
        return [Check(group, state.round, *each, voters, self.task) for each in zip(parts, targets, strict=True)]
