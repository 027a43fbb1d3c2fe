"""Made data, models and histories for the report's tests."""

import io
import json
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from typing import NamedTuple
from unittest import mock

import numpy as np

from pnw_hpc.cli import main
from pnw_hpc.data import Preparation, read_split
from pnw_hpc.features import PIXELS, Feature
from pnw_hpc.store.model import Model
from pnw_hpc.store.model_file import METHODS, Method, read_model, write_saved
from pnw_hpc.store.verifying import verify
from pnw_hpc.work.classifier import Classifier, Prediction, Tally
from pnw_hpc.work.examples import Labelled
from tests.running import pnw

MARKUP = "<img src=x onerror=alert(1)><script>\"'&amp;{{7*7}}"
OTHER_NAMES = ["سليم", "é" * 100, "=1+1"]


class Report(NamedTuple):
    facts: dict
    text: str


def save(path, **splits):
    kinds = list(enumerate(("images", "labels")))
    np.savez(path, **{f"{name}_{kind}": pair[i] for name, pair in splits.items() for i, kind in kinds})
    return path


def train(data, folder, architecture="1-1-3", hidden=16):
    settings = "--arch", architecture, "--hidden", hidden, "--features", "pixels", "--ranks", 1
    pnw("train", data, "--out", folder / "run", *settings)
    return folder / "run"


def report(run, *flags):
    with redirect_stdout(io.StringIO()) as out:
        assert main(["report", str(run), "--json", *map(str, flags)]) == 0
    return Report(json.loads(out.getvalue()), (run / "report.html").read_text("utf-8"))


@dataclass(frozen=True)
class NearestMean(Classifier):
    """A classifier that is not a web, and makes training errors."""

    means: np.ndarray = None
    features = property(lambda self: {PIXELS: Feature(PIXELS)})
    width = 1

    def weights(self):
        return iter([self.means])

    def answer(self, batch):
        distances = np.square(batch.values[PIXELS][:, None] - self.means).mean(axis=2)
        scores = np.exp(distances.min(axis=1, keepdims=True) - distances)
        ones = np.ones(len(scores))
        return Prediction(scores.argmax(axis=1), ones.astype(int), ones, scores / scores.sum(axis=1, keepdims=True))

    def tally(self, batch, labels):
        return Tally(self.answer(batch).label, np.zeros(len(labels)))


@contextmanager
def nearest_mean_model(run):
    """Put one in the place of the run's model, with its own certificate."""
    saved = read_model(run)
    data, web = Labelled.of(read_split(saved.settings["data"], "train"), 1), saved.model.tasks[0]
    means = np.stack([data.images[data.columns[:, 0] == label].mean(axis=0).ravel() for label in web.labels])
    saved = replace(saved, model=replace(saved.model, tasks=(NearestMean(web.labels, web.label_names, 1.0, means),)))
    method = Method(
        NearestMean,
        lambda task: {"means": task.means},
        lambda tree, common, *_: NearestMean(**common, means=tree["means"]),
    )
    with mock.patch.dict(METHODS, {"nearest-mean": method}):
        write_saved(run / "model.h5", replace(saved, certificates=(verify(saved, data),)))
        yield


def model_of(labels, names=None, findings=()):
    """Enough of a model for scores and CSV files."""
    task = NearestMean(np.array(labels), tuple(names or map(str, labels)), 1.0)
    return Model(Preparation((1,)), (task,) * max(len(findings), 1), tuple(findings), names is not None)


def prediction_of(scores):
    return Prediction(scores.argmax(axis=1), np.ones(len(scores), int), np.zeros(len(scores)), scores)


def busy_history(networks, ranks):
    """One call's events, with long traces, and stages that this release does not know."""
    random, free, events = np.random.default_rng(0), np.zeros(ranks), []

    def add(stage, name, seconds, trace=()):
        rank = int(free.argmin())
        events.append([rank, stage, name, free[rank], free[rank] + seconds, 0.0, False, list(trace)])
        free[rank] += seconds

    def falling(first):
        shares = np.linspace(0, 1, 100).tolist()
        return [["sgd" if s < 0.7 else "tunneling", s, int(first ** (1 - s)) - 1] for s in shares]

    for stage in ("dictionaries", "features", "trial", MARKUP):
        for _ in range(ranks):
            add(stage, "all", random.uniform(5, 10))
    for stage, first in (("networks", 4000), ("repair", 50), ("repair", 8)):
        for number in range(networks):
            add(stage, f"0/0-{number // 17}-{number % 17}", random.uniform(1, 3) * first**0.3, falling(first))
            if number % 17 == 0:
                add("checks", f"0/0-{number // 17}", 2.0, [["vote", 1.0, int(random.integers(first // 8))]])
    return events
