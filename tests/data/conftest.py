import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from pnw_hpc.data import Preparation, download, read_split

REAL_DATA = os.environ.get("PNW_DATA_DIR")


@pytest.fixture(autouse=True)
def only_loopback_downloads(monkeypatch):
    """Fail, before any connection, a test that would ask the real host."""
    original = download._download

    def guarded(file, folder):
        assert file.url.startswith("http://127.0.0.1:"), f"a test tried to download {file.url}"
        return original(file, folder)

    monkeypatch.setattr(download, "_download", guarded)


@pytest.fixture
def real_file():
    def find(name):
        if not REAL_DATA or not (Path(REAL_DATA) / name).is_file():
            pytest.skip(f"PNW_DATA_DIR does not hold {name}")
        return Path(REAL_DATA) / name

    return find


@pytest.fixture
def pixels():
    rng = np.random.default_rng(0)
    return lambda *shape: rng.integers(0, 256, shape, dtype=np.uint8)


@pytest.fixture
def save_npz(tmp_path):
    def save(name="set.npz", write=np.savez_compressed, **arrays):
        write(tmp_path / name, **arrays)
        return str(tmp_path / name)

    return save


@pytest.fixture
def save_image(tmp_path):
    def save(name, image, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        (Image.fromarray(image) if isinstance(image, np.ndarray) else image).save(path, **options)
        return path

    return save


@pytest.fixture
def save_dicom(tmp_path):
    import pydicom

    def save(name, values, photometric="MONOCHROME2", bits=None, preamble=True, compress=None, **tags):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        dataset = pydicom.Dataset()
        dataset.SOPClassUID, dataset.SOPInstanceUID = pydicom.uid.CTImageStorage, "1.2.3"
        dataset.set_pixel_data(values, photometric, bits or 8 * values.itemsize, generate_instance_uid=False)
        dataset.update(tags)
        if compress:
            dataset.compress(compress, generate_instance_uid=False)
        if not preamble:
            del dataset.file_meta
        dataset.save_as(path, enforce_file_format=preamble, implicit_vr=not preamble)
        return path

    return save


@pytest.fixture
def read_image():
    """One image from a path. With a shape, and perhaps a range, as a model that was trained on those would see it."""

    def read(path, shape=None, *ends):
        like = shape and Preparation(shape, *((float(end),) for end in ends))
        (image,) = read_split(str(path), "test", need_labels=False, like=like).images
        return image

    return read
