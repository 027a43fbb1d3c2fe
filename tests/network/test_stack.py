from dataclasses import replace

import numpy as np

from pnw_hpc.network.stack import PADDING, count_below, tightest


def test_margins_agree_with_a_loop_and_skip_the_padding(random, make_stack, make_loads, slow_margins):
    inputs, targets = random.standard_normal((3, 50, 6)), random.integers(4, size=(3, 50))
    stack, real = make_stack(3, 6, 5, 4), np.arange(50) < np.array([[50], [1], [20]])
    found = stack.margins(replace(make_loads(inputs, targets), real=real))
    np.testing.assert_allclose(found, np.where(real, slow_margins(stack, inputs, targets), PADDING), atol=1e-5)


def test_a_margin_that_is_not_a_number_is_unlearnt():
    assert count_below(np.array([[np.nan, 1, 0.2], [0.25, 3, 3]])).tolist() == [2, 0]


def test_the_tightest_places():
    margin = np.array([[3.0, -1, 2, 0], [0, 1, 2, 3]])
    assert np.sort(tightest(margin, 2)).tolist() == [[1, 3], [0, 1]]
    assert tightest(margin, 9).shape == (2, 4)
