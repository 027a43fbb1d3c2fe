import numpy as np

from pnw_hpc.network import sgd
from pnw_hpc.network.plain import MARGIN


def cross_entropy(stack, inputs, targets):
    logits = np.einsum("smh,skh->smk", np.maximum(inputs @ stack.w1, 0), stack.w2) + stack.b2.mT
    return (np.log(np.exp(logits).sum(axis=2)) - np.take_along_axis(logits, targets[..., None], 2)[..., 0]).sum()


def test_the_gradient_agrees_with_finite_differences(random, make_stack):
    stack = make_stack(2, 5, 4, 3, np.float64)
    inputs, targets = random.standard_normal((2, 7, 5)), random.integers(3, size=(2, 7))
    slope = stack.zeros()
    sgd.gradient(stack, inputs, targets, slope)
    differences = []
    for place in range(len(stack.weights)):
        stack.weights[place] += 1e-6
        above = cross_entropy(stack, inputs, targets)
        stack.weights[place] -= 2e-6
        differences.append((above - cross_entropy(stack, inputs, targets)) / 2e-6)
        stack.weights[place] += 1e-6
    np.testing.assert_allclose(slope.weights, differences, atol=1e-7)


def test_three_steps_agree_with_adam_as_published(random, make_stack, make_loads):
    stack = make_stack(2, 5, 4, 3)
    loads = make_loads(random.standard_normal((2, 24, 5)), random.integers(3, size=(2, 24)))
    by_hand, slope, mean, square = stack.of(np.arange(2)), stack.zeros(), 0, 0
    for step in (1, 2, 3):
        batch = slice(8 * step - 8, 8 * step)
        sgd.gradient(by_hand, loads.inputs(batch), loads.targets[:, batch], slope)
        mean, square = 0.9 * mean + 0.1 * slope.weights, 0.99 * square + 0.01 * slope.weights**2
        by_hand.weights -= 0.05 * mean / (1 - 0.9**step) / np.sqrt(square / (1 - 0.99**step) + 1e-10)
    sgd.Adam(stack).epoch(loads, 0.05, 8)
    np.testing.assert_allclose(stack.weights, by_hand.weights, atol=1e-5)


def test_each_network_drops_out_at_its_own_time(random, make_stack, make_loads, slow_margins):
    inputs = 3 * random.standard_normal((3, 400, 8))
    targets = (inputs[..., 0] > 0).astype(np.int64)
    targets[1] = random.integers(2, size=400)  # far more than four units can learn
    stack, few = make_stack(3, 8, 4, 2), np.array([60, 0, 8])
    descent = sgd.descend(stack, make_loads(inputs, targets), few, 200, random, lambda: None)
    np.testing.assert_allclose(descent.margin, slow_margins(stack, inputs, targets), atol=1e-4)
    unlearnt = (descent.margin < MARGIN).sum(axis=1)
    assert unlearnt[2] <= 8 < unlearnt[0] <= 60
    assert descent.stalled.tolist() == [False, True, False]
