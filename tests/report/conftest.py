"""Small runs of every kind, each trained once, and a real browser."""

import functools
import json
import os
import shutil

import numpy as np
import pytest
from PIL import Image

from tests.report.made import MARKUP, OTHER_NAMES, busy_history, nearest_mean_model, report, save, train
from tests.running import blobs, pnw, save_blobs


def colour(folder):
    """A folder of PNGs with awkward names, and one double label."""
    names = [MARKUP, *OTHER_NAMES]
    for split, count, seed in (("train", 40, 0), ("test", 40, 1)):
        images, labels = blobs(count, (8, 8, 3), noise=200, seed=seed)
        if split == "train":
            images[1], labels[:2] = images[0], (0, 1)
        for row, (image, label) in enumerate(zip(images, labels, strict=True)):
            path = folder / "scans" / split / names[label] / f"patient{row}{MARKUP}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(path)
    return train(folder / "scans", folder)


def findings(folder):
    splits = {}
    for name, count, seed in (("train", 80, 0), ("test", 60, 1)):
        images, labels = blobs(count, (28, 28), labels=14, seed=seed)
        splits[name] = images, (labels[:, None] + np.arange(14)) % 14 < 3
    images, labels = splits["train"]
    images[5], labels[5] = images[4], labels[4] ^ (np.arange(14) == 9)
    splits["test"][1][:10] ^= True
    splits = {name: (images, labels.astype(np.uint8)) for name, (images, labels) in splits.items()}
    return train(save(folder / "chestmnist.npz", **splits), folder, "1-1-1")


def taught(folder):
    """The lesson holds 10 test images, and a new image with two labels."""
    run = train(save_blobs(folder / "data.npz", 100, noise=90), folder, "2-2-2")
    (images, labels), new = blobs(100, noise=90, seed=2), blobs(1, seed=7)[0]
    lesson = np.concatenate([images[:10], new, new]), np.append(labels[:10], [2, 9])
    pnw("learn", run, save(folder / "lesson.npz", train=lesson), "--ranks", 1)
    return run


def many_labels(folder):
    splits = {name: blobs(1000, labels=1000, noise=30, seed=seed) for seed, name in enumerate(("train", "test"))}
    return train(save(folder / "data.npz", **splits), folder, "1-1-1", 64)


def large(folder):
    run = train(save_blobs(folder / "data.npz", 80, noise=90), folder, "2-20-17", 4)
    (run / "pnw-history.jsonl").write_text((json.dumps(busy_history(680, 64)) + "\n") * 5)
    return run


def noisy(folder):
    """Pictures that do not compress, and as many as a page can have."""
    images, labels = blobs(30, (128, 128, 3), noise=200)
    doubled = np.concatenate([images, images[:15]]), np.append(labels, labels[:15] + 1)
    test = blobs(30, (128, 128, 3), noise=200, seed=1)[0], labels + 5
    return train(save(folder / "data.npz", train=doubled, test=test), folder, "1-1-1")


def fuzzy(folder):
    data = save_blobs(folder / "data.npz", 60, noise=120)
    pnw("train", data, "--out", folder / "run", "--method", "fuzzy", "--features", "pixels", "--ranks", 1)
    return folder / "run"


RUNS = {
    "fuzzy": fuzzy,
    "colour": colour,
    "findings": findings,
    "taught": taught,
    "many labels": many_labels,
    "large": large,
    "noisy": noisy,
    "volumes": lambda folder: train(save_blobs(folder / "data.npz", 40, shape=(5, 6, 7), noise=200), folder),
    "rows": lambda folder: train(save_blobs(folder / "data.npz", 40, shape=(20,)), folder),
    "one label": lambda folder: train(save_blobs(folder / "data.npz", 20, labels=1), folder),
    "digits": lambda folder: train("digits", folder),
}


@pytest.fixture(scope="session")
def runs(tmp_path_factory):
    return functools.cache(lambda kind: RUNS[kind](tmp_path_factory.mktemp(kind.replace(" ", "-"))))


@pytest.fixture(scope="session")
def pages(runs):
    """The text of each kind's report."""

    @functools.cache
    def page(kind):
        if kind != "no web":
            return report(runs(kind)).text
        run = shutil.copytree(runs("digits"), runs("digits").with_name("means"))
        with nearest_mean_model(run):
            return report(run).text

    return page


@pytest.fixture(scope="session")
def browser():
    if not (chromium := shutil.which("chromium")):
        (pytest.fail if os.environ.get("PNW_NEED_BROWSER") else pytest.skip)("there is no chromium on PATH")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])
