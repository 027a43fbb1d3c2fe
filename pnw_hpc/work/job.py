"""A job holds all that its result depends on, besides the images, so it can run on any rank and in any order."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Any, ClassVar, Protocol, Self

from pnw_hpc.backend import Device
from pnw_hpc.work.bench import Workbench

type Trace = Sequence[tuple[str, float, int]]  # (phase, share of the job's time gone, images still wrong)


class Job[Result](ABC):
    """Each kind of job is a frozen dataclass."""

    saved_as: ClassVar[type | None] = None  # the result's type, if a resumed run should find it again
    may_park: ClassVar[bool] = False  # its result's large arrays only go into other jobs, or through `Crew.fetch`

    @abstractmethod
    def run(self, bench: Workbench) -> Result: ...

    @property
    @abstractmethod
    def title(self) -> tuple[str, str]:
        """The stage of the run, and the job's name within it."""

    @property
    def priority(self) -> float:
        """The highest goes first."""
        return 0

    def trace(self, result: Result) -> Trace:
        return ()

    @property
    def inputs_key(self) -> Hashable:
        """Jobs with one key share work that a rank does only once."""
        return None

    @property
    def table_key(self) -> Hashable:
        """Jobs with one key share more work if a rank does them in a row."""
        return None

    @property
    def stack_key(self) -> Hashable:
        """Jobs with one key, other than None, can run together on a GPU."""
        return None

    @classmethod
    def stack_size(cls, jobs: Sequence[Self], device: Device) -> int:
        return 1

    @classmethod
    def run_stack(cls, jobs: Sequence[Self], bench: Workbench) -> list[Result]:
        return [job.run(bench) for job in jobs]


type Follow = Callable[[Any, Any], Iterable[Job[Any]]]  # (a job, its result) -> the jobs that can start now


class Crew(Protocol):
    """Whoever does the jobs."""

    @property
    def size(self) -> int: ...

    def run(self, jobs: Iterable[Job[Any]], follow: Follow) -> None:
        """Return when these jobs, and all that follow from them, are done."""

    def fetch[Thing](self, thing: Thing) -> Thing:
        """The same thing, with the arrays that the workers had kept back."""

    def say(self, line: str) -> None:
        """Tell the user."""

    def advance(self, stage: str, done: int, total: int) -> None:
        """Show progress."""


def run_all[Result](crew: Crew, jobs: Sequence[Job[Result]]) -> list[Result]:
    """Independent jobs of one stage, with their results in order."""
    results: dict[int, Result] = {}

    def collect(job: Job[Result], result: Result) -> list[Job[Any]]:
        results[id(job)] = result
        crew.advance(job.title[0], len(results), len(jobs))
        return []

    crew.run(jobs, collect)
    return [results[id(job)] for job in jobs]
