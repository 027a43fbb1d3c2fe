"""The network as it is saved: D inputs, one hidden layer of H ReLU units, and a softmax over K outputs."""

from collections.abc import Iterator
from dataclasses import dataclass
from types import ModuleType

import numpy as np

from pnw_hpc.backend import Array, module_of

# An image counts as learnt when its own logit leads every other by this much: far above any rounding, so that
# zero errors hold on every BLAS, batch size and GPU.
MARGIN = 0.25


@dataclass(frozen=True)
class Network:
    """Weights are float32, or float64 where the network has isolating units."""

    w1: Array  # (D, H)
    b1: Array  # (H,)
    w2: Array  # (H, K)
    b2: Array  # (K,)

    def __iter__(self) -> Iterator[Array]:
        return iter((self.w1, self.b1, self.w2, self.b2))

    def on(self, xp: ModuleType) -> "Network":
        return Network(*map(xp.asarray, self))

    def logits(self, inputs: Array) -> Array:
        """(n, D) -> (n, K). Several networks, with their layers stacked, map (S, n, D) to (S, n, K)."""
        hidden = inputs @ self.w1
        hidden += self.b1[..., None, :]
        hidden *= hidden > 0
        return hidden @ self.w2 + self.b2[..., None, :]


def softmax(logits: Array) -> Array:
    """Over axis 1."""
    xp = module_of(logits)
    powers = xp.exp(logits - logits.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def one_hot(targets: Array, outputs: int) -> Array:
    """(n,) -> (n, K), and (S, n) -> (S, K, n)"""
    classes = module_of(targets).arange(outputs, dtype=targets.dtype)
    return targets[:, None] == (classes if targets.ndim == 1 else classes[:, None])


def margins(logits: Array, targets: Array) -> Array:
    """How far each target's logit leads the best other one. Outputs lie on axis 1."""
    xp = module_of(logits)
    own = one_hot(targets, logits.shape[1])
    lowest = np.float32(-1e30)
    return xp.where(own, logits, lowest).max(axis=1) - xp.where(own, lowest, logits).max(axis=1)
