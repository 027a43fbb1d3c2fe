"""What one call of `train`, `resume` or `learn` came to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

from pnw_hpc.cluster.coordinator import Event
from pnw_hpc.fuzzy.model import FuzzyClassifier
from pnw_hpc.store.model_file import SavedModel
from pnw_hpc.web.model import Web


@dataclass(frozen=True)
class Outcome:
    saved: SavedModel
    ranks: int
    device: str
    train_seconds: float = 0.0
    events: Sequence[Event] = ()
    lesson: Mapping[str, Any] = field(default_factory=dict)  # what `learn` was taught

    def as_json(self) -> dict[str, Any]:
        model = self.saved.model
        webs = [task for task in model.tasks if isinstance(task, Web)]
        records = [record for web in webs for record in web.records.values()]
        systems = [task.summary() for task in model.tasks if isinstance(task, FuzzyClassifier)]
        networks = len(records) + len(systems)
        # In a resumed run a network counts as reused even if it is repaired now. To `learn`, any change is training.
        stages = ("networks", "repair") if self.lesson else ("networks",)
        trained = len({event.name for event in self.events if event.stage in stages and not event.reused})
        busy: Counter[str] = Counter()
        for event in self.events:
            busy[event.stage] += event.end - event.start  # type: ignore[assignment]
        facts = {
            **self.saved.certificate.as_json(),
            "networks": networks,
            "networks_trained": trained,
            "networks_reused": networks - trained,
            "ranks": self.ranks,
            "device": self.device,
            "train_seconds": self.train_seconds,
            "weights_sha256": self.saved.weights_sha256,
            "method": self.saved.method,
            "features": list(model.features),
            "rank_seconds": dict(busy),
            "saving_seconds": sum(event.saving_seconds for event in self.events),
            **self.lesson,
        }
        if systems:
            facts["systems"] = systems
        if webs:
            facts["architecture"] = str(webs[0].architecture)
            facts |= {name: fmean(record[name] for record in records) for name in ("sgd_accuracy", "gdt_accuracy")}
        return facts
