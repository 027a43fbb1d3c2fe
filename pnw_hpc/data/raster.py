"""Read PNG, JPEG, TIFF and other everyday images with Pillow, as a viewer shows them."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from pnw_hpc.data.limits import MOST_PIXELS, check_space
from pnw_hpc.data.shapes import Shape, as_grey
from pnw_hpc.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

# Pillow knows dozens more, and hands one of them to Ghostscript. The first five load without its other plug-ins.
FORMATS = ("PNG", "JPEG", "BMP", "GIF", "PPM", "TIFF", "WEBP")
ORIENTATION, PHOTOMETRIC, SUBFILE_TYPE = 274, 262, 254  # TIFF and EXIF tags
MOST_PAGES = 10_000


def plain_shape(path: Path) -> Shape | None:
    """The shape of an 8-bit grey or RGB image from its header, or None if only decoding can tell."""
    from PIL import Image

    with _open(path) as image:
        if image.format not in ("PNG", "JPEG") or image.mode not in ("L", "RGB"):
            return None
        turned = Image.Image.getexif(image).get(ORIENTATION) in (5, 6, 7, 8)  # PNG's own method decodes the image
        return (image.size if turned else image.size[::-1]) + ((3,) if image.mode == "RGB" else ())


def read_raster(path: Path) -> NDArray[Any]:
    """(H, W) or (H, W, 3), or (D, H, W) for a TIFF of several pages."""
    with _open(path) as image:
        if image.format == "PNG":
            image.verify()  # decoding ignores the checksums of the pixels
    with _open(path) as image:
        pages = _pages(image, path) if image.format == "TIFF" else [0]
        if len(pages) == 1:
            return _pixels(image)
        slices = []
        for page in pages:
            image.seek(page)
            pixels = _pixels(image)
            slices.append(as_grey(pixels) if pixels.ndim == 3 else pixels)
        return np.stack(slices)


def _open(path: Path) -> "Image":
    from PIL import Image, UnidentifiedImageError

    try:
        image = Image.open(path, formats=FORMATS)
    except Image.DecompressionBombError as error:
        raise InputError(
            f"{path} has more pixels than the limit of {MOST_PIXELS:,}. Save a smaller image, or cut it into tiles."
        ) from error
    except UnidentifiedImageError as error:
        raise ValueError("it is damaged, or of a rare kind such as a TIFF of 64-bit or coloured floats") from error
    try:
        check_space(image.size[::-1], path)
    except InputError:
        image.close()
        raise
    return image


def _pages(image: Any, path: Path) -> list[int]:
    """The pages of a TIFF, without thumbnails and the smaller levels of a pyramid."""
    size, pages = image.size, [0]
    for page in range(1, MOST_PAGES + 1):
        try:
            image.seek(page)
        except EOFError:
            image.seek(0)
            return pages
        if image.size == size and not image.tag_v2.get(SUBFILE_TYPE, 0) & 1:
            pages.append(page)
            check_space((len(pages), *size[::-1]), path)
        elif image.width >= size[0] and image.height >= size[1]:
            raise InputError(f"{path} holds pages of different sizes. Save each image in a file of its own.")
    raise InputError(f"{path} has over {MOST_PAGES:,} pages, which is the limit. Save a smaller volume.")


def _pixels(image: Any) -> NDArray[Any]:
    from PIL import Image, ImageOps

    white_is_zero = image.format == "TIFF" and image.tag_v2.get(PHOTOMETRIC) == 0
    ImageOps.exif_transpose(image, in_place=True)
    if image.mode.startswith("I;16"):
        deep = np.asarray(image).astype(np.uint16)
        return ~deep if white_is_zero else deep  # Pillow inverts only up to 8 bits
    if image.mode in ("I", "F"):
        return np.asarray(image)
    mode, from_palette = "L" if image.mode in ("1", "L", "LA") else "RGB", image.mode in ("P", "PA")
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "black"), image.convert("RGBA"))
    pixels = np.asarray(image if image.mode == mode else image.convert(mode))
    return pixels[..., 0] if from_palette and (pixels == pixels[..., :1]).all() else pixels
