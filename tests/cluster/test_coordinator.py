from dataclasses import dataclass

import numpy as np

from pnw_hpc.backend import CPU
from pnw_hpc.cluster.local import local_crew
from pnw_hpc.cluster.pieces import Pieces
from pnw_hpc.cluster.worker import do
from pnw_hpc.features import Feature
from pnw_hpc.network import training
from pnw_hpc.web.architecture import Member
from pnw_hpc.web.jobs import Leg
from pnw_hpc.work.bench import Workbench
from pnw_hpc.work.job import Job, run_all


@dataclass(frozen=True)
class Sized(Job):
    size: int
    title = property(lambda self: ("sized", str(self.size)))
    priority = property(lambda self: self.size)

    def run(self, bench):
        return -self.size


def test_the_longest_job_goes_first_and_results_keep_their_order():
    with local_crew(np.zeros((1, 1), np.uint8), None, 0, "cpu", 1) as crew:
        assert run_all(crew, [Sized(size) for size in (2, 9, 4)]) == [-2, -9, -4]
    assert [event.name for event in crew.events] == ["9", "4", "2"]


def test_a_long_training_is_saved_leg_by_leg(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "LEG_OPERATIONS", 1)
    random = np.random.default_rng(0)
    images, targets = random.integers(0, 256, (1500, 30), np.uint8), random.integers(0, 5, 1500)
    bench, pieces = Workbench(images, tmp_path, 0, CPU, 1, lambda: None), Pieces(tmp_path, "")

    def train():
        progress, reused = training.Progress(8), []
        while not progress.done:
            trainee = training.Trainee(np.arange(1500), targets, 5, (0,), progress)
            done = do([Leg(Member(0, 0, 0), 0, Feature("pixels"), images.shape, trainee)], bench, pieces)
            progress, reused = done.results[0].progress, reused + done.reused
        return progress.network.w1, reused

    weights, reused = train()
    assert len(reused) > 2
    assert not any(reused)
    max(tmp_path.glob("networks-*"), key=lambda piece: piece.stat().st_mtime_ns).unlink()
    again, reused = train()
    assert reused == [True] * (len(reused) - 1) + [False]
    assert (again == weights).all()
