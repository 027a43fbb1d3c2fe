"""Without validation data, scores are calibrated by a stand-in: a network that has not seen part of the images."""

from dataclasses import dataclass

import numpy as np

from pnw_hpc.backend import to_host
from pnw_hpc.features import Feature
from pnw_hpc.network.plain import softmax
from pnw_hpc.network.stack import Indices
from pnw_hpc.network.training import Progress, Trainee, train_leg
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.calibration import best_temperature
from pnw_hpc.work.examples import Examples
from pnw_hpc.work.job import Job

MOST_IMAGES, FEWEST_IMAGES = 6000, 50


@dataclass(frozen=True)
class Calibration:
    temperature: float


@dataclass(frozen=True)
class Rehearse(Job[Calibration]):
    feature: Feature
    trainee: Trainee
    held_out: Indices
    labels: Indices  # of those rows
    task: int
    saved_as = Calibration

    @property
    def title(self) -> tuple[str, str]:
        return "calibration", f"{self.task}/stand-in"

    def run(self, bench: Workbench) -> Calibration:
        inputs = bench.inputs(self.feature)
        network = train_leg(inputs, [self.trainee])[0].network
        assert network is not None
        logits = to_host(inputs.on_device(self.held_out, network.on(inputs.xp).logits))
        return Calibration(best_temperature(softmax(logits.astype(np.float64)), self.labels))


def plan_rehearsal(feature: Feature, examples: Examples, untrained: Progress, seed: int, task: int) -> list[Rehearse]:
    drawn = np.random.default_rng(seed).permutation(examples.audit.distinct)[:MOST_IMAGES]
    if len(drawn) < FEWEST_IMAGES or not untrained.epochs:  # a plain network's scores need no stretching
        return []
    held_out, rows = map(np.sort, np.split(drawn, [len(drawn) // 5]))
    trainee = Trainee(rows, examples.labels[rows], len(examples.label_values), (seed,), untrained)
    return [Rehearse(feature, trainee, held_out, examples.labels[held_out], task)]
