import numpy as np
import pytest
from PIL import Image

from pnw_hpc.errors import InputError


@pytest.mark.parametrize("channels", [(), (3,)])
@pytest.mark.parametrize(
    ("name", "options"),
    [("a.PNG", {}), ("a.tif", {}), ("a.tiff", {"compression": "tiff_lzw"}), ("a.bmp", {}), ("a", {"format": "PNG"})],
)
def test_lossless_files_give_their_bytes(save_image, read_image, pixels, name, options, channels):
    image = pixels(5, 7, *channels)
    assert np.array_equal(read_image(save_image(name, image, **options)), image)


@pytest.mark.parametrize("mode", ["RGB", "CMYK"])
def test_jpeg(save_image, read_image, mode):
    path = save_image("a.jpg", Image.new("RGB", (8, 8), (200, 100, 30)).convert(mode), quality=95)
    assert np.abs(read_image(path) - np.array([200, 100, 30])).max() <= 2


@pytest.mark.parametrize(("name", "dtype"), [("a.png", "<u2"), ("a.tif", "<u2"), ("a.tif", ">u2"), ("a.tif", "f4")])
def test_deep_files_are_scaled_and_not_clipped(save_image, read_image, pixels, name, dtype):
    image = pixels(5, 7) // 2
    path = save_image(name, (image / 255 if dtype == "f4" else image * 257.0).astype(dtype))
    assert np.array_equal(read_image(path, (5, 7)), image)
    assert np.array_equal(read_image(path, (5, 7), 0, 255), image * (dtype != "f4"))


def test_twelve_bits_in_sixteen_are_not_black(save_image, read_image):
    assert read_image(save_image("a.png", np.uint16([[100, 900, 4080 + 15]])), (1, 3)).tolist() == [[0, 51, 255]]


@pytest.mark.parametrize(("dtype", "white"), [("u1", 255), ("u2", 65535)])
def test_a_tiff_whose_zero_is_white(save_image, read_image, dtype, white):
    path = save_image("a.tif", np.array([[0, white]], dtype))
    black_is_zero = b"\x06\x01\x03\x00\x01\x00\x00\x00\x01"
    path.write_bytes(path.read_bytes().replace(black_is_zero, black_is_zero[:-1] + b"\0"))
    assert read_image(path).tolist() == [[255, 0]]


def test_transparency_shows_black(save_image, read_image):
    assert read_image(save_image("a.png", np.uint8([[[200, 255], [200, 51], [200, 0]]]))).tolist() == [[200, 40, 0]]
    rgba = np.uint8([[[250, 100, 0, 255], [250, 100, 0, 51]]])
    assert read_image(save_image("b.png", rgba)).tolist() == [[[250, 100, 0], [50, 20, 0]]]


def test_palettes_and_single_bits(save_image, read_image):
    image = Image.fromarray(np.uint8([[1, 0]]))
    image.putpalette([9, 9, 9, 70, 70, 70])
    assert read_image(save_image("grey.png", image)).tolist() == [[70, 9]]
    image.putpalette([9, 8, 7, 70, 0, 0])
    assert read_image(save_image("colour.png", image, transparency=0)).tolist() == [[[70, 0, 0], [0, 0, 0]]]
    assert read_image(save_image("bits.png", np.array([[True, False]]))).tolist() == [[255, 0]]


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif"])
@pytest.mark.parametrize(
    ("orientation", "turn"), [(2, np.fliplr), (3, np.flip), (6, lambda x: np.rot90(x, -1)), (8, np.rot90)]
)
def test_exif_orientation(save_image, read_image, name, orientation, turn):
    image, exif = np.uint8([[0, 50, 100], [150, 200, 250]]).repeat(8, 0).repeat(8, 1), Image.Exif()
    exif[274] = orientation
    found = read_image(save_image(name, image, exif=exif))
    assert found.shape == turn(image).shape
    assert np.abs(found - turn(image).astype(int)).max() <= 1


def test_tiff_pages_are_a_volume_but_thumbnails_are_not(save_image, read_image, pixels):
    volume = pixels(4, 6, 8)
    pages = [Image.fromarray(page) for page in (*volume[1:], pixels(3, 4), pixels(9, 9))]
    assert np.array_equal(read_image(save_image("a.tif", volume[0], save_all=True, append_images=pages[:4])), volume)
    assert np.array_equal(
        read_image(save_image("b.tif", volume[0], save_all=True, append_images=pages[3:4])), volume[0]
    )
    with pytest.raises(InputError, match="different sizes"):
        read_image(save_image("c.tif", volume[0], save_all=True, append_images=pages))
