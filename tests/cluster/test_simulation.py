from dataclasses import dataclass

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pnw_hpc.cluster.coordinator import Coordinator
from pnw_hpc.cluster.ranks import IDLE_PROBE_SECONDS, PROBE_SECONDS
from pnw_hpc.cluster.simulation import Link, SimulatedRanks
from pnw_hpc.work.job import Job, run_all


@dataclass(frozen=True)
class Wait(Job):
    seconds: float
    cargo: object = None
    title = ("waits", "")

    @property
    def priority(self):
        return self.seconds

    def run(self, bench):
        raise AssertionError("a simulated job never runs")


def simulated(count, link=None, stopwatch=lambda: 0.0):
    return SimulatedRanks(count, lambda rank, job: (job.seconds, job.seconds), link, stopwatch)


@given(st.lists(st.integers(1, 50), min_size=1, max_size=60), st.integers(1, 9))
def test_independent_jobs_take_as_long_as_longest_first_by_hand(times, count):
    ends = [0] * count
    for seconds in sorted(times, reverse=True):
        ends[ends.index(min(ends))] += seconds
    ranks = simulated(count)
    assert run_all(Coordinator(ranks), [Wait(seconds) for seconds in times]) == times
    assert (ranks.now(), ranks.job_seconds) == (max(ends), sum(times))


def test_the_coordinators_own_time_delays_what_follows():
    spent = [0.0]

    def follow(job, _):
        spent[0] += 2
        return [Wait(1)] if job.seconds == 10 else []

    ranks = simulated(2, stopwatch=lambda: spent[0])
    Coordinator(ranks).run([Wait(10), Wait(9)], follow)
    # The answer at 10 waits until 11. Its follower starts at 13, ends at 14, and is dealt with by 16.
    assert (ranks.now(), ranks.own_seconds) == (16, 6)


def test_messages_are_carried_one_at_a_time_and_rank_0_needs_none():
    ranks = simulated(3, Link(seconds=0.5, bytes_per_second=1e6))
    run_all(Coordinator(ranks), [Wait(10, np.zeros(2_000_000, np.uint8)) for _ in range(3)])
    sends, answers = 2 * 2.5, 2 * (0.5 + PROBE_SECONDS)
    assert ranks.message_seconds == pytest.approx(sends + answers, abs=0.001)
    assert ranks.now() == pytest.approx(sends + IDLE_PROBE_SECONDS / 2 + 10 + answers / 2, abs=0.001)
