"""Prepared images as PNG files inside data: addresses."""

import base64
import io
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.shapes import space_of

LONGEST_SIDE = 96  # which bounds the size of the page
DARK = 128


def has_pictures(shape: tuple[int, ...]) -> bool:
    return len(shape) > 1


def pictures(images: Sequence[NDArray[Any]]) -> list[list[str]]:
    """One picture of each image, and three of a volume. If all are dark, they are brightened alike."""
    views = [_views(image) for image in images]
    brightest = max((int(view.max()) for own in views for view in own), default=0)
    gain = 255 / brightest if 0 < brightest < DARK else 1.0
    return [[_address(np.rint(view * gain).astype(np.uint8)) for view in own] for own in views]


def _views(image: NDArray[Any]) -> list[NDArray[Any]]:
    if len(space_of(image.shape)) == 3:
        return [image.take(length // 2, axis) for axis, length in enumerate(image.shape)]
    return [image] if has_pictures(image.shape) else []


def _address(pixels: NDArray[np.uint8]) -> str:
    from PIL import Image

    picture, file = Image.fromarray(pixels), io.BytesIO()
    picture.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    picture.save(file, "PNG", optimize=True)
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
