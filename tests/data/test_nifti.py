import nibabel
import numpy as np
import pytest

from pnw_hpc.errors import InputError

LIKE_DICOM = np.diag([-1.0, -1, 1, 1])  # the voxel axes run to the left, the back and the head


@pytest.mark.parametrize("name", ["a.nii", "a.nii.gz"])
@pytest.mark.parametrize("version", [nibabel.Nifti1Image, nibabel.Nifti2Image])
@pytest.mark.parametrize("turn", [[[0, 1], [1, 1], [2, 1]], [[0, -1], [1, -1], [2, 1]], [[2, -1], [0, 1], [1, 1]]])
def test_any_orientation_gives_the_volume_of_the_dicom_series(tmp_path, read_image, pixels, name, version, turn):
    volume = pixels(4, 5, 6)
    version(volume.T, LIKE_DICOM).as_reoriented(np.array(turn)).to_filename(tmp_path / name)
    assert np.array_equal(read_image(tmp_path / name), volume)


def test_rescaling_and_a_single_slice(tmp_path, read_image):
    image = nibabel.Nifti1Image(np.int16([[0, 512], [112, 12]]).T, LIKE_DICOM)
    image.header.set_slope_inter(2, -1024)
    image.to_filename(tmp_path / "a.nii")
    assert read_image(tmp_path / "a.nii", (2, 2), -1000, 0).tolist() == [[0, 255], [51, 0]]


@pytest.mark.parametrize(
    ("values", "message"),
    [(np.zeros((4, 4, 4, 2)), "one volume a file"), (np.full((4, 4, 4), np.inf), "a.nii holds infinity")],
)
def test_what_is_not_one_volume_of_numbers_is_refused(tmp_path, read_image, values, message):
    nibabel.Nifti1Image(values, LIKE_DICOM).to_filename(tmp_path / "a.nii")
    with pytest.raises(InputError, match=message):
        read_image(tmp_path / "a.nii")


def test_nan_is_background(tmp_path, read_image):
    nibabel.Nifti1Image(np.float32([[np.nan, 7], [9, 200]]).T, LIKE_DICOM).to_filename(tmp_path / "a.nii")
    assert read_image(tmp_path / "a.nii").tolist() == [[0, 7], [9, 200]]
