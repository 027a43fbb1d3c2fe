"""All that turns raw input into a model's images and labels. A model file stores it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from pnw_hpc.data.limits import MOST_LABELS, check_space
from pnw_hpc.data.shapes import Shape, space_of
from pnw_hpc.errors import InputError


@dataclass(frozen=True)
class Preparation:
    shape: Shape  # of one image: (H, W), (H, W, 3), (D, H, W) or (D,)
    # The raw values that become 0 and 255: one for all pixels, or one a column of flat rows. Empty for 8-bit data.
    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    label_names: Mapping[int, str] = field(default_factory=dict)  # of every label; an unnamed one has its number
    finding_names: tuple[str, ...] = ()  # of multi-label data

    def as_json(self) -> dict[str, Any]:
        return {
            "shape": list(self.shape),
            "low": list(self.low),
            "high": list(self.high),
            "label_names": {str(value): name for value, name in sorted(self.label_names.items())},
            "finding_names": list(self.finding_names),
        }

    @classmethod
    def from_json(cls, saved: Any) -> Self:
        """The inverse of as_json. Anything that as_json could not have returned raises InputError."""
        try:
            names = saved["label_names"]
            preparation = cls(
                _all_of(saved["shape"], int),
                tuple(map(float, _all_of(saved["low"], int, float))),
                tuple(map(float, _all_of(saved["high"], int, float))),
                dict(zip(map(int, _all_of(list(names), str)), _all_of(list(names.values()), str), strict=True)),
                _all_of(saved["finding_names"], str),
            )
            preparation._check()
        except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
            raise InputError(
                f"The saved preparation of images is damaged ({error!r}). Copy the model again, or train it again."
            ) from error
        return preparation

    def _check(self) -> None:
        if not 1 <= len(self.shape) <= 3 or min(self.shape) < 1:
            raise ValueError(f"no image has the shape {self.shape}")
        check_space(space_of(self.shape), "It")
        if len(self.low) not in (0, 1, *(self.shape if len(self.shape) == 1 else ())):
            raise ValueError("the scaling does not fit the shape")
        if not all(-math.inf < low <= high < math.inf for low, high in zip(self.low, self.high, strict=True)):
            raise ValueError("the scaling is not a range of numbers")
        if len(self.label_names) > MOST_LABELS or not all(-(2**63) <= value < 2**63 for value in self.label_names):
            raise ValueError("the labels are out of range")


def _all_of(values: Any, *types: type) -> tuple[Any, ...]:
    if not isinstance(values, list) or not all(type(value) in types for value in values):
        raise TypeError(f"expected a list of {types[-1].__name__}")
    return tuple(values)
