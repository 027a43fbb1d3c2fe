import gc
import pickle
import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pnw_hpc
from pnw_hpc import PNWClassifier
from pnw_hpc.errors import InputError
from pnw_hpc.features import Feature
from tests.running import blobs, pnw, pnw_json, save_blobs

NAMES = np.array(["ясно", "=1+1", "腫瘍", "a b"])


def quick(**settings):
    return PNWClassifier(features="pixels", hidden=16, **settings)


@pytest.mark.filterwarnings("ignore:.*training rows equal")
@parametrize_with_checks([PNWClassifier()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_importing_starts_no_mpi_and_prints_nothing():
    script = (
        "import sys; from pnw_hpc import *; PNWClassifier().fit([[0], [9]], [0, 1]); assert 'mpi4py' not in sys.modules"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "", "")


def test_it_works_in_a_pipeline_under_cross_validation():
    images, labels = blobs(200, noise=30)
    scores = cross_val_score(make_pipeline(StandardScaler(), quick()), images.reshape(200, -1), labels, cv=3)
    assert scores.min() > 0.9


def test_python_and_the_command_make_the_same_weights_and_read_each_others_files(tmp_path):
    data = save_blobs(tmp_path / "blobs.npz")
    arrays = np.load(data)
    flags = ("--arch", "2-2-2", "--hidden", 16, "--features", "pixels", "--ranks", 1)
    result = pnw_json("train", data, "--out", tmp_path / "run", *flags)
    medmnist_like = SimpleNamespace(imgs=arrays["train_images"], labels=arrays["train_labels"][:, None])
    fitted = quick(arch="2-2-2").fit(medmnist_like, validation=(arrays["val_images"], arrays["val_labels"]))
    fitted.save(tmp_path / "saved.h5")
    assert pnw_json("verify", tmp_path / "saved.h5", data)["weights_sha256"] == result["weights_sha256"]
    loaded = pnw_hpc.load(tmp_path / "run")
    np.testing.assert_allclose(*(each.predict_proba(arrays["test_images"]) for each in (loaded, fitted)))
    assert clone(loaded).arch == "2-2-2"
    flat = arrays["test_images"].reshape(100, -1)
    assert (loaded.predict(flat) == fitted.predict(arrays["test_images"])).all()

    # The run folder knows the earlier data, and learning in Python leaves the folder as it is.
    loaded.learn(arrays["test_images"], arrays["test_labels"])
    assert (loaded.certificate_["samples"], loaded.certificate_["errors"]) == (400, 0)
    assert pnw_json("verify", tmp_path / "run", data)["weights_sha256"] == result["weights_sha256"]


def test_names_and_float_images_survive_saving(tmp_path):
    images, labels = blobs(120)
    images = images / 51.0 - 2
    fitted = quick().fit(images, NAMES[labels])
    fitted.save(tmp_path / "model.h5")
    loaded = pnw_hpc.load(tmp_path / "model.h5")
    assert (loaded.predict(images) == NAMES[labels]).all()
    assert (loaded.classes_[loaded.predict_proba(images).argmax(axis=1)] == NAMES[labels]).all()
    np.savez(tmp_path / "new.npz", test_images=images[:4])
    pnw("predict", tmp_path / "model.h5", tmp_path / "new.npz", "--csv", tmp_path / "out.csv")
    written = [line.split(",")[1] for line in (tmp_path / "out.csv").read_text().splitlines()[1:]]
    assert written == [name.replace("=", "'=") for name in NAMES[labels[:4]]]


def test_learn_corrects_adds_and_replaces(tmp_path):
    (images, labels), (more, more_labels) = blobs(200, noise=90), blobs(30, noise=90, seed=1)
    labels, more_labels = NAMES[labels].tolist(), [*NAMES[more_labels[:-2]], "a much longer name", "A"]
    fitted = quick(arch="2-2-2").fit(images, labels)
    fitted.save(tmp_path / "model.h5")
    fitted.learn([*more, images[0]], [*more_labels, "A"])
    assert fitted.lesson_ == {"new_images": 30, "relabelled": 1, "new_labels": ["A", "a much longer name"]}
    assert fitted.predict([*images, *more]).tolist() == ["A", *labels[1:], *more_labels]
    assert (fitted.classes_[fitted.predict_proba(more).argmax(axis=1)] == more_labels).all()

    loaded = pnw_hpc.load(tmp_path / "model.h5")
    with pytest.raises(InputError, match="earlier="):
        loaded.learn(more, more_labels)
    with pytest.raises(InputError, match="lacks some images"):
        loaded.learn(more, more_labels, earlier=(images[1:], labels[1:]))
    assert loaded.learn(more, more_labels, earlier=(images, labels)).score([*images, *more], labels + more_labels) == 1


def test_learn_computes_only_new_features_and_their_folder_goes_with_the_estimator(monkeypatch):
    images, labels = blobs(600)
    model, shown = PNWClassifier(features="edges", hidden=16).fit(images[:590], labels[:590]), []
    apply = Feature.apply
    monkeypatch.setattr(Feature, "apply", lambda self, batch: shown.append(len(batch)) or apply(self, batch))
    model.learn(images[590:], labels[590:])
    assert 10 <= sum(shown) < 100  # the last block
    folder, copy = model._cache.path, pickle.loads(pickle.dumps(model))
    assert list(folder.iterdir())
    del model
    gc.collect()
    assert not folder.exists()
    assert copy.learn(images[:1], labels[1:2]).certificate_["avoidable_errors"] == 0


def test_several_findings():
    images, labels = blobs(100)
    findings = np.stack([labels % 2, labels > 1, labels == 3], axis=1).astype(int)
    fitted = quick().fit(images, findings)
    assert (fitted.predict(images) == findings).all()
    assert ((fitted.predict_proba(images) > 0.5) == findings).all()


@pytest.mark.parametrize(("first", "new"), [(np.uint8, 300), (np.uint8, -1), (bool, 2), (int, "cyst")])
def test_a_new_label_need_not_fit_the_type_of_the_first(first, new):
    images, labels = blobs(41, labels=2)
    model = quick().fit(images[:40], labels[:40].astype(first))
    assert model.classes_.dtype == first
    assert model.learn(images[40:], [new]).predict(images[40:]).tolist() == [new]


def test_hidden_is_any_whole_number():
    assert quick().set_params(hidden=np.int64(8)).fit(*blobs(20)).certificate_["errors"] == 0
    with pytest.raises(InputError, match="whole number"):
        quick().set_params(hidden=8.5).fit(*blobs(20))
