import os

import numpy as np
import pytest

from pnw_hpc.data import Preparation, fingerprint, locate, read_split, splits_of
from pnw_hpc.errors import InputError


@pytest.fixture
def make(save_image, pixels, tmp_path):
    def make(*names):
        for name in names:
            save_image(f"mes données/{name}", pixels(4, 4))
        return str(tmp_path / "mes données")

    return make


@pytest.mark.parametrize("shape", [(28, 28), (9, 12, 3)])
def test_a_folder_of_pngs_is_the_same_data_as_an_npz(save_image, save_npz, pixels, tmp_path, shape):
    images, labels = pixels(24, *shape), np.repeat([0, 2, 10], 8)
    for row, (image, label) in enumerate(zip(images, labels, strict=True)):
        save_image(f"set/{label}/{row}.png", image)
    folder, npz = (
        read_split(path, "train") for path in (str(tmp_path / "set"), save_npz(images=images, labels=labels))
    )
    assert fingerprint(folder.images, folder.labels) == fingerprint(images, labels)
    assert (folder.preparation, folder.originals) == (npz.preparation, None)


def test_splits_in_any_spelling_share_the_values_of_labels(make):
    path = make("Train/肺炎/1.png", "Train/bénin léger/1.png", "VALIDATION/肺炎/1.png", "test/a/deep/1.png")
    assert splits_of(path) == ["train", "val", "test"]
    assert read_split(path, "train").label_names == {0: "bénin léger", 1: "肺炎"}
    assert [read_split(path, name).labels.tolist() for name in ("val", "test")] == [[1], [2]]
    assert read_split(path, "all").files[2:] == ("VALIDATION/肺炎/1.png", "test/a/deep/1.png")


@pytest.mark.parametrize("split", ["train", "val", "test", "all"])
def test_a_folder_with_no_splits_serves_any(make, split):
    path = make("valid/1.png", "invalid/1.png")
    assert splits_of(path) == ["train"]
    assert read_split(path, split).label_names == {0: "invalid", 1: "valid"}


def test_labels_follow_a_model(make):
    like = Preparation((4, 4), label_names={0: "ant", 5: "cat"})
    split = read_split(make("bee/1.png", "cat/1.png"), "test", like=like)
    assert split.labels.tolist() == [6, 5]
    assert split.preparation.label_names == split.label_names == {0: "ant", 5: "cat", 6: "bee"}


def test_stray_files_are_skipped(make, tmp_path):
    path = make("train/a/1.png", "train/a/.ipynb_checkpoints/1.png", "__MACOSX/train/1.png")
    for folder in ("", "train", "train/a", "train/notes", "docs"):
        (folder := tmp_path / path / folder).mkdir(exist_ok=True)
        for name in ("Thumbs.db", ".DS_Store", "._1.png", "notes.docx", "1.png:Zone.Identifier"):
            (folder / name).write_bytes(b"\0\5\x16\7")
        for name in ("README", "notes 2", "labels.csv", "desktop.ini"):
            (folder / name).write_text("words")
        os.mkfifo(folder / "pipe1")
    assert read_split(path, "all").files == ("train/a/1.png",)


def test_links_are_followed_but_not_in_circles(make, save_image, pixels, tmp_path):
    root = tmp_path / make("a/1.png")
    (root / "b").symlink_to(save_image("elsewhere/2.png", pixels(4, 4)).parent)
    (root / "a/up").symlink_to(root)
    (root / "a/higher").symlink_to(tmp_path)
    assert read_split(str(root), "train").files == ("a/1.png", "b/2.png")
    (root / "c").symlink_to(tmp_path / "unmounted")
    with pytest.raises(InputError, match="c is a link to nothing"):
        read_split(str(root), "train")


def test_images_without_labels(make, monkeypatch):
    path = make("10.png", "9.png", "more/1.png")
    split = read_split(path, "test", need_labels=False)
    assert (split.files, split.labels) == (("9.png", "10.png", "more/1.png"), None)
    monkeypatch.chdir(path)
    assert (locate("."), locate("9.png")) == (path, f"{path}/9.png")
    assert read_split("9.png", "val", need_labels=False).files == ("9.png",)
    for source in (path, "9.png"):
        with pytest.raises(InputError, match=r"9\.png has no label"):
            read_split(source, "train")


def test_images_outside_the_splits_are_not_dropped(make):
    with pytest.raises(InputError, match="extra lies beside"):
        splits_of(make("train/a/1.png", "extra/a/1.png"))


def test_a_name_that_is_not_utf8_is_still_text(make):
    split = read_split(make(os.fsdecode(b"b\xe9nin/1.png")), "train")
    assert (split.label_names, split.files) == ({0: r"b\xe9nin"}, (r"b\xe9nin/1.png",))


def test_reading_writes_nothing(make, tmp_path):
    path = make("a/1.png")
    before = {entry: entry.stat().st_mtime_ns for entry in tmp_path.rglob("*")}
    read_split(path, "train")
    assert {entry: entry.stat().st_mtime_ns for entry in tmp_path.rglob("*")} == before
