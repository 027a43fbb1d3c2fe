"""One call of `train` or `resume`, on rank 0: read, audit, train, certify."""

import dataclasses
import json
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean
from typing import Any

from pnw_hpc.cluster.coordinator import Coordinator, Event, Watcher
from pnw_hpc.cluster.identity import read_record, settings_to_use
from pnw_hpc.cluster.launch import allowed_cores
from pnw_hpc.cluster.pieces import Pieces
from pnw_hpc.cluster.ranks import Ranks
from pnw_hpc.cluster.request import Record, Request
from pnw_hpc.cluster.run_folder import RunFolder
from pnw_hpc.cluster.status import StatusWriter, read_status
from pnw_hpc.cluster.worker import Setup
from pnw_hpc.data import Split, fingerprint, locate, read_split
from pnw_hpc.errors import InputError, PNWError, explain
from pnw_hpc.features import describe
from pnw_hpc.store.certifying import save_certified
from pnw_hpc.store.model_file import SavedModel, read_model
from pnw_hpc.web.settings import Settings
from pnw_hpc.web.training import train_web
from pnw_hpc.work.examples import Examples


@dataclass(frozen=True)
class Outcome:
    model: SavedModel
    ranks: int
    device: str
    train_seconds: float = 0.0
    events: Sequence[Event] = ()

    def as_json(self) -> dict[str, Any]:
        web, records = self.model.web, self.model.records.values()
        trained = {event.name for event in self.events if event.stage == "networks" and not event.reused}
        busy = {event.stage: 0.0 for event in self.events}
        for event in self.events:
            busy[event.stage] += event.end - event.start
        return {
            **self.model.certificate.as_json(),
            "networks": len(web.voters),
            "networks_trained": len(trained),
            "networks_reused": len(web.voters) - len(trained),
            "ranks": self.ranks,
            "device": self.device,
            "train_seconds": self.train_seconds,
            "weights_sha256": self.model.weights_sha256,
            "architecture": str(web.architecture),
            "features": list(web.features),
            "sgd_accuracy": fmean(record["sgd_accuracy"] for record in records),
            "gdt_accuracy": fmean(record["gdt_accuracy"] for record in records),
            "rank_seconds": busy,
            "saving_seconds": sum(event.saving_seconds for event in self.events),
        }


@dataclass(frozen=True)
class Plan:
    networks: int
    finished: bool


def train_run(request: Request, folder: RunFolder, ranks: Ranks, watcher: Watcher) -> Outcome:
    stop = ranks.stop
    ranks.gather()
    with stop.at_once():
        request = replace(request, data=locate(request.data, request.size))
    with folder.claimed(on_loss=lambda: stop.request("the loss of the folder's lock")):
        split, record = _open_run(request, folder, ranks)
        assert split.labels is not None
        settings, device = Settings.from_json(record.settings), ranks.devices[0]
        with _watched(folder, settings.architecture.networks) as status:
            if model := _finished_model(folder, record):
                watcher.say(f"{folder.path} is finished already.")
                shutil.rmtree(folder.pieces, ignore_errors=True)
                return Outcome(model, len(ranks.devices), device.kind)
            _introduce(watcher, split, settings, request, ranks)
            crew = Coordinator(ranks, watcher, status)
            folder.pieces.mkdir(exist_ok=True)
            pieces = Pieces(folder.pieces, f"{record.fingerprint} {settings.seed}")
            cores = allowed_cores() if device.kind == "gpu" or len(ranks.devices) == 1 else 1
            ranks.set_up(Setup(folder.scratch / "images.npy", folder.features, settings.seed, pieces, cores))
            try:
                began = time.perf_counter()
                with stop.at_once():
                    examples = Examples.of(split.images, split.labels, split.label_names)
                trained = train_web(crew, examples, settings)
                seconds = time.perf_counter() - began
                save_certified(crew, trained, examples, str(record.fingerprint), record.as_json(), folder.model)
            finally:
                with suppress(OSError), folder.history.open("a") as history:
                    history.write(json.dumps([dataclasses.astuple(event) for event in crew.events]) + "\n")
            shutil.rmtree(folder.pieces, ignore_errors=True)
            return Outcome(read_model(folder.model), crew.size, device.kind, seconds, crew.events)


def resume_run(folder: RunFolder, ranks: Ranks, watcher: Watcher) -> Outcome:
    record = read_record(folder)
    if record is None:
        raise InputError(
            f"{folder.path} holds no readable {folder.record.name}. Give the folder that --out named, "
            "or give the run's pnw train command again."
        )
    return train_run(record.request, folder, ranks, watcher)


def plan_run(request: Request, folder: RunFolder, unpack_to: Path) -> Plan:
    """Refuse what `train_run` would refuse, and leave the run as it is."""
    _, record = _settle(request, folder, read_record(folder), unpack_to)
    return Plan(Settings.from_json(record.settings).architecture.networks, bool(_finished_model(folder, record)))


def _open_run(request: Request, folder: RunFolder, ranks: Ranks) -> tuple[Split, Record]:
    """Unpack the data where every rank can map it, and check that the run belongs in this folder."""
    earlier = read_record(folder)
    if earlier is None:
        folder.write(folder.record, Record(request).as_json())  # so that even the earliest stop can resume
    try:
        with ranks.stop.at_once():
            split, record = _settle(request, folder, earlier, folder.scratch / "images.npy")
    except InputError:
        if earlier is None:
            folder.record.unlink()
        raise
    except Exception as error:
        if not folder.model.exists():
            with suppress(OSError):
                StatusWriter(folder, read_status(folder).networks).finish(explain(error))
        raise
    folder.write(folder.record, record.as_json())
    return split, record


def _settle(request: Request, folder: RunFolder, earlier: Record | None, unpack_to: Path) -> tuple[Split, Record]:
    split = read_split(request.data, request.splits, size=request.size, unpack_to=unpack_to)
    asked = Record(request, fingerprint(split.images, split.labels), request.choices.settle(split).as_json())
    return split, replace(asked, settings=settings_to_use(folder, earlier, asked))


@contextmanager
def _watched(folder: RunFolder, networks: int) -> Iterator[StatusWriter]:
    status = StatusWriter(folder, networks)
    try:
        yield status
    except Exception as error:
        status.finish(explain(error))
        raise
    status.finish()


def _finished_model(folder: RunFolder, record: Record) -> SavedModel | None:
    with suppress(InputError):  # a damaged model is made again
        model = read_model(folder.model)
        if model.certificate.fingerprint == record.fingerprint and model.settings.get("settings") == record.settings:
            return model
        raise PNWError(f"{folder.model} is the model of another run. Move it away, and give the command again.")
    return None


def _introduce(watcher: Watcher, split: Split, settings: Settings, request: Request, ranks: Ranks) -> None:
    count, shape, device = len(ranks.devices), split.images.shape[1:], ranks.devices[0]
    watcher.say(f"{split.name}: {len(split.images):,} images of {describe(shape)}.")
    features = ", ".join(dict.fromkeys(settings.features))
    watcher.say(f"Web {settings.architecture}, with {settings.hidden} hidden units, on {features}.")
    if request.choices.preset:
        watcher.say("The preset keeps the paper's C-G-F and hidden units, and takes the images as they are.")
    watcher.say(f"{count} rank{'s' * (count > 1)} on the {device.kind.upper()}: {device.reason}.")
