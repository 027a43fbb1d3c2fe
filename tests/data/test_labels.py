import numpy as np
import pytest

from pnw_hpc.data import Preparation, read_split
from pnw_hpc.errors import InputError

FINDINGS = np.zeros((3, 14), np.uint8)
FINDINGS[0, [0, 5]] = FINDINGS[2, 3] = 1
ONE_OF_14 = np.eye(14)[[0, 13, 2]]


@pytest.fixture
def read(save_npz, pixels):
    return lambda labels, name="set.npz": read_split(
        save_npz(name, train_images=pixels(3, 2, 2), train_labels=labels), "train"
    )


@pytest.mark.parametrize(
    ("saved", "expected"),
    [
        ([7, -1, 300], [7, -1, 300]),
        ([[2.0], [0.0], [5.0]], [2, 0, 5]),
        ([True, False, True], [1, 0, 1]),
        (np.eye(4)[[3, 0, 1]], [3, 0, 1]),
        (np.eye(2, dtype=bool)[[0, 0, 1]], [0, 0, 1]),
        (FINDINGS, [1, 0, 0]),
        (np.asfortranarray(FINDINGS), [1, 0, 0]),
    ],
)
def test_forms_of_labels(read, saved, expected):
    labels = read(saved).labels
    assert (labels.dtype, labels.tolist()) == (np.int64, expected)


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        ([0, np.nan, 1], "nan in row 1"),
        ([0, 1, 0.5], "0.5 in row 2"),
        (np.array([2**63, 0, 0], np.uint64), "row 0"),
        (["a", " ", "a"], "empty label in row 1"),
        (["a", "b\0c", "a"], "NUL"),
        ([b"a", b"\xe9", b"a"], "utf-8"),
        ([0, 1], "there are 3 images"),
        (0, "there are 3 images"),
        (np.zeros((3, 0)), "there are 3 images"),
        (np.zeros((3, 2, 2)), "there are 3 images"),
        (np.full((3, 5), 3), "not one-hot"),
        (2 * FINDINGS, "not one-hot"),
        (ONE_OF_14, "one-hot labels or ChestMNIST"),
    ],
)
def test_bad_labels_are_refused(read, saved, message):
    with pytest.raises(InputError, match=message):
        read(saved)


def test_chestmnist_is_its_first_finding(read):
    split = read(ONE_OF_14, "chestmnist.npz")
    assert split.labels.tolist() == [1, 0, 0]
    assert split.label_names == {0: "no atelectasis", 1: "atelectasis"}


def test_an_official_file_name_brings_label_names_that_fit(read):
    split = read([0, 7, 7], "bloodmnist_64.npz")
    assert (split.name, split.label_names[7]) == ("bloodmnist", "platelet")
    assert read([0, 8, 7], "bloodmnist_64.npz").label_names == {}
    split = read([0, 7, 7], "bloodmnist_65.npz")
    assert (split.name, split.label_names) == ("bloodmnist_65", {})


def test_findings_are_kept_beside_the_first(read):
    chest, own = read(FINDINGS, "chestmnist.npz"), read([[1, 1], [0, 0], [0, 1]])
    assert np.array_equal(chest.findings, FINDINGS)
    assert (chest.finding_names[0], chest.finding_names[13]) == ("atelectasis", "hernia")
    assert (own.labels.tolist(), own.findings.tolist()) == ([1, 0, 0], [[1, 1], [0, 0], [0, 1]])
    assert own.finding_names == own.preparation.finding_names == ("finding 0", "finding 1")
    assert read(np.eye(3)).findings is None


def test_a_model_settles_whether_columns_are_findings(save_npz, pixels):
    images = pixels(3, 2, 2)
    path = save_npz(train_images=images, train_labels=FINDINGS, test_images=images, test_labels=ONE_OF_14)
    like = read_split(path, "train").preparation
    assert read_split(path, "test", like=like).labels.tolist() == [1, 0, 0]
    assert read_split(path, "test", like=Preparation((2, 2))).labels.tolist() == [0, 13, 2]


@pytest.mark.parametrize("form", [np.array, np.strings.encode, lambda names: np.array(names, ">U9")[:, None]])
def test_text_labels(read, form):
    split = read(form(["肺炎", "bénin", "肺炎"]))
    assert (split.labels.tolist(), split.label_names) == ([1, 0, 1], {0: "bénin", 1: "肺炎"})


def test_official_names_take_the_values_that_they_have_in_a_model(save_npz, pixels):
    path = save_npz("pneumoniamnist.npz", images=pixels(3, 2, 2), labels=[0, 1, 1])
    named = read_split(path, "test", like=Preparation((2, 2), label_names={4: "pneumonia"}))
    assert (named.labels.tolist(), named.label_names) == ([5, 4, 4], {4: "pneumonia", 5: "normal"})
    numbered = read_split(path, "test", like=Preparation((2, 2), label_names={0: "0", 1: "1"}))
    assert numbered.labels.tolist() == [0, 1, 1]


def test_the_preparation_knows_every_label(read):
    assert read([7, -1, 7]).preparation.label_names == {-1: "-1", 7: "7"}
