import subprocess
import sys

import pytest

from pnw_hpc.data import locate
from pnw_hpc.errors import InputError


def test_an_address_works_from_any_folder(save_npz, pixels, tmp_path, monkeypatch):
    path = save_npz(train_images=pixels(1, 2, 2))
    monkeypatch.chdir(tmp_path)
    assert locate("set.npz", None) == path
    assert locate("Digits", None) == "digits"


def test_a_link_keeps_its_name(save_npz, pixels, tmp_path):
    link = tmp_path / "bloodmnist.npz"
    link.symlink_to(save_npz(train_images=pixels(1, 2, 2)))
    assert locate(str(link), None) == str(link)


def test_medmnist_names_take_any_case(real_file):
    real_file("breastmnist.npz")
    assert locate("BreastMNIST", 28) == "breastmnist"


@pytest.mark.parametrize(
    ("source", "size", "message"),
    [
        ("blodmnist", None, "Did you mean bloodmnist"),
        ("blodmnist", 64, "Did you mean bloodmnist"),
        ("oct", None, "Did you mean octmnist"),
        ("", None, "No data set or file"),
        ("missing/set.npz", None, "no file or folder"),
        ("~no-such-user/set.npz", None, "no file or folder"),
        (__file__, None, "not a kind of data"),
        ("vesselmnist3d", 128, "one of 28, 64"),
        ("bloodmnist", 0, "no size 0"),
        ("digits", 3, "from 4 to 1024"),
    ],
)
def test_bad_sources_are_refused(source, size, message):
    with pytest.raises(InputError, match=message):
        locate(source, size)


def test_import_leaves_slow_libraries_alone():
    code = (
        "import sys, pnw_hpc.data; pnw_hpc.data.read_split('digits', 'all');"
        "assert not {'pooch', 'sklearn', 'PIL', 'pydicom', 'nibabel', 'h5py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
