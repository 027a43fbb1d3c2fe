import numpy as np
import pytest

from pnw_hpc.network.stack import Loads, Stack


@pytest.fixture
def random():
    return np.random.default_rng(0)


@pytest.fixture
def make_stack(random):
    def make(count, width, hidden, outputs, dtype=np.float32):
        shapes = (count, width, hidden), (count, outputs, hidden), (count, outputs, 1)
        return Stack(*((random.standard_normal(shape) / shape[1] ** 0.5).astype(dtype) for shape in shapes))

    return make


@pytest.fixture
def make_loads():
    def make(inputs, targets):
        """From inputs (S, n, r) and targets (S, n)."""
        table = inputs.reshape(-1, inputs.shape[2]).astype(np.float32)
        return Loads(table, np.arange(targets.size).reshape(targets.shape), targets, np.ones(targets.shape, bool), 64)

    return make


@pytest.fixture
def slow_margins():
    def find(stack, inputs, targets):
        found = np.zeros(targets.shape)
        for network, place in np.ndindex(targets.shape):
            hidden = np.maximum(inputs[network, place].astype(np.float64) @ stack.w1[network], 0)
            logits = list(stack.w2[network] @ hidden + stack.b2[network, :, 0])
            found[network, place] = logits.pop(targets[network, place]) - max(logits)
        return found

    return find
