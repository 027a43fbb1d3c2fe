"""What a run was asked to train, as its folder remembers it."""

import dataclasses
from dataclasses import dataclass
from typing import Any

from pnw_hpc.store.methods import AnyChoices, choices_from_json


@dataclass(frozen=True)
class Request:
    data: str  # a name, or an absolute path
    size: int | None
    splits: str
    choices: AnyChoices

    def as_json(self) -> dict[str, Any]:
        return {"data": self.data, "size": self.size, "splits": self.splits, "choices": self.choices.as_json()}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Request":
        return cls(str(saved["data"]), saved["size"], str(saved["splits"]), choices_from_json(saved["choices"]))

    def describe_data(self) -> str:
        return self.data + (f" --size {self.size}" if self.size else "") + f" --splits {self.splits}"


@dataclass(frozen=True)
class Record:
    """A request, and what it came to once the data was read."""

    request: Request
    fingerprint: str | None = None
    settings: dict[str, Any] = dataclasses.field(default_factory=dict)

    def as_json(self) -> dict[str, Any]:
        return {**self.request.as_json(), "fingerprint": self.fingerprint, "settings": self.settings}

    @classmethod
    def from_json(cls, saved: dict[str, Any]) -> "Record":
        return cls(Request.from_json(saved), saved["fingerprint"], dict(saved["settings"]))
