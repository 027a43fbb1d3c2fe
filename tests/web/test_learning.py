import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from pnw_hpc import PNWClassifier
from tests.running import blobs


@settings(max_examples=25)
@given(st.integers(0, 2**31), st.sampled_from(["1-1-1", "1-1-3", "1-3-2", "2-1-2", "2-3-1", "3-2-2"]))
def test_after_any_lessons_every_image_has_its_latest_label(seed, arch):
    random = np.random.default_rng(seed)
    pool = random.integers(0, 256, (90, 3, 4), np.uint8)
    truth = dict(enumerate([0, 4, 8, *random.choice([0, 4, 8], 47).tolist()]))
    model = PNWClassifier(arch=arch, hidden=12, features="pixels", n_jobs=1).fit(pool[:50], list(truth.values()))
    for _ in range(3):
        rows = random.choice(90, random.integers(1, 12), replace=False)
        labels = random.choice([-1, 0, 2, 4, 6, 8, 9], len(rows))  # new ones fall below, among and above the old
        truth |= dict(zip(rows.tolist(), labels.tolist(), strict=True))
        model.learn(pool[rows], labels)
        assert model.predict(pool[list(truth)]).tolist() == list(truth.values())
        assert (model.certificate_["samples"], model.certificate_["errors"]) == (len(truth), 0)
        assert model.certificate_["smallest_margin"] > 0.05


def test_only_the_networks_that_must_change_do():
    model = PNWClassifier(arch="2-4-3", hidden=32, features="pixels").fit(*blobs(1000, noise=70))
    images, labels = blobs(300, noise=70, seed=1)
    mistake = np.flatnonzero(model.predict(images) != labels)[:1]
    before = model.saved_.model.tasks[0].voters
    after = model.learn(images[mistake], labels[mistake]).saved_.model.tasks[0].voters
    changed = [member for member in before if not np.array_equal(before[member].network.w1, after[member].network.w1)]
    assert 1 <= len(changed) <= 6
