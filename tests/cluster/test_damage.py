"""Each file of a run folder, damaged in 1,000 seeded ways, reads as it was, or as missing, or gives a clear error."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.cluster.learn import _read_lessons
from pnw_hpc.cluster.pieces import Pieces
from pnw_hpc.cluster.run_folder import RunFolder
from pnw_hpc.cluster.status import read_status
from pnw_hpc.errors import InputError
from pnw_hpc.report.history import read_history
from pnw_hpc.store.model_file import read_model
from pnw_hpc.web.jobs import Trained
from tests.damage import WAYS, damaged

RELEASED = Path(__file__).parents[1] / "released" / "format1"


def copy(name, tmp_path):
    return RunFolder(shutil.copytree(RELEASED / name, tmp_path / name))


def damages(path):
    """Yields whether the file differs from what it was."""
    whole = path.read_bytes()
    for seed in range(WAYS):
        path.write_bytes(content := damaged(whole, seed))
        yield content != whole


@pytest.mark.parametrize("file", ["record", "status"])
def test_json_files(tmp_path, file):
    folder = copy("stopped", tmp_path)
    whole = folder.read(path := getattr(folder, file))
    assert whole
    for _ in damages(path):
        assert folder.read(path) in (whole, None)
        assert read_status(folder).state == "stopped"


def test_pieces(tmp_path):
    folder = copy("stopped", tmp_path)
    pieces, path = Pieces(folder.pieces, ""), min(folder.pieces.glob("networks-*"))
    assert pieces.load(path, Trained).progress.network
    for changed in damages(path):
        assert (pieces.load(path, Trained) is None) == changed


def test_lessons(tmp_path):
    folder = copy("web", tmp_path)
    saved, refusals = read_model(folder.model), []
    (whole,), (path,) = _read_lessons(folder, saved), folder.lessons.iterdir()
    for _ in damages(path):
        try:
            (lesson,) = _read_lessons(folder, saved)
        except InputError as error:
            refusals.append(str(error))
        else:
            assert np.array_equal(lesson.images, whole.images)
            assert np.array_equal(lesson.columns, whole.columns)
    assert len(refusals) > WAYS / 2
    assert all(str(path) in each for each in refusals)


def test_history(tmp_path):
    """It only feeds the report's charts, so it may be wrong, but every time in it must be one that can be drawn."""
    folder = copy("web", tmp_path)
    for _ in damages(folder.history):
        history = read_history(folder.history)
        assert history.calls or history.damaged or not folder.history.stat().st_size
        assert all(0 <= event.start <= event.end < np.inf for call in history.calls for event in call.events)
