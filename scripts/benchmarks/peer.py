"""PyTorch, trained to zero errors as well as we know how: standardised inputs and fused Adam.

Only its training steps are timed. Moving the data, counting errors and dropping finished networks are free.
"""

import math
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy


@dataclass(frozen=True)
class Outcome:
    seconds: float
    with_counting: float  # the seconds if counting errors and dropping networks were not free
    errors: int  # above 0 when time ran out, and then `seconds` is a lower bound
    rate: float
    batch: int

    @property
    def rank(self) -> tuple[int, float]:
        return self.errors, self.seconds


def standardised(images: np.ndarray, device: str = "cpu") -> Tensor:
    """Centred pixel by pixel, with one scale for all."""
    inputs = torch.tensor(images.reshape(len(images), -1), device=device).float()
    inputs -= inputs.mean(dim=0)
    return inputs.div_(inputs.std())


def train_one(inputs: Tensor, targets: Tensor, hidden: int, rate: float, batch: int, limit: float) -> Outcome:
    torch.manual_seed(0)
    layers = torch.nn.Linear(inputs.shape[1], hidden), torch.nn.ReLU(), torch.nn.Linear(hidden, int(targets.max()) + 1)
    model = torch.nn.Sequential(*layers).to(inputs.device)
    adam = torch.optim.Adam(model.parameters(), rate, fused=True)
    began, seconds, errors = _clock(inputs), 0.0, len(inputs)
    while errors and seconds < limit:
        start = _clock(inputs)
        for rows in torch.randperm(len(inputs), device=inputs.device).split(batch):
            adam.zero_grad()
            cross_entropy(model(inputs.index_select(0, rows)), targets[rows]).backward()
            adam.step()
        seconds += _clock(inputs) - start
        with torch.no_grad():
            errors = int((model(inputs).argmax(dim=1) != targets).sum())
    return Outcome(seconds, _clock(inputs) - began, errors, rate, batch)


def train_stacked(
    inputs: Tensor, targets: Tensor, loads: Tensor, hidden: int, rate: float, batch: int, limit: float
) -> Outcome:
    """One network for each row of `loads` (S, n), with `bmm`. Each drops out when it first has no errors."""
    torch.manual_seed(0)
    width, outputs = inputs.shape[1], int(targets.max()) + 1
    shapes = (width, hidden), (1, hidden), (hidden, outputs), (1, outputs)
    weights = [
        ((2 * torch.rand(len(loads), *shape, device=inputs.device) - 1) / math.sqrt(fan_in)).requires_grad_()
        for shape, fan_in in zip(shapes, (width, width, hidden, hidden), strict=True)
    ]
    adam = torch.optim.Adam(weights, rate, fused=True)

    def logits(rows: Tensor) -> Tensor:
        w1, b1, w2, b2 = weights
        return torch.baddbmm(b2, torch.baddbmm(b1, torch.nn.functional.embedding(rows, inputs), w1).relu_(), w2)

    began, seconds, errors = _clock(inputs), 0.0, loads.numel()
    while errors and seconds < limit:
        start = _clock(inputs)
        for rows in loads[:, torch.randperm(loads.shape[1], device=inputs.device)].split(batch, dim=1):
            adam.zero_grad()
            cross_entropy(logits(rows).flatten(0, 1), targets[rows].flatten()).backward()
            adam.step()
        seconds += _clock(inputs) - start
        with torch.no_grad():
            wrong = sum((logits(rows).argmax(dim=2) != targets[rows]).sum(dim=1) for rows in loads.split(1024, dim=1))
            errors, live = int(wrong.sum()), wrong > 0
            if errors and not live.all():
                states = [adam.state[layer] for layer in weights]
                loads, weights = loads[live], [layer[live].requires_grad_() for layer in weights]
                adam = torch.optim.Adam(weights, rate, fused=True)
                for layer, state in zip(weights, states, strict=True):
                    adam.state[layer] = {key: value[live] if value.ndim else value for key, value in state.items()}
    return Outcome(seconds, _clock(inputs) - began, errors, rate, batch)


def _clock(tensor: Tensor) -> float:
    if tensor.is_cuda:
        torch.cuda.synchronize()
    return time.perf_counter()
