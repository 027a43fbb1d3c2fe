"""Do one job on many image files, in threads where that helps."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from pnw_hpc.data.stored import Picture
from pnw_hpc.errors import InputError

MOST_THREADS = 8
THREADED_BYTES = range(16_000, 30_000_000)  # smaller files spend their time in Python, and larger ones fill memory
MOST_FAULTS, FAULT_SECONDS = 10, 2  # after one unreadable image, look this far for others


def for_each[T](work: Callable[[Picture], T], pictures: Sequence[Picture]) -> Iterator[T]:
    """The results in order. A failure names the first few unreadable images together."""

    def attempt(picture: Picture) -> T | InputError:
        try:
            return work(picture)
        except InputError as error:
            return InputError(str(error))  # without the traceback, which holds the pixels

    faults: list[InputError] = []
    deadline, threads = math.inf, _threads(pictures)
    with ThreadPoolExecutor(threads) as pool:
        for start in range(0, len(pictures), 4 * threads):
            for result in (pool.map if threads > 1 else map)(attempt, pictures[start : start + 4 * threads]):
                if isinstance(result, InputError):
                    faults.append(result)
                    deadline = min(deadline, time.monotonic() + FAULT_SECONDS)
                elif not faults:
                    yield result
            if len(faults) >= MOST_FAULTS or time.monotonic() > deadline:
                break
    if faults:
        raise InputError("\n".join(map(str, faults[:MOST_FAULTS])))


def _threads(pictures: Sequence[Picture]) -> int:
    if len(pictures) < 2:
        return 1
    sample = pictures[:: len(pictures) // 8 + 1]
    with suppress(OSError):  # the reader will name the file
        if sum(path.stat().st_size for one in sample for path in one.paths) // len(sample) in THREADED_BYTES:
            cores = getattr(os, "process_cpu_count", os.cpu_count)() or 1  # Python 3.12 has only the second
            return min(MOST_THREADS, cores, len(pictures))
    return 1
