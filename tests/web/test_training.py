import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pnw_hpc.data import audit
from pnw_hpc.web import repair, schedule
from tests.crews import model_of, predicted, train
from tests.running import blobs


@settings(max_examples=40)
@given(st.data())
def test_any_small_data_and_any_architecture_reach_the_ceiling(data):
    random = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    count, shape = data.draw(st.integers(1, 60)), data.draw(st.sampled_from([(3,), (4, 4), (3, 3, 3), (2, 2, 2)]))
    images = random.integers(0, data.draw(st.sampled_from([2, 256])), (count, *shape), np.uint8)
    labels = random.choice([-3, 0, 1, 7, 100][: data.draw(st.integers(1, 5))], count)
    classes = data.draw(st.integers(1, len(set(labels))))
    arch = f"{classes}-{data.draw(st.integers(1, 4))}-{data.draw(st.sampled_from([1, 2, 3, 8]))}"
    web = train(images, labels, arch, hidden=data.draw(st.sampled_from([1, 8, 32])))
    assert (predicted(web, images) == audit(images, labels).ceiling_labels).all()

    # Neither the batch nor the order of the images changes a prediction, on new images too.
    fresh = random.integers(0, 256, (20, *shape), np.uint8)
    whole = web.predict(fresh).label
    assert (web.predict(fresh[::-1]).label[::-1] == whole).all()
    assert [web.predict(image[None]).label[0] for image in fresh] == whole.tolist()


def test_error_free_networks_need_repair_to_make_an_error_free_model(monkeypatch):
    images, labels = blobs(1200, noise=90)
    repaired = train(images, labels, "1-4-3")
    assert (predicted(repaired, images) == labels).all()
    assert any(record["repairs"] for record in repaired.records.values())

    monkeypatch.setattr(schedule, "plan_repair", lambda findings, loads, round_number: (loads, True))
    unrepaired = train(images, labels, "1-4-3")
    assert all(record["gdt_accuracy"] == 1 for record in unrepaired.records.values())
    assert (predicted(unrepaired, images) != labels).sum() > 10


@pytest.mark.parametrize(("arch", "noise", "repaired"), [("2-2-8", 90, False), ("1-12-8", 300, True)])
def test_scouts_settle_a_large_group_without_repair_unless_they_leave_too_much(arch, noise, repaired):
    images, labels = blobs(600, shape=(3, 3), noise=noise) if repaired else blobs(600, noise=noise)
    one, three = (train(images, labels, arch, threads=threads) for threads in (1, 3))
    assert (predicted(one, images) == labels).all()
    assert any(record["repairs"] for record in one.records.values()) == repaired
    assert model_of(one, images).weights_sha256() == model_of(three, images).weights_sha256()


def test_a_class_whose_only_label_lost_every_double_label():
    images = np.array([[0], [0], [0], [9]], np.uint8)
    assert predicted(train(images, [0, 0, 1, 2], "3-2-1"), images).tolist() == [0, 0, 0, 2]


def test_repair_shares_many_suspects_out_and_gives_few_to_the_last_member():
    loads = [np.arange(4)] * 2
    many, settled = repair.plan_repair(repair.Findings(np.arange(10, 16), np.arange(10, 30)), loads, 1)
    assert ([load[4:].tolist() for load in many], settled) == ([[10, 12, 14], [11, 13, 15]], False)
    few, settled = repair.plan_repair(repair.Findings(np.array([10]), np.array([10, 11])), loads, 1)
    assert ([load[4:].tolist() for load in few], settled) == ([[], [10, 11]], True)


def test_images_that_one_channel_cannot_tell_apart_are_no_double_label():
    images, labels = blobs(80, shape=(4, 4, 3))
    images[1], labels[1] = images[0], (labels[0] + 1) % 4
    images[1, 0, 0, 2] ^= 128
    web = train(images, labels, "1-1-3", features=("red", "green", "blue"))
    assert (predicted(web, images) == labels).all()
    assert [voter.feature.name for voter in web.voters.values()] == ["pixels", "pixels", "blue"]


def test_weights_follow_the_seed_and_not_the_workers():
    images, labels = blobs(400)
    runs = [(0, 1), (0, 3), (1, 1)]
    one, three, other = (train(images, labels, "2-2-2", seed=s, threads=t) for s, t in runs)
    assert model_of(one, images).weights_sha256() == model_of(three, images).weights_sha256()
    assert model_of(one, images).weights_sha256() != model_of(other, images).weights_sha256()


def test_scores_agree_with_the_vote():
    web = train(*blobs(300, noise=90), "2-3-2")
    prediction = web.predict(blobs(500, noise=90, seed=5)[0])
    named = prediction.label >= 0
    assert (prediction.scores.argmax(axis=1) == prediction.label)[named].all()
    np.testing.assert_allclose(prediction.scores.sum(axis=1), 1)
