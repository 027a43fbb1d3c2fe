"""What fits in a GPU's memory."""

import math
from collections.abc import Sequence

from pnw_hpc.backend import Device
from pnw_hpc.network.corrector import MOST_LIFTED
from pnw_hpc.network.inputs import NARROW, WIDE
from pnw_hpc.network.training import Trainee

IMAGES_SHARE = 1 / 3  # of a GPU's memory. Larger data streams through it, and the rest is for stacks.


def stack_size(trainees: Sequence[Trainee], device: Device, images: int, shape: tuple[int, ...]) -> int:
    """How many of these trainees, which are of one kind, to train as one stack on `images` inputs of this shape.

    On a CPU one network fills the cache already, and training alone keeps its weights independent of the schedule.
    """
    if device.kind == "cpu":
        return 1
    first = trainees[0]
    longest, width = (
        max(len(trainee.rows) for trainee in trainees),
        WIDE if first.progress.wide or first.progress.epochs else NARROW,
    )
    hidden, outputs = first.progress.hidden, first.outputs
    room = (1 - IMAGES_SHARE) * device.memory / 4 - 4 * device.chunk  # in 4-byte values
    weights = 10 * width * hidden + 4 * math.prod(shape) * hidden  # with Adam's, trial and folded copies
    corrector = 4 * MOST_LIFTED**2 + 8 * MOST_LIFTED * (width + hidden + outputs)
    each = weights + corrector + (24 + 2 * outputs) * longest
    # The table of reduced images, which tunneling may copy, has a row for each image that any load uses.
    by_loads, by_images = room / (each + 2 * width * longest), (room - 2 * width * images) / each
    return max(1, min(len(trainees), int(max(by_loads, by_images))))
