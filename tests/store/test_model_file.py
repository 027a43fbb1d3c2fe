import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

from pnw_hpc.errors import InputError
from pnw_hpc.store.model_file import read_model, write_saved
from pnw_hpc.store.tree_file import read_tree
from tests.crews import train
from tests.running import blobs

IMAGES, LABELS = blobs(200, shape=(6, 6, 3), noise=90)
FRESH = blobs(300, shape=(6, 6, 3), noise=90, seed=1)[0]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.h5"
    return path, train(IMAGES, 3 * LABELS - 2, "2-2-3", hidden=8, features=("pixels", "red"), save_to=path)


@pytest.fixture
def copy(saved, tmp_path):
    return Path(shutil.copy(saved[0], tmp_path))


def test_the_documented_recipe_gives_our_vote(saved):
    page = (Path(__file__).parents[2] / "docs" / "model-file.md").read_text()
    recipe = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], recipe)
    path, web = saved
    expected = [None if place < 0 else web.labels[place] for place in web.predict(FRESH).label]
    assert None in expected
    assert recipe["predict"](path, {"pixels": FRESH, "red": FRESH[..., 0]}) == expected


def test_saving_and_loading_change_no_prediction(saved, tmp_path):
    write_saved(tmp_path / "again.h5", read_model(saved[0]))
    (loaded,), original = read_model(tmp_path / "again.h5").model.predict(FRESH), saved[1].predict(FRESH)
    for name, values in vars(original).items():
        assert (getattr(loaded, name) == values).all()


def test_it_records_each_networks_training_and_no_image(saved):
    tree = read_tree(saved[0])
    assert "numpy" in tree["versions"]
    networks = tree["tasks"]["0"]["networks"].values()
    assert all(0 < each["sgd_accuracy"] <= each["gdt_accuracy"] == 1 for each in networks)
    content = saved[0].read_bytes()
    assert not any(image.astype(kind).tobytes()[:32] in content for image in IMAGES for kind in ("u1", "f4", "f8"))


def test_the_certificates_margin_is_how_far_the_logits_may_move(saved):
    model = read_model(saved[0])
    web, margin = model.model.tasks[0], model.certificate.smallest_margin
    assert margin > 0.05
    random, right = np.random.default_rng(0), web.predict(IMAGES).label

    def errors_after(shift):
        moved = read_model(saved[0]).model.tasks[0]
        for voter in moved.voters.values():
            voter.network.b2[:] += random.choice([-shift, shift], len(voter.network.b2))
        return (moved.predict(IMAGES).label != right).sum()

    assert not any(errors_after(0.49 * margin) for _ in range(10))
    assert errors_after(10) > 0


@pytest.mark.parametrize("name", ["tasks/0/networks/1-0-2/b2", "tasks/0/labels", "tasks/0/class_sizes"])
def test_any_changed_value_fails_the_checksum(copy, name):
    with h5py.File(copy, "r+") as file:
        file[name][0] += 1
    with pytest.raises(InputError, match="checksum"):
        read_model(copy)


@pytest.mark.parametrize("way", ["link", "storage", "virtual"])
def test_nothing_outside_the_file_is_read(saved, copy, way):
    name = "tasks/0/networks/0-0-0/b1"
    with h5py.File(copy, "r+") as file:
        values = file.pop(name)[:]
        if way == "link":
            file[name] = h5py.ExternalLink(str(saved[0]), name)
        elif way == "storage":
            file.create_dataset(name, data=values, external=str(copy.with_name("outside")))
        else:
            layout = h5py.VirtualLayout(values.shape, values.dtype)
            layout[:] = h5py.VirtualSource(str(saved[0]), name, values.shape)
            file.create_virtual_dataset(name, layout)
    with pytest.raises(InputError, match=r"is a link|in this file"):
        read_model(copy, must_be_intact=False)


def test_a_later_format_asks_for_an_upgrade(copy):
    with h5py.File(copy, "r+") as file:
        file.attrs["format_version"] = 2
    with pytest.raises(InputError, match="Upgrade"):
        read_model(copy)


def test_a_thousand_kinds_of_damage_give_the_right_answer_or_a_clear_error(tmp_path):
    path = tmp_path / "model.h5"
    expected = train(IMAGES, LABELS, "1-1-1", hidden=4, features=("red",), save_to=path).predict(FRESH[:20]).scores
    whole, random, refused = path.read_bytes(), np.random.default_rng(0), 0
    for _ in range(1000):
        content, at, span = bytearray(whole), random.integers(len(whole)), random.choice([1, 1, 8, 600])
        content[at : at + span] = [random.bytes(span), bytes(span), b"\xff" * span, b""][random.integers(4)]
        path.write_bytes(content)
        try:
            assert (read_model(path).model.predict(FRESH[:20])[0].scores == expected).all()
        except InputError:
            refused += 1
    assert refused > 500
