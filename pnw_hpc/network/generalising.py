"""SGD for a network that is to do well on unseen images, and then a gentle push towards zero errors.

The SGD phase follows a fixed schedule, with input noise, dropout, label smoothing, weight decay, and more weight for
rare labels. The push then changes the first layer alone, on inputs scaled so that it stays in the minor directions.
Those tell single images apart and say little about labels, so answers on unseen images hardly move.
"""

import math
from collections.abc import Callable

import numpy as np

from pnw_hpc.backend import Array, module_of, product, to_host
from pnw_hpc.network.corrector import margin_slopes
from pnw_hpc.network.plain import one_hot, softmax
from pnw_hpc.network.sgd import Adam, backward
from pnw_hpc.network.stack import Indices, Loads, Stack, count_below, tightest

type Note = Callable[[Indices], None]  # is told how many images of each load are still unlearnt

RATE, WARM_UP = 0.006, 0.1  # the rate rises for this share of the schedule, and then falls to zero
NOISE, DROPOUT, SMOOTHING, DECAY = 0.17, 0.2, 0.2, 0.2
BALANCE = 0.5  # an image weighs its label's count to the power of minus this
FEWEST_STEPS = 600
LARGE_LOAD = 20_000  # images, which bear larger batches and need less noise
POOL = 4096  # rows of noise and of dropout masks, drawn once. Each step takes a random window.
PUSH_RATE, PUSH_AIM, PUSH_BATCH = 0.0005, 0.5, 256
FASTEST_PUSH = 0.002


def generalise(
    stack: Stack, loads: Loads, epochs: int, done: float, budget: float, random: np.random.Generator, note: Note
) -> float:
    """Train in place from the share `done` of the schedule, for at most `budget` images. Returns the share reached."""
    xp = module_of(stack.w1)
    length, (_, width, hidden), outputs = loads.length, stack.w1.shape, stack.w2.shape[1]
    large = length > LARGE_LOAD
    batch = min(length, 256 if large else 128, max(32, length // 16))
    steps = length // batch
    epochs = max(epochs, math.ceil(FEWEST_STEPS / steps))
    first = round(done * epochs)
    stop = min(epochs, first + max(int(budget / length), 1))
    pool = min(POOL, 4 * length) + batch
    noise = random.standard_normal((pool, width), np.float32) * np.float32(0.7 * NOISE if large else NOISE)
    noise[:, -1] = 0  # the input that is always 1
    masks = (random.random((pool, hidden), np.float32) >= DROPOUT) / np.float32(1 - DROPOUT)
    noise, masks, worth = xp.asarray(noise), xp.asarray(masks), _worth(loads, outputs)
    adam, shrunk = Adam(stack), 1.0
    for epoch in range(first, stop):
        shuffled = loads.at(xp.asarray(random.permutation(length))[None])
        wrong = xp.zeros(len(stack), np.int64)
        for step, (noise_at, mask_at) in enumerate(random.integers(pool - batch, size=(steps, 2)).tolist()):
            places = slice(step * batch, (step + 1) * batch)
            inputs, targets = shuffled.inputs(places), shuffled.targets[:, places]
            inputs += noise[noise_at : noise_at + batch]
            units, logits = stack.forward(inputs, mask=masks[mask_at : mask_at + batch])
            own = one_hot(targets, outputs).astype(np.float32)
            error = softmax(logits) - (own * np.float32(1 - SMOOTHING) + np.float32(SMOOTHING / outputs))
            error *= (own * worth).sum(axis=1, keepdims=True)
            backward(stack, inputs, units, error, adam.slope)
            wrong += (logits.argmax(axis=1) != targets).sum(axis=1)
            share = (epoch * steps + step + 0.5) / (epochs * steps)
            rate = RATE * min(share / WARM_UP, (1 - share) / (1 - WARM_UP))
            adam.step(rate)
            shrunk *= 1 - rate * DECAY
            if shrunk < 0.995:  # a pass over the weights at every step would cost more than it changes
                stack.weights *= np.float32(shrunk)
                shrunk = 1.0
        note(to_host(wrong))
    return stop / epochs


def push(stack: Stack, loads: Loads, few: Indices, budget: float, random: np.random.Generator, note: Note) -> Array:
    """Train in place until at most `few` images of each load are unlearnt, or for `budget` images. Returns margins."""
    xp = module_of(stack.w1)
    adam, tightness, least, waited, rate = Adam(stack), None, math.inf, 0, PUSH_RATE
    while True:
        margin = stack.margins(loads)
        errors = count_below(margin)
        note(errors)
        least, waited = (int(errors.sum()), 0) if errors.sum() < 0.9 * least else (least, waited + 1)
        if waited:  # many images that hardly move need longer steps, and a few that take turns need shorter ones
            rate = min(1.5 * rate, FASTEST_PUSH) if errors.max() > PUSH_BATCH and waited < 5 else 0.6 * rate
        if (errors <= few).all() or budget <= 0 or waited >= 10:
            return margin
        # An image stays tight for a while after it was lifted, and holds the boundary from its side.
        tightness = margin if tightness is None else xp.minimum(margin, tightness + np.float32(0.1))
        moving = xp.asarray(errors > few)[:, None, None]
        tight = loads.at(tightest(tightness, int(count_below(tightness, 2 * PUSH_AIM).max())))
        epochs = max(2, 8 * PUSH_BATCH // max(tight.length, PUSH_BATCH), min(8, loads.length // (3 * tight.length)))
        budget -= epochs * tight.length + loads.length / 2
        for _ in range(epochs):
            shuffled = tight.at(xp.asarray(random.permutation(tight.length))[None])
            for start in range(0, tight.length, PUSH_BATCH):
                places = slice(start, start + PUSH_BATCH)
                inputs = shuffled.inputs(places)
                margin, by_hidden = margin_slopes(stack, inputs, shuffled.targets[:, places])
                by_hidden *= (margin - np.float32(PUSH_AIM)).clip(-1, 0)[:, :, None] * moving
                product(inputs.mT, by_hidden, out=adam.slope.w1)
                adam.step(rate, first_layer_only=True)


def _worth(loads: Loads, outputs: int) -> Array:
    """(S, K, 1): the weight of an image with each target."""
    counts = np.stack([np.bincount(targets, minlength=outputs) for targets in to_host(loads.targets)])
    worth = np.maximum(counts, 1) ** -BALANCE
    worth *= loads.length / (worth * counts).sum(axis=1, keepdims=True)
    return module_of(loads.targets).asarray(worth[:, :, None], np.float32)
