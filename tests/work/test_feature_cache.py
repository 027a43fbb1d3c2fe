from dataclasses import replace

import numpy as np
import pytest

from pnw_hpc import PNWClassifier
from pnw_hpc.backend import CPU
from pnw_hpc.features import TRANSFORMS, Feature, Transform
from pnw_hpc.work.feature_cache import FeatureCache
from tests.running import blobs


@pytest.fixture
def computed(monkeypatch):
    """Adds the feature "shifted", and lists the size of each batch that it is given."""
    sizes = []

    def apply(images, parameters):
        sizes.append(len(images))
        return images + parameters["by"]

    monkeypatch.setitem(TRANSFORMS, "shifted", Transform(apply))
    return sizes


def test_only_what_is_missing_stale_or_damaged_is_computed(tmp_path, computed):
    images, rows = blobs(600)[0], np.arange(600)

    def fill(images, by=1):
        cache = FeatureCache(tmp_path, Feature("shifted", {"by": np.uint8(by)}), images)
        computed.clear()
        cache.fill(rows, CPU, lambda: None)
        assert (cache.mapped() == images + by).all()
        assert (cache.from_cpu(100, 500) == images[100:500] + by).all()
        return sum(computed)

    assert (fill(images), fill(images)) == (600, 0)
    with (tmp_path / "shifted.values").open("r+b") as file:
        file.seek(20)
        file.write(b"rot")
    assert fill(images) == 256
    images[599] ^= 1
    assert fill(images) == 600 - 512
    assert fill(images, by=2) == 600
    assert FeatureCache(tmp_path, Feature("shifted", {"by": np.uint8(3)}), images).from_cpu(0, 9) is None


def test_a_run_computes_no_feature_of_an_image_twice(monkeypatch):
    seen = []
    for name in ("small-patches", "small-symmetric-patches"):

        def apply(images, parameters, name=name, original=TRANSFORMS[name].apply):
            seen.extend((name, image.tobytes()) for image in images if image.any())
            return original(images, parameters)

        monkeypatch.setitem(TRANSFORMS, name, replace(TRANSFORMS[name], apply=apply))
    PNWClassifier(effort="quick", arch="1-2-1").fit(*blobs(2000), validation=blobs(900, seed=1))
    assert len(seen) == len(set(seen)) == 2900 + 1600  # the winner of all images, and the loser of the trial's
