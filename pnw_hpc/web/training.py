"""Train a web for each task: features, networks and repair."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from pnw_hpc.web.jobs import Check, Leg
from pnw_hpc.web.model import Web
from pnw_hpc.web.schedule import Schedule, plan_web
from pnw_hpc.web.settings import Settings
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.feature_jobs import fill_features, fit_features
from pnw_hpc.work.job import Crew, Job


def train_webs(crew: Crew, tasks: Sequence[Examples], settings: Settings) -> list[Web]:
    names = ", ".join(dict.fromkeys(settings.features))
    crew.say(f"Web {settings.architecture}, with {settings.hidden} hidden units, on {names}.")
    features = fit_features(crew, settings.features)
    fill_features(crew, features.values(), np.arange(len(tasks[0].images)))
    return run_schedules(crew, [plan_web(settings, features, examples, task) for task, examples in enumerate(tasks)])


def run_schedules(crew: Crew, schedules: Sequence[Schedule]) -> list[Web]:
    """All at once, so that every rank has work."""
    networks, groups = sum(len(each.members) for each in schedules), sum(len(each.groups) for each in schedules)

    def networks_done() -> int:
        return sum(each.networks_done for each in schedules)

    def follow(job: Leg | Check, result: Any) -> Iterable[Job[Any]]:
        repairing, schedule = networks_done() == networks, schedules[job.task]
        more = schedule.trained(job, result) if isinstance(job, Leg) else schedule.checked(job, result)
        if repairing:
            crew.advance("repair", sum(each.groups_settled for each in schedules), groups)
        else:
            crew.advance("networks", networks_done(), networks)
        return more

    jobs = [job for schedule in schedules for job in schedule.start()]
    crew.advance("networks", networks_done(), networks)
    crew.run(jobs, follow)
    return [schedule.web() for schedule in schedules]
