"""Train a whole web: features, networks and repair."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pnw_hpc.web.architecture import Member
from pnw_hpc.web.jobs import Check, Leg
from pnw_hpc.web.model import Web
from pnw_hpc.web.schedule import Schedule
from pnw_hpc.web.settings import Settings
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.feature_jobs import fill_features, fit_features
from pnw_hpc.work.job import Crew, Job

type Records = Mapping[Member, Mapping[str, float]]  # how each network's training went


@dataclass(frozen=True)
class TrainedWeb:
    web: Web
    records: Records


def train_web(crew: Crew, examples: Examples, settings: Settings) -> TrainedWeb:
    features = fit_features(crew, settings.features)
    fill_features(crew, features.values(), np.arange(len(examples.images)))
    schedule = Schedule(settings, features, examples)
    run_schedule(crew, schedule)
    web = Web(
        settings.architecture,
        settings.seed,
        examples.images.shape[1:],
        examples.label_values,
        examples.label_names,
        {member: state.voter for member, state in schedule.members.items()},
    )
    return TrainedWeb(web, {member: state.record() for member, state in schedule.members.items()})


def run_schedule(crew: Crew, schedule: Schedule) -> None:
    networks = len(schedule.members)

    def follow(job: Leg | Check, result: Any) -> Iterable[Job[Any]]:
        repairing = schedule.networks_done == networks
        more = schedule.trained(job, result) if isinstance(job, Leg) else schedule.checked(job, result)
        if repairing:
            crew.advance("repair", schedule.groups_settled, len(schedule.groups))
        else:
            crew.advance("networks", schedule.networks_done, networks)
        return more

    crew.advance("networks", 0, networks)
    crew.run(schedule.start(), follow)
