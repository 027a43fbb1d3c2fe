"""Features give the host's values on the stand-in for CuPy."""

import numpy as np
import pytest

from pnw_hpc.backend import CPU, to_host
from pnw_hpc.features import TRANSFORMS, fit_feature
from tests.gpu.conftest import cupy, standin  # noqa: F401

ON_COLOUR = [(name, (33, 36, 3)) for name in TRANSFORMS if not name.startswith("large-")]
ON_VOLUMES = [(name, (9, 10, 11)) for name in ["edges", "svd", "fourier", "hough", "small-patches"]]


@pytest.mark.parametrize(("name", "shape"), ON_COLOUR + ON_VOLUMES)
def test_a_device_gives_the_same_values_without_waiting(cupy, name, shape):  # noqa: F811
    images = np.random.default_rng(0).integers(256, size=(6, *shape), dtype=np.uint8)
    feature = fit_feature(name, images, 0, CPU)
    values = feature.on(cupy).apply(cupy.asarray(images))
    assert cupy.meter.waits == (name == "svd")
    assert np.abs(to_host(values).astype(int) - feature.apply(images)).max() <= 1
