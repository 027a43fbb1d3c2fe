"""Each method has its own choices and settings. In JSON a "method" key says whose they are, or else the PNW's."""

from typing import Any

from pnw_hpc.fuzzy.settings import FuzzyChoices, FuzzySettings
from pnw_hpc.web.settings import Choices, Settings

type AnyChoices = Choices | FuzzyChoices
type AnySettings = Settings | FuzzySettings

KINDS: dict[str, tuple[type[AnyChoices], type[AnySettings]]] = {
    "pnw": (Choices, Settings),
    "fuzzy": (FuzzyChoices, FuzzySettings),
}


def method_in(saved: dict[str, Any]) -> str:
    return str(saved.get("method", "pnw"))


def choices_from_json(saved: dict[str, Any]) -> AnyChoices:
    return KINDS[method_in(saved)][0].from_json(saved)


def settings_from_json(saved: dict[str, Any]) -> AnySettings:
    return KINDS[method_in(saved)][1].from_json(saved)
