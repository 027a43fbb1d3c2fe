"""The flags of --method fuzzy. Like the parser, this imports no numerical library."""

from argparse import ArgumentParser, Namespace
from typing import Any

from pnw_hpc.errors import InputError

FUZZY_FLAGS: dict[str, dict[str, Any]] = {
    "width": {"type": float, "metavar": "W", "help": "the rules' σ, in spreads of the data"},
    "threshold": {"type": float, "metavar": "T", "help": "the least distance between centres, in spreads"},
    "ridge": {"type": float, "metavar": "R", "help": "the batch solver's penalty (with --width, default: 0.2)"},
    "rules": {"type": int, "metavar": "H", "help": "the most rules (default: 2048)"},
    "partitioning": {"choices": ("scatter", "grid", "diagonal"), "help": "default: scatter"},
    "membership": {"choices": ("gaussian", "epanechnikov"), "help": "default: gaussian"},
    "solver": {"choices": ("batch", "online"), "help": "default: batch"},
    "forgetting": {"type": float, "metavar": "A", "help": "online: 0 is Kaczmarz (default), 1 Goodwin-Ramadge-Caines"},
    "passes": {"type": int, "metavar": "N", "help": "online: passes over the images (default: 30)"},
    "blur": {"type": float, "metavar": "B", "help": "noise on the centres (default: 1); 0 lets images be read back"},
}
ONLY_WITH = {
    ("method", "pnw"): ("arch", "hidden", "preset"),
    ("method", "fuzzy"): tuple(FUZZY_FLAGS),
    ("solver", "online"): ("forgetting", "passes"),
}


def add_fuzzy(parser: ArgumentParser) -> None:
    summary = "Cross-validation chooses the width, the threshold, the ridge and one of --features, unless you do."
    group = parser.add_argument_group("with --method fuzzy", summary)
    for name, options in FUZZY_FLAGS.items():
        group.add_argument(f"--{name}", **options)


def refuse_idle_flags(arguments: Namespace) -> None:
    """A flag that would do nothing is a mistake."""
    for (switch, value), names in ONLY_WITH.items():
        for name in names:
            if getattr(arguments, name) is not None and getattr(arguments, switch) != value:
                raise InputError(f"--{name} belongs to --{switch} {value}. Leave it out, or give --{switch} {value}.")
    if arguments.ridge is not None and arguments.solver == "online":
        raise InputError("--ridge belongs to --solver batch. Leave it out, or give --solver batch.")
