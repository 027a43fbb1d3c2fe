import runpy
from importlib.util import find_spec
from pathlib import Path

import pytest

from pnw_hpc.data.catalogue import catalogue


@pytest.fixture
def info(tmp_path, monkeypatch):
    if not (spec := find_spec("medmnist")):
        pytest.skip("medmnist is not installed")
    monkeypatch.setenv("HOME", str(tmp_path))  # info.py creates ~/.medmnist
    return runpy.run_path(str(Path(spec.origin).with_name("info.py")))["INFO"]


def test_catalogue_agrees_with_medmnist(info):
    assert list(catalogue()) == list(info)
    for flag, entry in catalogue().items():
        official = info[flag]
        assert {str(label): name for label, name in enumerate(entry.labels)} == official["label"]
        assert entry.multi_label == ("multi-label" in official["task"])
        assert entry.samples == official["n_samples"]
        assert (entry.channels, entry.licence) == (official["n_channels"], official["license"])
        assert len(entry.files) == sum(key.startswith("MD5") for key in official)
        for size, file in entry.files.items():
            suffix = "" if size == 28 else f"_{size}"
            assert (file.url, file.md5) == (official[f"url{suffix}"], official[f"MD5{suffix}"])
            assert f"/{file.name}?" in file.url


def test_every_set_has_its_sizes():
    assert len(catalogue()) == 18
    for flag, entry in catalogue().items():
        assert list(entry.files) == ([28, 64] if flag.endswith("3d") else [28, 64, 128, 224])
