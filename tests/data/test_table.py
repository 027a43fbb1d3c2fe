import numpy as np
import pytest

from pnw_hpc.data import read_split, splits_of
from pnw_hpc.errors import InputError


@pytest.fixture
def write(save_image, tmp_path):
    for shade, name in enumerate(["a 1.png", "\u00e9.png"], start=1):
        save_image(f"scans/{name}", np.full((2, 2), shade, np.uint8))

    def write(text, encoding="utf-8"):
        text = text.replace("<1>", "scans/a 1.png").replace("<2>", "scans/\u00e9.png").replace("<here>", str(tmp_path))
        (tmp_path / "list.csv").write_bytes(text.encode(encoding))
        return str(tmp_path / "list.csv")

    return write


@pytest.mark.parametrize(
    "text",
    [
        'path,label\n<1>,"mild, 肺炎"\n<2>,none\n',
        "\ufeffFile Name;Class\r\n<1>;mild, 肺炎\r\n;\r\n<2>;none",
        "sep=;\rlabel;age;image_path;;\rmild, 肺炎;3,5;<1>;;\rnone;4;<2>\r\x1a",
        "Scans of May\t\n\nDatei\tBefund\n<1>\tmild, 肺炎\n<2>\tnone\n",
        "Image\n# exported, today\npath | label\n <1> | mild, 肺炎 \npath | label\n<2> | none\0\n",
        '<1>,"mild, 肺炎"\n<2>,none\n',
        "Scans\nmild, 肺炎;<1>\nnone;<2>\n",
        ',path,label,note\n0, "<1>", "mild, 肺炎","two\nlines, here"\n1,<2>,none,5" wide\n',
        "path;label\n.\\scans\\a 1.png;mild, 肺炎\n<here>/scans/e\u0301.png;none\n",
    ],
)
def test_lists_as_spreadsheets_save_them(write, text):
    split = read_split(path := write(text), "test")
    assert splits_of(path) == ["train"]
    assert split.images[:, 0, 0].tolist() == [1, 2]
    assert (split.labels.tolist(), split.label_names) == ([0, 1], {0: "mild, 肺炎", 1: "none"})


@pytest.mark.parametrize("headings", ["path,label,split\n", "path,label,set\n", ""])
def test_a_column_of_splits(write, headings):
    path = write(f"{headings}<1>,7,Validation\n<2>,3.0,TRAIN\n")
    assert splits_of(path) == ["train", "val"]
    split = read_split(path, "all")
    assert (split.files, split.labels.tolist()) == (("scans/\u00e9.png", "scans/a 1.png"), [3, 7])


@pytest.mark.parametrize("text", ["path\n<1>\n<2>\n", "<1>\n<2>", "path,label\n<1>,\n<2>,a\n"])
def test_a_list_without_labels_can_be_predicted(write, text):
    split = read_split(write(text), "test", need_labels=False)
    assert (len(split.images), split.labels) == (2, None)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "no column of image paths"),
        ("path,label\n", "lists no images"),
        ("path,age\n<1>,30\n", "Head it label"),
        ("path,label,Label\n<1>,a,b\n", "two columns"),
        ("path,label\n<1>,a\n\n<2>,\n", "Line 4 .* no label"),
        ("path,label\n,a\n", "Line 2 .* no path"),
        ("path,label\n<1>,a\nTotal,1\n", "Line 3 .* names 'Total'"),
        ("scans/a 1.pn,a\n<2>,b\n", "Line 1 .* names"),
        ("path,label\n<1>,mild, or not\n", "Line 2 .* more cells"),
        ('path,label,note\n<1>,a,"oh\n<2>,b,\n', "Line 2 .* opens a quote"),
        ("path;label\n<1>;1.000\n", "Line 2 .* thousands"),
        ("path,label,split\n<1>,a,dev\n", "Line 2 .* split 'dev'"),
        ("path,label\nscans,a\n", "holds 2 images"),
        (f"path,label\n{'a' * 5000},a\n", "there is no"),
        (f'path,label\n<1>,"{"a" * 200_000}', "from line 1 on"),
        ('path,label\n<1>,"mild', "from line 2 on"),
    ],
    ids=lambda value: value[:30],
)
def test_unclear_lists_are_refused(write, text, message):
    with pytest.raises(InputError, match=message):
        read_split(write(text), "train")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-16-be"])
def test_other_encodings_are_told_the_cure(write, encoding):
    with pytest.raises(InputError, match="CSV UTF-8"):
        read_split(write("path,label\n<2>,a\n", encoding), "train")
