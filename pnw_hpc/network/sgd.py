"""The SGD phase: Adam on the cross-entropy, spent on the images that have a small margin."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.backend import Array, fused, module_of, product, to_host
from pnw_hpc.network.plain import MARGIN, one_hot, softmax
from pnw_hpc.network.stack import Indices, Loads, Stack, count_below, keep_where_positive, tightest

RATE, SMALL_LOAD_RATE = 0.012, 0.018  # a small load has fewer steps in which to get as far
MEAN_DECAY, SQUARE_DECAY = 0.9, 0.99
LARGEST_BATCH = 256
SAFE_MARGIN = 4.0  # an image beyond it adds little to the gradient, and sits out until the next recount
PATIENCE = 7  # recounts without progress, each of which lowers the rate, that make a stall


def gradient(stack: Stack, inputs: Array, targets: Array, into: Stack) -> None:
    """Of the summed cross-entropy of a batch: inputs (S, m, r), targets (S, m)."""
    hidden, logits = stack.forward(inputs)
    output_error = softmax(logits)  # (S, K, m)
    output_error -= one_hot(targets, logits.shape[1])
    backward(stack, inputs, hidden, output_error, into)


def backward(stack: Stack, inputs: Array, hidden: Array, output_error: Array, into: Stack) -> None:
    product(output_error, hidden, out=into.w2)
    output_error.sum(axis=2, keepdims=True, out=into.b2)
    hidden_error = product(output_error.mT, stack.w2)  # (S, m, H)
    keep_where_positive(hidden_error, hidden)
    product(inputs.mT, hidden_error, out=into.w1)


@fused
def adam_update(xp: Any, weights: Array, slope: Array, mean: Array, square: Array, rate: Array) -> None:
    """`mean` and `square` are decaying sums, whose scale `rate` makes up for. Overwrites `slope`."""
    mean *= np.float32(MEAN_DECAY)
    mean += slope
    slope *= slope
    slope += np.float32(1e-10)
    square *= np.float32(SQUARE_DECAY)
    square += slope
    xp.sqrt(square, out=slope)
    xp.divide(mean, slope, out=slope)
    slope *= rate
    weights -= slope


class Adam:
    def __init__(self, stack: Stack) -> None:
        self.stack = stack
        self.slope, self.mean, self.square = stack.zeros(), stack.zeros(), stack.zeros()
        self.steps = 0

    def keep(self, networks: Indices) -> None:
        self.stack, self.slope = self.stack.of(networks), self.slope.of(networks)
        self.mean, self.square = self.mean.of(networks), self.square.of(networks)

    def epoch(self, loads: Loads, rate: float, batch: int) -> None:
        """Nothing in here waits for the device."""
        for start in range(0, loads.length, batch):
            places = slice(start, start + batch)
            gradient(self.stack, loads.inputs(places), loads.targets[:, places], self.slope)
            self.step(rate)

    def step(self, rate: float, first_layer_only: bool = False) -> None:
        """Along `slope`."""
        self.steps += 1
        unbiased = (1 - MEAN_DECAY) / (1 - MEAN_DECAY**self.steps)
        unbiased /= math.sqrt((1 - SQUARE_DECAY) / (1 - SQUARE_DECAY**self.steps))
        count = self.stack.w1.size if first_layer_only else self.stack.weights.size
        vectors = (part.weights[:count] for part in (self.stack, self.slope, self.mean, self.square))
        adam_update(*vectors, np.float32(rate * unbiased))


@dataclass(frozen=True)
class Descent:
    margin: Array  # (S, n) where each network stopped
    stalled: NDArray[np.bool]  # (S,)


def descend(
    stack: Stack,
    loads: Loads,
    few: Indices,
    sweeps: int,
    random: np.random.Generator,
    pulse: Callable[[], None],
    note: Callable[[Indices], None] = lambda errors: None,
) -> Descent:
    """Train in place. Each network drops out when at most `few` of its images are unlearnt, or when it stalls.

    A sweep recounts the margins, and then does about one epoch's work on the tightest images.
    """
    xp = module_of(stack.w1)
    length = loads.length
    batch = min(LARGEST_BATCH, max(64, length // 256 * 32))
    adam, rate = Adam(stack), RATE if batch == LARGEST_BATCH else SMALL_LOAD_RATE
    live = np.arange(len(stack))
    least, waited = np.full((len(stack), 2), np.inf), np.zeros(len(stack), np.int64)
    final = xp.empty(loads.rows.shape, np.float32)
    tightness, unlearnt = None, np.zeros(len(stack), np.int64)
    for sweep in range(sweeps + 1):
        pulse()
        # With its output layer at zero a network knows nothing, and a recount would only say so.
        if sweep == 0 and not to_host(stack.w2.any()):
            active = loads
        else:
            margin = adam.stack.margins(loads)
            unlearnt[live] = errors = count_below(margin)
            note(unlearnt.copy())
            # Errors alone would not do: a rare label stays all wrong for a while, although its margins grow.
            scores = np.stack([errors, to_host(xp.maximum(MARGIN - margin, 0).sum(axis=1))], axis=1)
            fell = scores < 0.95 * least[live]
            least[live], better = np.where(fell, scores, least[live]), fell.any(axis=1)
            waited[live] = np.where(better, 0, waited[live] + 1)
            if better.mean() < 0.5:
                rate *= 0.7
            # An image stays tight for a while after it was lifted. Else two sets of images take turns being wrong.
            tightness = margin if tightness is None else xp.minimum(margin, tightness + 1)
            staying = np.flatnonzero((errors > few[live]) & (waited[live] < PATIENCE) & (sweep < sweeps))
            if len(staying) < len(live):
                stack.put(live, adam.stack)
                final[xp.asarray(live)] = margin
                if not len(staying):
                    break
                adam.keep(staying)
                live, loads, tightness = live[staying], loads.of(staying), tightness[xp.asarray(staying)]
            wanted = max(count_below(tightness, SAFE_MARGIN).max(), 4 * errors[staying].max())
            active = loads.at(tightest(tightness, min(length, batch * math.ceil(wanted / batch))))
        # On a small load a sweep is a few steps, too few to judge progress by.
        epochs = max(min(8, round(length / active.length)), math.ceil(8 * batch / active.length) if sweep else 1)
        for _ in range(min(epochs, 16)):
            adam.epoch(active.at(xp.asarray(random.permutation(active.length))[None]), rate, batch)
    return Descent(final, waited >= PATIENCE)
