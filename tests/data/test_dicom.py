import io

import numpy as np
import pydicom
import pytest
from PIL import Image

from pnw_hpc.data import Preparation, read_split
from pnw_hpc.errors import InputError


def item(**tags):
    dataset = pydicom.Dataset()
    dataset.update(tags)
    return [dataset]


@pytest.fixture
def save_series(save_dicom):
    def save(folder, volume, series="1.2", prefix="IM"):
        for number, depth in enumerate([2, 0, 3, 1]):  # neither the names nor the numbers give the order
            place = {"ImagePositionPatient": [0, 0, 5 * depth - 7], "ImageOrientationPatient": [1, 0, 0, 0, 1, 0]}
            save_dicom(
                f"{folder}/{prefix}{number}", volume[depth], SeriesInstanceUID=series, InstanceNumber=number, **place
            )

    return save


@pytest.mark.parametrize("options", [{}, {"preamble": False}, {"compress": pydicom.uid.RLELossless}])
@pytest.mark.parametrize("name", ["a.DCM", "IM0001", "1.2.840.113619.77"])
def test_rescaling(save_dicom, read_image, name, options):
    path = save_dicom(name, np.uint16([[0, 112, 512, 4000]]), RescaleSlope=2, RescaleIntercept=-1024, **options)
    assert read_image(path, (1, 4), -1000, 0).tolist() == [[0, 51, 255, 255]]
    assert read_split(str(path), "train", need_labels=False).preparation == Preparation((1, 4), (-1024,), (6976,))


@pytest.mark.parametrize(
    ("stored", "bits", "ends"),
    [
        (np.uint8([[255, 204, 0]]), 8, ()),
        (np.uint16([[4095, 3276, 0]]), 12, (0, 4095)),
        (np.int16([[2047, 1228, -2048]]), 12, (-2048, 2047)),
    ],
)
def test_monochrome1_is_inverted(save_dicom, read_image, stored, bits, ends):
    assert read_image(save_dicom("a.dcm", stored, "MONOCHROME1", bits), (1, 3), *ends).tolist() == [[0, 51, 255]]


def test_a_modality_table_and_an_enhanced_files_rescaling(save_dicom, read_image):
    table = item(LUTDescriptor=[3, 0, 16])
    table[0].add_new("LUTData", "US", [1000, 200, 0])
    table[0]["LUTDescriptor"].VR = "US"
    path = save_dicom("a.dcm", np.uint16([[2, 1, 0]]), ModalityLUTSequence=table)
    assert read_image(path, (1, 3), 0, 1000).tolist() == [[0, 51, 255]]
    frames = [
        item(PixelValueTransformationSequence=item(RescaleSlope=slope, RescaleIntercept=1))[0] for slope in (2, 5)
    ]
    path = save_dicom("b.dcm", np.full((2, 1, 2), 10, np.uint16), PerFrameFunctionalGroupsSequence=frames)
    assert read_image(path).tolist() == [[[21, 21]], [[51, 51]]]


def test_colour_and_frames(save_dicom, read_image, pixels):
    colour, volume = pixels(4, 5, 3), pixels(4, 5, 6)
    assert np.array_equal(read_image(save_dicom("a.dcm", colour, "RGB")), colour)
    assert np.array_equal(read_image(save_dicom("b.dcm", volume)), volume)
    assert np.array_equal(read_image(save_dicom("c.dcm", volume[..., None].repeat(3, -1), "RGB")), volume)


def test_jpeg_2000_and_a_missing_decoder(save_dicom, read_image, pixels):
    image, packed = pixels(8, 8), io.BytesIO()
    Image.fromarray(image).save(packed, "JPEG2000", no_jp2=True)
    dataset = pydicom.dcmread(path := save_dicom("a.dcm", image))
    dataset.PixelData = pydicom.encaps.encapsulate([packed.getvalue()])
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEG2000Lossless
    dataset.save_as(path)
    assert np.array_equal(read_image(path), image)
    dataset.file_meta.TransferSyntaxUID = pydicom.uid.JPEGLosslessSV1
    dataset.save_as(path)
    if not pydicom.pixels.get_decoder(pydicom.uid.JPEGLosslessSV1).is_available:
        with pytest.raises(InputError, match=r"pnw-hpc\[jpeg\]"):
            read_image(path)


def test_a_series_is_a_volume_in_the_order_of_its_positions(save_series, read_image, pixels, tmp_path):
    volumes = pixels(3, 4, 5, 6)
    save_series("set/ill/ann", volumes[0])
    save_series("set/well/bob", volumes[1], "1.3", "A")
    save_series("set/well/bob", volumes[2], "1.4", "B")
    (tmp_path / "set/ill/ann/DICOMDIR").write_bytes(bytes(128) + b"DICM")
    split = read_split(str(tmp_path / "set"), "train")
    assert np.array_equal(split.images, volumes)
    assert (split.files, split.labels.tolist()) == (("ill/ann", "well/bob/A1", "well/bob/B1"), [0, 1, 1])
    assert np.array_equal(read_image(tmp_path / "set/ill/ann", (4, 5, 6)), volumes[0])
    (tmp_path / "list.csv").write_text("path,label\nset/ill/ann,ill\n")
    assert np.array_equal(read_image(tmp_path / "list.csv"), volumes[0])


def test_slices_stay_apart_in_a_labels_own_folder_and_for_a_2d_model(save_series, pixels, tmp_path):
    save_series("set/ill", pixels(4, 5, 6))
    assert read_split(str(tmp_path / "set"), "train").images.shape == (4, 5, 6)
    assert read_split(str(tmp_path), "train", like=Preparation((8, 8))).images.shape == (4, 8, 8)


def test_two_views_of_a_radiograph_are_two_images(save_dicom, pixels, tmp_path):
    for number in (1, 2):
        save_dicom(f"ill/ann/{number}.dcm", pixels(5, 6), SeriesInstanceUID="1.2", InstanceNumber=number, Modality="DX")
    assert read_split(str(tmp_path), "train").images.shape == (2, 5, 6)


def test_faults_of_a_series_are_named(save_series, pixels, tmp_path):
    save_series("ill/ann", pixels(4, 5, 6))
    save_series("ill/ann", pixels(4, 5, 6), prefix="COPY")
    with pytest.raises(InputError, match="one position"):
        read_split(str(tmp_path), "train")
    for copy in tmp_path.glob("ill/ann/COPY*"):
        copy.unlink()
    whole = (path := tmp_path / "ill/ann/IM2").read_bytes()
    for end in (0, 100, 140, len(whole) - 4):
        path.write_bytes(whole[:end])
        with pytest.raises(InputError, match="IM2"):
            read_split(str(tmp_path), "train")


def test_a_header_that_leaves_pixels_over_is_refused(save_dicom, read_image, pixels):
    with pytest.raises(InputError, match="more pixels"):
        read_image(save_dicom("a.dcm", pixels(8, 8), Columns=7))


def test_a_report_beside_a_series_is_a_stray_file(save_series, read_image, pixels, tmp_path):
    save_series("ill/ann", volume := pixels(4, 5, 6))
    (report,) = item(SOPClassUID=pydicom.uid.BasicTextSRStorage, SOPInstanceUID="1.9")
    report.save_as(tmp_path / "ill/ann/report.dcm", enforce_file_format=True, implicit_vr=True)
    assert np.array_equal(read_image(tmp_path), volume)


def test_frames_of_deep_colour_become_a_grey_volume(save_dicom, read_image):
    path = save_dicom("a.dcm", np.uint16([[[[1000, 0, 0], [0, 1000, 0]]]] * 2), "RGB")
    assert read_image(path, (2, 1, 2), 299, 587).tolist() == [[[0, 255]]] * 2
