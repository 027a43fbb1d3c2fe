"""The work that the GPU benchmark and scripts/gpu_check time: many networks, each on its own draw of the images."""

import numpy as np

from pnw_hpc.backend import Device
from pnw_hpc.data import first_copies, read_split
from pnw_hpc.network.capacity import IMAGES_SHARE, stack_size
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.network.training import Progress, Trainee, train_networks

HIDDEN, LABELS = 125, 8


def made_data(count: int) -> tuple[np.ndarray, np.ndarray]:
    """28×28 mixes of smooth patterns, with noise. Each label has four styles, and the labels overlap."""
    random = np.random.default_rng(0)
    waves = np.cos(np.pi * np.outer(np.arange(14), np.arange(28) + 0.5) / 28) / (1 + np.arange(14))[:, None] ** 0.5
    patterns = np.einsum("ai,bj->abij", waves, waves).reshape(196, 784).astype(np.float32)
    styles = 0.22 * random.standard_normal((4 * LABELS, 196), np.float32)
    style = random.integers(len(styles), size=count)
    images = 128 + 25 * (styles[style] + random.standard_normal((count, 196), np.float32)) @ patterns
    images += 8 * random.standard_normal(images.shape, np.float32)
    return images.clip(0, 255).astype(np.uint8).reshape(count, 28, 28), style % LABELS


def real_data(name: str) -> tuple[np.ndarray, np.ndarray]:
    """The distinct training images of a data set's first eight labels."""
    split = read_split(name, "train")
    images, labels = np.asarray(split.images), np.unique(split.labels, return_inverse=True)[1].ravel()
    kept = (first_copies(images) == np.arange(len(images))) & (labels < LABELS)
    return images[kept], labels[kept]


def draw_loads(images: int, networks: int, load: int) -> np.ndarray:
    """(networks, load) rows"""
    random = np.random.default_rng(0)
    return np.sort([random.choice(images, min(load, images), replace=False) for _ in range(networks)])


def train_all(images: np.ndarray, labels: np.ndarray, loads: np.ndarray, device: Device) -> list[Progress]:
    """From bytes on the host to plain networks on the host."""
    resident = device.activate().asarray(images) if images.nbytes <= IMAGES_SHARE * device.memory else None
    inputs = Inputs(images, 0, device, resident)
    outputs = int(labels.max()) + 1
    trainees = [Trainee(rows, labels[rows], outputs, (0, key), Progress(HIDDEN)) for key, rows in enumerate(loads)]
    size = stack_size(trainees, device, len(images), images.shape[1:])
    stacks = [trainees[start : start + size] for start in range(0, len(trainees), size)]
    return [progress for stack in stacks for progress in train_networks(inputs, stack)]


def errors_on_cpu(trained: list[Progress], images: np.ndarray, labels: np.ndarray, loads: np.ndarray) -> int:
    flat = images.reshape(len(images), -1)
    answers = (each.network.logits(flat[rows].astype(np.float32)) for each, rows in zip(trained, loads, strict=True))
    return sum(int((logits.argmax(axis=1) != labels[rows]).sum()) for logits, rows in zip(answers, loads, strict=True))
