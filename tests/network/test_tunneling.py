import numpy as np
import pytest

from pnw_hpc.network import tunneling
from pnw_hpc.network.corrector import correct
from pnw_hpc.network.plain import MARGIN
from pnw_hpc.network.sgd import descend
from pnw_hpc.network.stack import count_below

COUNT = 48  # enough that some need the homotopy, however the BLAS rounds


def quiet():
    pass


@pytest.fixture
def after_sgd(random, make_stack, make_loads):
    """Small networks, in which SGD has left some of 300 random labels unlearnt."""
    inputs, targets = (
        random.standard_normal((COUNT, 300, 10)).astype(np.float32) * 2,
        random.integers(2, size=(COUNT, 300)),
    )
    stack, loads = make_stack(COUNT, 10, 32, 2), make_loads(inputs, targets)
    return stack, loads, descend(stack, loads, np.full(COUNT, 30), 100, random, quiet).margin


def test_the_homotopy_arrives_in_several_steps_where_the_full_step_fails(after_sgd, slow_margins):
    stack, loads, margin = after_sgd
    full_step_fails = count_below(correct(stack.of(np.arange(COUNT)), loads, margin, quiet)) > 0
    through = tunneling.tunnel(stack, loads, margin, quiet)
    np.testing.assert_allclose(through.margin, slow_margins(stack, loads.inputs(), loads.targets), atol=1e-3)
    arrived = through.margin.min(axis=1) >= MARGIN
    assert (through.steps[~full_step_fails] == 1).all()
    assert (through.steps[full_step_fails & arrived] >= 2).all()
    assert through.steps[full_step_fails & arrived].max() >= 3
    assert (count_below(through.margin) <= count_below(margin)).all()


def test_every_image_is_right_at_the_start_of_the_homotopy(after_sgd):
    _, loads, margin = after_sgd
    places = np.tile(np.arange(300), (COUNT, 1))
    partners = tunneling._partners(loads, margin, places, 2)
    np.testing.assert_array_equal(loads.at(partners).targets, loads.targets)
    assert np.take_along_axis(margin, partners, axis=1).min() >= MARGIN
    np.testing.assert_array_equal(partners == places, margin >= MARGIN)


def test_an_impossible_load_ends_and_is_no_worse(random, make_stack, make_loads):
    inputs = random.standard_normal((1, 30, 8)).repeat(2, axis=1)
    stack, loads = make_stack(1, 8, 6, 2), make_loads(inputs, np.arange(60)[None] % 2)
    margin = stack.margins(loads)
    assert 30 <= count_below(tunneling.tunnel(stack, loads, margin, quiet).margin) <= count_below(margin)
