import numpy as np
from scipy.optimize import nnls

from pnw_hpc.network.corrector import correct, least_pull, lift
from pnw_hpc.network.plain import MARGIN

AIM = 1.0


def test_the_solver_agrees_with_nonnegative_least_squares(random):
    jacobian, wanted = random.standard_normal((12, 40)), random.standard_normal(40)
    exact = nnls(jacobian.T, wanted)[0]
    assert 0 < (exact > 0).sum() < 12
    found = least_pull((jacobian @ jacobian.T)[None], (jacobian @ wanted)[None, :, None], steps=500)
    np.testing.assert_allclose(found.ravel(), exact, atol=1e-4)


def test_a_lift_is_the_least_change_that_reaches_the_aim(random, make_stack, slow_margins):
    stack = make_stack(2, 6, 5, 2, np.float64)
    inputs, targets = random.standard_normal((2, 1, 6)), np.zeros((2, 1), np.int64)
    stack.b2[:, 0] += AIM - 0.01 - slow_margins(stack, inputs, targets)  # near enough for the step to be linear
    before, slope = stack.w1.copy(), np.zeros((6, 5))
    for place in np.ndindex(6, 5):
        stack.w1[0][place] += 1e-6
        slope[place] = (slow_margins(stack, inputs, targets)[0, 0] - (AIM - 0.01)) / 1e-6
        stack.w1[...] = before
    lift(stack, inputs, targets, np.array([True, False]), AIM)
    np.testing.assert_allclose(stack.w1[0] - before[0], 0.01 * slope / (slope**2).sum(), atol=1e-7)
    np.testing.assert_array_equal(stack.w1[1], before[1])


def test_the_corrector_learns_new_labels_and_keeps_the_rest(random, make_stack, make_loads, slow_margins):
    stack, inputs = make_stack(2, 40, 32, 3), random.standard_normal((2, 300, 40)).astype(np.float32)
    targets = stack.forward(inputs)[1].argmax(axis=1)
    targets[:, :10] = (targets[:, :10] + 1) % 3
    loads = make_loads(inputs, targets)
    margin = correct(stack, loads, stack.margins(loads), lambda: None)
    np.testing.assert_allclose(margin, slow_margins(stack, inputs, targets), atol=1e-4)
    assert margin.min() >= MARGIN
