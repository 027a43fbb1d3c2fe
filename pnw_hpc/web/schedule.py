"""Which jobs a web needs next, given those that are finished.

Each group goes its own way: train its members, check it, retrain those that must change, until it is settled. What
comes next depends only on results, never on their order, so any number of ranks makes the same web.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from pnw_hpc.features import PIXELS, Feature
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress, Trainee
from pnw_hpc.web.architecture import Group, LabelSet, Member
from pnw_hpc.web.jobs import Check, Leg, Trained
from pnw_hpc.web.loads import plan_loads
from pnw_hpc.web.model import Voter
from pnw_hpc.web.repair import Findings, plan_repair
from pnw_hpc.web.settings import Settings
from pnw_hpc.work.examples import Examples

CHECK_ROWS = 65_536  # at most, in one job


@dataclass
class MemberState:
    feature: Feature
    load: Indices
    progress: Progress
    repairs: int = 0

    @property
    def voter(self) -> Voter:
        assert self.progress.network is not None
        return Voter(self.feature, self.progress.network)

    def record(self) -> dict[str, float]:
        names = ("sgd_accuracy", "gdt_accuracy", "tunneling_steps", "legs", "isolated")
        return {name: getattr(self.progress, name) for name in names} | {
            "load": len(self.load),
            "repairs": self.repairs,
        }


@dataclass
class GroupState:
    label_set: LabelSet
    home: Indices  # the first load, which every member has learnt
    members: list[Member]
    round: int = 0
    waiting: int = 0  # jobs
    closing: bool = False  # no check is needed after the members that are training
    findings: list[Findings] = field(default_factory=list)

    @property
    def settled(self) -> bool:
        return self.closing and not self.waiting


class Schedule:
    def __init__(self, settings: Settings, features: Mapping[str, Feature], examples: Examples) -> None:
        rows, labels, label_count = examples.audit.distinct, examples.labels, len(examples.label_values)
        self.settings, self.rows, self.labels = settings, rows, labels
        count, *shape = examples.images.shape
        self._inputs_shapes = {name: (count, *each.shape(tuple(shape))) for name, each in features.items()}
        self._inputs_shapes[PIXELS] = examples.images.shape
        architecture = settings.architecture
        self.groups = {
            group: GroupState(
                architecture.label_set(group.klass, label_count),
                load,
                architecture.members(group),
                closing=len(load) == len(rows),
            )
            for group, load in plan_loads(architecture, rows, labels, label_count, settings.seed).items()
        }
        self.members = {
            member: MemberState(features[settings.features[member.feature]], state.home, Progress(settings.hidden))
            for state in self.groups.values()
            for member in state.members
        }
        self.networks_done = 0  # those that have learnt their first load
        self.groups_settled = 0

    def start(self) -> list[Leg]:
        return [leg for state in self.groups.values() for leg in self._train(state, state.members)]

    def trained(self, leg: Leg, result: Trained) -> list[Leg] | list[Check]:
        member, group = self.members[leg.member], Group(leg.member.klass, leg.member.group)
        member.progress = result.progress
        if result.needs_pixels:
            member.feature = Feature(PIXELS)
        state = self.groups[group]
        if not member.progress.done:
            return [self._leg(state, leg.member)]
        self.networks_done += leg.round == 0
        state.waiting -= 1
        self.groups_settled += state.settled
        return [] if state.waiting or state.closing else self._check(group)

    def checked(self, check: Check, findings: Findings) -> list[Leg] | list[Check]:
        state = self.groups[check.group]
        state.findings.append(findings)
        state.waiting -= 1
        if state.waiting:
            return []
        suspects = np.sort(np.concatenate([each.suspects for each in state.findings]))
        exposed = np.sort(np.concatenate([each.exposed for each in state.findings]))
        before = [self.members[member].load for member in state.members]
        after, state.closing = plan_repair(Findings(suspects, exposed), before, state.round)
        changed = []
        for member, old, new in zip(state.members, before, after, strict=True):
            if len(new) > len(old):
                own = self.members[member]
                own.load, own.progress, own.repairs = new, replace(own.progress, done=False), own.repairs + 1
                changed.append(member)
        legs = self._train(state, changed)
        if not legs and not state.closing:  # every suspect fell to a member that has it already
            return self._check(check.group)
        self.groups_settled += state.settled
        return legs

    def _train(self, state: GroupState, members: list[Member]) -> list[Leg]:
        state.waiting = len(members)
        return [self._leg(state, member) for member in members]

    def _leg(self, state: GroupState, member: Member) -> Leg:
        own = self.members[member]
        targets = state.label_set.targets(self.labels[own.load])
        key = (self.settings.seed, *member, state.round)
        trainee = Trainee(own.load, targets, state.label_set.outputs, key, own.progress)
        return Leg(member, state.round, own.feature, self._inputs_shapes[own.feature.name], trainee)

    def _check(self, group: Group) -> list[Check]:
        state = self.groups[group]
        state.round += 1
        state.findings = []
        voters = tuple(self.members[member].voter for member in state.members)
        away = np.setdiff1d(self.rows, state.home, assume_unique=True)
        parts = np.array_split(away, -(-len(away) // CHECK_ROWS))
        state.waiting = len(parts)
        return [Check(group, state.round, part, state.label_set.targets(self.labels[part]), voters) for part in parts]
