"""Choose labelled images that the model has never seen, and score it on them."""

from dataclasses import dataclass

import numpy as np

from pnw_hpc.backend import Device
from pnw_hpc.data import Split, digests, read_split, splits_of
from pnw_hpc.data.sources import Source, open_source
from pnw_hpc.data.stored import UNSPLIT
from pnw_hpc.network.stack import Indices
from pnw_hpc.report.published import Published, published_for
from pnw_hpc.report.scores import Scores, score
from pnw_hpc.store.model_file import SavedModel
from pnw_hpc.work.classifier import Prediction
from pnw_hpc.work.examples import Labelled

MOST_SHARED = 0.02  # The official splits have a few images in common. Without more, a split is another test.


@dataclass(frozen=True)
class HeldOut:
    split: Split
    split_name: str  # empty for data that has no splits
    rows: Indices  # of the split: those that training never saw
    columns: Indices  # (rows, tasks) their labels
    predictions: list[Prediction]
    scores: Scores | None  # None without any such row
    published: list[Published]

    @property
    def seen(self) -> int:
        return len(self.split.images) - len(self.rows)


def find_held_out(
    saved: SavedModel, data: str, size: int | None, wanted: str | None, device: Device, cores: int
) -> HeldOut | None:
    """The `wanted` split, or else the first of test and val with labelled, unseen images. None if it has neither."""
    like, found = saved.model.preparation, None
    source = open_source(data, size, like)
    for name in [wanted] if wanted else _candidates(source, size):
        split = read_split(data, name or "all", size=size, need_labels=bool(wanted) or not name, like=like)
        if split.labels is None:
            continue
        columns = Labelled.of(split, len(saved.model.tasks)).columns
        rows = np.flatnonzero(~np.isin(digests(split.images), saved.image_digests))
        if not len(rows):
            found = found or HeldOut(split, name, rows, columns[rows], [], None, [])
            continue
        seen = len(columns) - len(rows)
        predictions = saved.model.predict(split.images[rows] if seen else split.images, device, cores)
        # Lessons are mostly mistakes, so the rest of a split that has given some is easier than the whole.
        comparable = seen <= (0 if saved.settings.get("lessons") else MOST_SHARED * len(columns))
        published = published_for(source, name, like.shape) if comparable else []
        scores = score(saved.model, predictions, columns[rows])
        return HeldOut(split, name, rows, columns[rows], predictions, scores, published)
    return found


def _candidates(source: Source, size: int | None) -> list[str]:
    if UNSPLIT in source.splits or source.serves_any_split:
        return [""]
    present = splits_of(source.address, size)
    return [name for name in ("test", "val") if name in present]
