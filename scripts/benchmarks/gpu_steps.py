"""Each step of training and prediction, on a device and on the CPU, from the same inputs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pnw_hpc.backend import CPU, Array, Device, to_host
from pnw_hpc.features import TRANSFORMS, Feature, fit_feature
from pnw_hpc.network.corrector import lift
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.sgd import Adam, gradient
from pnw_hpc.network.stack import Loads, Stack
from pnw_hpc.web.vote import seeded_draw, vote

# ‖device − CPU‖ / ‖CPU‖. TF32 keeps 10 bits, and where it flips a ReLU, a whole term of a gradient comes or goes.
EXACT, TF32, GATED, BYTES = 1e-4, 5e-3, 5e-2, 1e-2


def compare(images: np.ndarray, device: Device) -> dict[str, dict[str, float]]:
    """`images` are 512 or more."""
    found, features = {}, [fit_feature(name, _coloured(images[:48]), 0, CPU) for name in TRANSFORMS]
    both = _steps(images, features, device), _steps(images, features, CPU)
    for (name, limit, ours), (_, _, cpus) in zip(*both, strict=True):
        ours, cpus = to_host(ours).astype(np.float64), cpus.astype(np.float64)
        found[name] = {"difference": float(np.linalg.norm(ours - cpus) / np.linalg.norm(cpus)), "limit": limit}
    return found


def _steps(images: np.ndarray, features: list[Feature], device: Device) -> Iterator[tuple[str, float, Array]]:
    xp, random, images = device.activate(), np.random.default_rng(0), images[:512]
    inputs, rows = Inputs(images, 0, device), np.arange(len(images))
    yield "principal directions", TF32, inputs.reduction(wide=False).scales  # a direction's sign is arbitrary
    known = Inputs(images, 0).reduction(wide=False)
    reduction = replace(known, **{name: xp.asarray(getattr(known, name)) for name in ("mean", "directions", "scales")})
    table = inputs.table(rows, reduction)
    yield "reduced images", EXACT, table

    shapes = (4, reduction.width, 128), (4, 8, 128), (4, 8, 1)
    start = Stack(*(xp.asarray(random.standard_normal(shape, np.float32) / 10) for shape in shapes))
    targets = xp.asarray(random.integers(8, size=(4, 128)))
    loads = Loads(table, xp.asarray(rows.reshape(4, 128)), targets, xp.ones((4, 128), bool), 256)
    yield "margins", TF32, start.margins(loads)
    slope = start.zeros()
    gradient(start, loads.inputs(), targets, slope)
    yield "gradient", GATED, slope.weights
    stepped, lifted = start.of(np.arange(4)), start.of(np.arange(4))
    Adam(stepped).epoch(loads, 0.01, 32)
    yield "four Adam steps", 2 * GATED, stepped.weights - start.weights  # its first step is the gradient's sign
    lift(lifted, loads.inputs(), targets, xp.ones(4, bool), loads.aim)
    yield "corrector step", GATED, lifted.weights - start.weights
    yield "folded network", EXACT, reduction.fold(start, 125).w1

    labels, losses = random.integers(-1, 3, size=(64, 2, 3, 4)), random.integers(4, size=(64, 2, 3, 4)) / 4
    yield "vote", 0, vote(xp.asarray(labels), xp.asarray(losses), seeded_draw(0, images)).label
    for feature in features:
        yield f"feature {feature.name}", BYTES, feature.on(xp).apply(xp.asarray(_coloured(images[:24])))


def _coloured(images: np.ndarray) -> np.ndarray:
    return np.stack(np.split(images, 3), axis=-1)
