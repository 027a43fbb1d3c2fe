"""How long this Slurm job may still run."""

import os
import re
import subprocess


def slurm_seconds_left() -> float | None:
    """None outside Slurm, without a limit, or when the controller does not answer: its signals still stop the run."""
    if "SLURM_JOB_ID" not in os.environ:
        return None
    # Unlike SLURM_JOB_END_TIME, the controller knows of a limit that was changed.
    command = ["scontrol", "show", "job", "--oneliner", os.environ["SLURM_JOB_ID"]]
    try:
        shown = subprocess.run(command, capture_output=True, text=True, timeout=10, check=True).stdout
    except (OSError, subprocess.SubprocessError):
        return None
    found = re.search(r"RunTime=(\S+) TimeLimit=([\d:-]+)", shown)
    return parse_duration(found[2]) - parse_duration(found[1]) if found else None


def parse_duration(text: str) -> float:
    """Seconds, from Slurm's forms: M, M:S, H:M:S, D-H, D-H:M and D-H:M:S."""
    found = re.fullmatch(r"(?:(\d+)-)?(\d+)(?::(\d+))?(?::(\d+))?", text.strip())
    if not found:
        raise ValueError(text)
    days, *parts = found.groups()
    numbers = [int(part) for part in parts if part is not None]
    units = (3600, 60, 1) if days is not None or len(numbers) == 3 else (60, 1)
    return 86400 * int(days or 0) + sum(number * unit for number, unit in zip(numbers, units, strict=False))
