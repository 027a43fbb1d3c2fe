import hashlib
import struct
import sys
from unittest.mock import patch

import numpy as np
import pytest
import xxhash
from hypothesis import given, settings
from hypothesis import strategies as st

from pnw_hpc.data import audit, digests, fingerprint, first_copies

module = sys.modules["pnw_hpc.data.audit"]  # in the package, the function has the module's name
few_values = st.integers(0, 2)
labelled_images = st.lists(
    st.tuples(few_values, few_values, st.sampled_from([-1, 0, 7]), st.integers(0, 1)), max_size=30
)


def literal_audit(images, labels, originals):
    rows = range(len(images))
    copies = [[other for other in rows if (images[other] == images[row]).all()] for row in rows]
    ceiling = []
    for group in copies:
        seen = [labels[row] for row in group]
        most = max(map(seen.count, seen))
        ceiling.append(next(label for label in seen if seen.count(label) == most))
    distinct = [row for row in rows if copies[row][0] == row]
    repeated = [copies[row] for row in distinct if len(copies[row]) > 1]
    return {
        "distinct": distinct,
        "ceiling_labels": ceiling,
        "unavoidable": [row for row in rows if labels[row] != ceiling[row]],
        "double_labelled": [group for group in repeated if len(set(labels[group])) > 1],
        "duplicates": [group for group in repeated if len(set(labels[group])) == 1],
        "merged": [group for group in repeated if len(set(originals[group])) > 1],
    }


@pytest.mark.parametrize("hash_bits", [64, 1, 0], ids=["real digests", "some collide", "all collide"])
@settings(derandomize=True, deadline=None, max_examples=60)
@given(labelled_images, st.integers(1, 70))
def test_audit_agrees_with_a_literal_reading(hash_bits, rows, block_bytes):
    table = np.array(rows, dtype=np.int64).reshape(-1, 4)
    images, labels, originals = table[:, :2].astype(np.uint8), table[:, 2], table[:, 3].astype(np.uint64)
    with (
        patch.object(module, "xxh3_64_intdigest", lambda row: xxhash.xxh3_64_intdigest(row) % 2**hash_bits),
        patch.object(module, "BLOCK_BYTES", block_bytes),
    ):
        found = vars(audit(images, labels, originals))
    assert {key: list(value) for key, value in found.items()} == literal_audit(images, labels, originals)


def test_a_tie_goes_to_the_first_of_the_tied_labels():
    found = audit(np.zeros((5, 4), np.uint8), np.array([0, 9, 3, 3, 9]))
    assert found.ceiling_labels.tolist() == [9] * 5
    assert found.unavoidable.tolist() == [0, 2, 3]


def test_many_copies_of_one_image():
    found = audit(np.zeros((100_000, 4), np.uint8), np.arange(100_000))
    assert found.distinct.tolist() == [0]
    assert len(found.unavoidable) == 99_999


def test_images_can_be_copies_in_one_channel_only(pixels):
    images = pixels(4, 5, 5, 3)
    images[3, ..., 0] = images[1, ..., 0]
    assert first_copies(images).tolist() == [0, 1, 2, 3]
    assert first_copies(images[..., 0]).tolist() == [0, 1, 2, 1]


@pytest.mark.parametrize(
    "view", [np.asarray, np.asfortranarray, np.float32, lambda x: x[..., 1], lambda x: x[::-2], lambda x: x > 99]
)
def test_digests_are_those_of_each_rows_bytes(pixels, view):
    images = view(pixels(6, 4, 4, 3))
    assert digests(images).tolist() == [xxhash.xxh3_64_intdigest(row.tobytes()) for row in images]


def test_fingerprint_follows_its_documented_recipe(pixels, monkeypatch):
    monkeypatch.setattr(module, "BLOCK_BYTES", 10)
    images, labels = pixels(3, 2, 4), np.array([5, 0, 1])
    expected = hashlib.sha256(struct.pack("<4q", 3, 3, 2, 4) + images.tobytes() + struct.pack("<3q", 5, 0, 1))
    assert fingerprint(images, labels) == fingerprint(np.asfortranarray(images), labels) == expected.hexdigest()
