"""Training to zero errors, in legs. A leg is SGD and then tunneling, and most networks need only one.

After a leg that fails, a network tries in turn: the same again, for as long as that helps; more principal
directions; twice the hidden units; isolating units. Each remedy can be used only so often and the last always works,
so training ends. A leg does bounded work and leaves all its state in a `Progress`, which is what a run saves.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, module_of, to_host
from pnw_hpc.network.corrector import GENTLE_AIM
from pnw_hpc.network.generalising import generalise, push
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.isolation import UNITS_PER_IMAGE, isolate
from pnw_hpc.network.nudging import MOST_NUDGED, Floors, nudge
from pnw_hpc.network.plain import MARGIN, Network, margins
from pnw_hpc.network.reduction import SQUARED_LENGTH, Reduction
from pnw_hpc.network.sgd import descend
from pnw_hpc.network.stack import Indices, Loads, Stack, count_below, tightest
from pnw_hpc.network.tunneling import tunnel

type Note = Callable[[str, Indices], None]  # is told the phase, and how many images of each load are unlearnt

LEG_OPERATIONS = 1.5e12  # about 15 s of SGD on one core
MOST_TUNNELED = 2000  # with more unlearnt images than this, tunneling is hopeless
ALIGNED_UNITS = 4  # tensor cores want rows of 16 bytes, so a stack is padded with units that never fire
RECHECKED = 8  # the tightest images of each load, which are tried again on the folded network


@dataclass(frozen=True)
class Progress:
    """Where one network stands between legs."""

    hidden: int  # ordinary hidden units for the next leg
    network: Network | None = None
    done: bool = False
    wide: bool = False
    legs: int = 0
    setbacks: int = 0  # legs that failed on this load
    unlearnt: int = 0  # images below the margin after the last leg
    sgd_accuracy: float = 0.0  # on the load, after the first SGD phase
    gdt_accuracy: float = 0.0  # on the load, after the last leg
    tunneling_steps: int = 0
    isolated: int = 0  # images that have units of their own
    epochs: int = 0  # of regularised SGD, for a network that is to generalise
    scheduled: float = 0.0  # the share of those that is done
    nudged: bool = False  # the next leg tries a nudge, because only a few images may be new


@dataclass(frozen=True)
class Trainee:
    rows: Indices  # the load, ascending, with no two equal inputs under different targets
    targets: Indices
    outputs: int
    key: tuple[int, ...]  # seeds the network's own random stream
    progress: Progress
    floors: Floors | None = None  # under the network as it stands

    @property
    def kind(self) -> tuple[float, ...]:
        """Trainees of one kind can share a stack."""
        own = self.progress
        return self.outputs, own.hidden, own.wide, own.network is None, own.epochs, own.scheduled, own.nudged


def train_networks(inputs: Inputs, trainees: Sequence[Trainee]) -> list[Progress]:
    """Run legs, in stacks of one kind, until every network is done."""
    trainees = list(trainees)
    while waiting := [number for number, trainee in enumerate(trainees) if not trainee.progress.done]:
        alike = [number for number in waiting if trainees[number].kind == trainees[waiting[0]].kind]
        for number, progress in zip(alike, train_leg(inputs, [trainees[n] for n in alike]), strict=True):
            trainees[number] = replace(trainees[number], progress=progress)
    return [trainee.progress for trainee in trainees]


def train_leg(inputs: Inputs, trainees: Sequence[Trainee], note: Note = lambda phase, unlearnt: None) -> list[Progress]:
    """One leg for trainees of one kind."""
    first = trainees[0].progress
    if first.nudged:
        return [_nudged(inputs, trainee) for trainee in trainees]
    randoms = [np.random.default_rng([*trainee.key, trainee.progress.legs]) for trainee in trainees]
    reduction = inputs.reduction(first.wide, first.epochs > 0)
    loads = _stack_loads(inputs, trainees, reduction)
    stack = _starting_stack(trainees, reduction, randoms)

    few = np.array([_handover(trainee) for trainee in trainees])
    budget = LEG_OPERATIONS / (6 * stack.w1[0].size)  # in images

    def noted(unlearnt: Indices) -> None:
        inputs.pulse()
        note("sgd", unlearnt)

    if first.epochs:
        if first.scheduled < 1:
            share = generalise(stack, loads, first.epochs, first.scheduled, 2 * budget, randoms[0], noted)
            trainees = [replace(each, progress=replace(each.progress, scheduled=share)) for each in trainees]
            if share < 1:
                networks = _one_by_one(reduction.fold(stack, first.hidden))
                return [replace(each.progress, network=own) for each, own in zip(trainees, networks, strict=True)]
        reduction, loads = _into_minor_directions(reduction, stack, loads)
        margin = push(stack, loads, few // 16, 2 * budget, randoms[0], noted)
        stalled = np.zeros(len(trainees), bool)
    else:
        descent = descend(
            stack, loads, few, min(max(4, int(budget / loads.length)), 300), randoms[0], inputs.pulse, noted
        )
        margin, stalled = descent.margin, descent.stalled
    steps = np.zeros(len(trainees), np.int64)
    wrong_after_sgd = count_below(margin, 1e-30)
    hopeful = np.flatnonzero(count_below(margin) <= MOST_TUNNELED)
    if len(hopeful):
        part, chosen = stack.of(hopeful), inputs.xp.asarray(hopeful)
        through = tunnel(part, loads.of(hopeful), margin[chosen], inputs.pulse)
        stack.put(hopeful, part)
        margin[chosen], steps[hopeful] = through.margin, through.steps

    unlearnt, wrong = count_below(margin), count_below(margin, 1e-30)
    note("tunneling", unlearnt)
    if inputs.device.kind == "gpu":  # TF32's rounding may hide which images are the tightest
        margin = stack.margins(loads, operator.matmul)
    folded = reduction.fold(stack, trainees[0].progress.hidden)
    sound = _survive_folding(folded, inputs, trainees, margin)
    results = []
    for number, (trainee, network) in enumerate(zip(trainees, _one_by_one(folded), strict=True)):
        before, size = trainee.progress, len(trainee.rows)
        after = replace(
            before,
            network=network,
            legs=before.legs + 1,
            unlearnt=int(unlearnt[number]),
            sgd_accuracy=before.sgd_accuracy if before.legs else 1 - int(wrong_after_sgd[number]) / size,
            gdt_accuracy=1 - int(wrong[number]) / size,
            tunneling_steps=before.tunneling_steps + int(steps[number]),
            isolated=0,
        )
        if not after.unlearnt and sound[number]:
            results.append(replace(after, done=True, setbacks=0))
        elif remedy := _remedy(before, after, bool(stalled[number]), size, reduction.width):
            results.append(replace(remedy, setbacks=before.setbacks + 1))
        else:
            network, final = isolate(network, inputs, trainee.rows, trainee.targets, randoms[number])
            isolated = (len(network.b1) - after.hidden) // UNITS_PER_IMAGE
            after = replace(after, network=network, gdt_accuracy=float((final > 0).mean()), isolated=isolated)
            results.append(replace(after, done=True, setbacks=0, unlearnt=0))
    return results


def _nudged(inputs: Inputs, trainee: Trainee) -> Progress:
    before = replace(trainee.progress, nudged=False)
    assert before.network is not None
    found = None if before.isolated else nudge(before.network, inputs, trainee.rows, trainee.targets, trainee.floors)
    if found is None:
        return before  # after a lesson, nothing of the schedule counts as done, so all of it comes next
    learnt = replace(before, network=found[0], tunneling_steps=before.tunneling_steps + found[1], gdt_accuracy=1.0)
    return replace(learnt, done=True, scheduled=1.0, setbacks=0, unlearnt=0)


def _one_by_one(stacked: Network) -> list[Network]:
    return [Network(*layers) for layers in zip(*map(to_host, stacked), strict=True)]


def _into_minor_directions(reduction: Reduction, stack: Stack, loads: Loads) -> tuple[Reduction, Loads]:
    """Rescale the inputs, and the first layer in place to match, so that no answer changes."""
    minor, xp = reduction.minor(), module_of(stack.w1)
    ratio = xp.concatenate([minor.scales / reduction.scales, xp.ones(1, np.float32)])
    stack.w1 /= ratio[:, None]
    return minor, replace(loads, table=loads.table * ratio, aim=GENTLE_AIM)


def _handover(trainee: Trainee) -> int:
    """How many unlearnt images SGD may leave. The last few are where it spends its time, and tunneling does not."""
    if trainee.progress.setbacks:  # tunneling has failed on this many, so SGD has to do better first
        return min(trainee.progress.unlearnt, 400) >> 2 * trainee.progress.setbacks
    return min(400, len(trainee.rows) // 100)


def _remedy(before: Progress, after: Progress, stalled: bool, load: int, width: int) -> Progress | None:
    """What the next leg should try, or None when only isolating units are left."""
    helped = after.unlearnt < 0.8 * (before.unlearnt if before.setbacks else load)
    if after.unlearnt and helped and (after.wide or not stalled):
        return after
    if after.epochs and after.unlearnt <= MOST_NUDGED and before.setbacks < 4:
        return replace(after, nudged=True)
    if after.epochs or not after.wide:  # zero errors come before held-out scores
        return replace(after, wide=True, epochs=0)
    roomy = after.hidden >= min(load, max(64, 8 * load // width))  # then more units will not help
    if not roomy and UNITS_PER_IMAGE * after.unlearnt > after.hidden // 8:
        return replace(after, hidden=max(2 * after.hidden, 8))
    return None


def _survive_folding(folded: Network, inputs: Inputs, trainees: Sequence[Trainee], margin: Array) -> NDArray[np.bool]:
    """Whether each load's tightest images keep their margin in the plain network, whose rounding differs."""
    places = to_host(tightest(margin, RECHECKED))
    rows = np.stack([each.rows.take(own, mode="wrap") for each, own in zip(trainees, places, strict=True)])
    targets = np.stack([each.targets.take(own, mode="wrap") for each, own in zip(trainees, places, strict=True)])
    logits = folded.logits(inputs.take(rows.ravel()).astype(np.float32).reshape(*rows.shape, -1))
    return to_host((margins(logits.mT, inputs.xp.asarray(targets)) >= MARGIN / 2).all(axis=1))


def _stack_loads(inputs: Inputs, trainees: Sequence[Trainee], reduction: Reduction) -> Loads:
    xp = inputs.xp
    sizes = xp.asarray([len(trainee.rows) for trainee in trainees])[:, None]
    steps = xp.arange(max(len(trainee.rows) for trainee in trainees))
    places = sizes.cumsum(axis=0) - sizes + steps % sizes  # (S, n), in the loads laid end to end
    rows = xp.asarray(np.concatenate([trainee.rows for trainee in trainees], dtype=np.int32))
    targets = xp.asarray(np.concatenate([trainee.targets for trainee in trainees], dtype=np.int32))
    used = xp.zeros(len(inputs.host), bool)
    used[rows] = True
    return Loads(
        table=inputs.table(np.flatnonzero(to_host(used)), reduction),
        rows=(used.cumsum() - 1).take(rows.take(places)),
        targets=targets.take(places),
        real=steps < sizes,
        chunk=inputs.device.chunk // (4 * max(reduction.width, trainees[0].progress.hidden, trainees[0].outputs)),
    )


def _starting_stack(trainees: Sequence[Trainee], reduction: Reduction, randoms: list[np.random.Generator]) -> Stack:
    """Each network's ordinary units so far. New units get random inputs and no say yet."""
    xp = module_of(reduction.mean)
    count, outputs, hidden = len(trainees), trainees[0].outputs, trainees[0].progress.hidden
    padded = hidden + -hidden % ALIGNED_UNITS
    known = [_with_units(each.progress.network, hidden, padded) for each in trainees if each.progress.network]
    if known:
        stack = reduction.unfold(known)
    else:
        shapes = (count, reduction.width, padded), (count, outputs, padded), (count, outputs, 1)
        stack = Stack(*(xp.zeros(shape, np.float32) for shape in shapes))
    blank = ~stack.w1.any(axis=1, keepdims=True) & (xp.arange(padded) < hidden)  # (S, 1, H)
    if to_host(blank.any()):
        draws = np.stack([random.integers(2**32, size=stack.w1[0].size // 4, dtype=np.uint32) for random in randoms])
        spread = np.float32(0.5 / SQUARED_LENGTH**0.5 / 74)  # the bytes have a standard deviation of 74
        stack.w1 += blank * (xp.asarray(draws.view(np.int8)).reshape(stack.w1.shape) * spread)
    return stack


def _with_units(network: Network, hidden: int, padded: int) -> Network:
    """Drop the isolating units, which come after the first `hidden`, and add blank units up to `padded`."""
    w1, b1, w2 = network.w1[:, :hidden], network.b1[:hidden], network.w2[:hidden]
    more = (0, padded - len(b1))
    return Network(np.pad(w1, ((0, 0), more)), np.pad(b1, more), np.pad(w2, (more, (0, 0))), network.b2)
