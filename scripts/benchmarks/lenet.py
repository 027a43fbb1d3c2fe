"""LeNet-5 in PyTorch, as a peer for very few images: AdamW on a one-cycle schedule, with random shifts and flips."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

BATCH = 32


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    shift: int  # pixels
    flip: bool


class LeNet:
    def __init__(self, schedule: Schedule, seed: int) -> None:
        self.schedule, self.seed = schedule, seed

    def fit(self, images: np.ndarray, labels: np.ndarray) -> "LeNet":
        torch.manual_seed(self.seed)
        schedule, self.mean, self.deviation = self.schedule, images.mean(), images.std()
        inputs, targets = self._inputs(images), torch.tensor(labels).long()
        self.network = nn.Sequential(
            nn.Conv2d(inputs.shape[1], 6, 5, padding=2), nn.MaxPool2d(2), nn.ReLU(),
            nn.Conv2d(6, 16, 5), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten(),
            nn.Linear(400, 120), nn.ReLU(), nn.Linear(120, 84), nn.ReLU(), nn.Linear(84, int(labels.max()) + 1),
        ).to(memory_format=torch.channels_last)  # fmt: skip
        adam = torch.optim.AdamW(self.network.parameters(), weight_decay=0.05, fused=True)
        cycle = torch.optim.lr_scheduler.OneCycleLR(adam, schedule.rate, total_steps=schedule.steps)
        padded = nn.functional.pad(inputs, [schedule.shift] * 4, mode="replicate")
        chances = 1 / torch.bincount(targets)[targets]  # every label counts the same, as in the score
        for rows in torch.multinomial(chances, schedule.steps * BATCH, replacement=True).split(BATCH):
            down, right, flipped = *torch.randint(2 * schedule.shift + 1, (2,)).tolist(), torch.rand(1) < 0.5
            batch = padded[rows, :, down : down + 28, right : right + 28]
            batch = batch.flip(3) if schedule.flip and flipped else batch
            adam.zero_grad()
            logits = self.network(batch.contiguous(memory_format=torch.channels_last))
            nn.functional.cross_entropy(logits, targets[rows], label_smoothing=0.1).backward()
            adam.step()
            cycle.step()
        return self

    @torch.no_grad()
    def predict(self, images: np.ndarray) -> np.ndarray:
        return torch.cat([self.network(batch).argmax(dim=1) for batch in self._inputs(images).split(256)]).numpy()

    def _inputs(self, images: np.ndarray) -> Tensor:
        grid = torch.tensor(images.reshape(len(images), 28, 28, -1)).permute(0, 3, 1, 2)
        return (grid.float() - self.mean) / self.deviation
