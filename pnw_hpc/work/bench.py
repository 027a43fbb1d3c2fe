"""What one rank works with: the images, their features, and its device."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from pnw_hpc.backend import Array, Device
from pnw_hpc.features import Feature, is_view
from pnw_hpc.network.capacity import IMAGES_SHARE
from pnw_hpc.network.inputs import Inputs
from pnw_hpc.work.feature_cache import FeatureCache


class Workbench:
    def __init__(
        self,
        images: NDArray[Any],
        cache_folder: Path,
        seed: int,
        device: Device,
        cores: int,
        pulse: Callable[[], None],
        validation: NDArray[Any] | None = None,
    ) -> None:
        """`cores` is this rank's share. Jobs call `pulse` often, which raises when the run has to stop."""
        self.images, self.cache_folder, self.seed = images, cache_folder, seed
        self.device, self.cores, self.pulse = device, cores, pulse
        self._validation = validation
        self._kept: dict[tuple[str, ...], Any] = {}
        self._room = IMAGES_SHARE * device.memory

    @functools.cached_property
    def validation(self) -> "Workbench":
        """A bench for the validation images, where the run has some."""
        assert self._validation is not None
        return Workbench(
            self._validation, self.cache_folder / "validation", self.seed, self.device, self.cores, self.pulse
        )

    def keep[Thing](self, key: tuple[str, ...], make: Callable[[], Thing]) -> Thing:
        """Make something once for all the jobs of this rank."""
        if key not in self._kept:
            self._kept[key] = make()
        thing: Thing = self._kept[key]
        return thing

    def cache(self, feature: Feature) -> FeatureCache:
        return self.keep(("cache", feature.name), lambda: FeatureCache(self.cache_folder, feature, self.images))

    def values(self, feature: Feature) -> NDArray[Any]:
        """(N, ...) on the host. Of a feature that is no view, only the rows that are in the cache mean anything."""
        return feature.apply(self.images) if is_view(feature.name) else self.cache(feature).mapped()

    def inputs(self, feature: Feature) -> Inputs:
        """A feature of all the images. One that is no view must be in the cache by now."""
        return self.keep(("inputs", feature.name), lambda: self._inputs(feature))

    def _inputs(self, feature: Feature) -> Inputs:
        host = self.values(feature)
        if is_view(feature.name):
            images = self.keep(("images",), lambda: self._to_device(self.images))
            resident = None if images is None else feature.apply(images)
        else:
            resident = self._to_device(host)
        return Inputs(host, self.seed, self.device, resident, self.pulse)

    def _to_device(self, host: NDArray[Any]) -> Array:
        if host.nbytes > self._room:
            return None
        self._room -= host.nbytes
        return self.device.activate().asarray(host)
