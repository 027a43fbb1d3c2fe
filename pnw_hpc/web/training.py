"""Train a web for each task: features, networks and repair."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pnw_hpc.web.jobs import Check, Leg
from pnw_hpc.web.model import Web
from pnw_hpc.web.rehearsal import Rehearse, plan_rehearsal
from pnw_hpc.web.schedule import Schedule, plan_web
from pnw_hpc.web.settings import Settings
from pnw_hpc.web.trial import choose_features
from pnw_hpc.work.examples import Examples, Labelled
from pnw_hpc.work.feature_jobs import fill_features, fit_features
from pnw_hpc.work.job import Crew, Job


def train_webs(
    crew: Crew, tasks: Sequence[Examples], settings: Settings, validation: Labelled | None = None
) -> list[Web]:
    rivals = (settings.features, *settings.rivals)
    features = fit_features(crew, (name for names in rivals for name in names))
    rows, held_out = np.arange(len(tasks[0].images)), np.arange(len(validation.images) if validation else 0)
    if settings.rivals:
        winner, *filled = choose_features(crew, rivals, features, tasks, validation, settings.seed)
        settings, rows, held_out = replace(settings, features=winner), *map(np.setdiff1d, (rows, held_out), filled)
    features = {name: features[name] for name in settings.features}
    crew.say(f"Web {settings.architecture}, with {settings.hidden} hidden units, on {', '.join(features)}.")
    fill_features(crew, features.values(), rows, held_out)
    schedules = [plan_web(settings, features, examples, task) for task, examples in enumerate(tasks)]
    rehearsals = [
        job
        for task, examples in enumerate([] if validation else tasks)
        for job in plan_rehearsal(features[settings.features[0]], examples, settings.untrained(), settings.seed, task)
    ]
    return run_schedules(crew, schedules, rehearsals)


def run_schedules(crew: Crew, schedules: Sequence[Schedule], rehearsals: Sequence[Rehearse] = ()) -> list[Web]:
    """All at once, so that every rank has work."""
    networks, groups = sum(len(each.members) for each in schedules), sum(len(each.groups) for each in schedules)

    def networks_done() -> int:
        return sum(each.networks_done for each in schedules)

    def follow(job: Leg | Check | Rehearse, result: Any) -> Iterable[Job[Any]]:
        repairing, schedule = networks_done() == networks, schedules[job.task]
        if isinstance(job, Rehearse):
            schedule.temperature = result.temperature
            return []
        more = schedule.trained(job, result) if isinstance(job, Leg) else schedule.checked(job, result)
        while schedule.settled:  # gather as the groups finish, so that the end does not wait for them all
            for member in schedule.settled.pop().members:
                schedule.members[member].progress = crew.fetch(schedule.members[member].progress)
        if repairing:
            crew.advance("repair", sum(each.groups_settled for each in schedules), groups)
        else:
            crew.advance("networks", networks_done(), networks)
        return more

    jobs = [job for schedule in schedules for job in schedule.start()]
    crew.advance("networks", networks_done(), networks)
    crew.run([*jobs, *rehearsals], follow)
    return [schedule.web() for schedule in schedules]
