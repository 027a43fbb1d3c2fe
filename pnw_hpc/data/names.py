"""Give each label name a value."""

import re
import unicodedata
from collections.abc import Iterable, Mapping

from pnw_hpc.errors import InputError

NUMBER = re.compile(r"(0|-?[1-9][0-9]{0,17})(\.0)?")  # pandas writes 1.0 for 1


def number_names(names: Iterable[str], known: Mapping[int, str]) -> dict[str, int]:
    """A known name keeps its value, a whole number is its own, and new names follow the largest in sorted order."""
    keys = {name: _key(name) for name in names}
    if broken := next((name for name in keys if "\0" in name), None):
        raise InputError(f"The label {broken!r} holds a NUL character, which no name can. Save the labels again.")
    values = {_key(name): value for value, name in known.items()}
    # Beside the names "1" and "2", a "3" is a new name. Beside only "cat" and "dog", a "1" is the value of one.
    taken = set(known) if any(isinstance(key, int) for key in values) else set()
    values = {key: key for key in keys.values() if isinstance(key, int) and key not in taken} | values
    new = sorted(set(keys.values()) - set(values), key=lambda key: natural_order(str(key)))
    first = max([*values.values(), *known], default=-1) + 1
    if new and first + len(new) > 2**63:
        raise InputError(f"No number above {first - 1} is left for the label {new[0]}. Use smaller numbers as labels.")
    values |= {key: value for value, key in enumerate(new, start=first)}
    return {name: values[key] for name, key in keys.items()}


def natural_order(name: str) -> tuple[list[str], str]:
    """Sorts 2.png before 10.png."""
    return re.sub(r"[0-9]+", lambda digits: digits[0].zfill(20), name).split("/"), name


def _key(name: str) -> int | str:
    number = NUMBER.fullmatch(name)
    return int(number[1]) if number else unicodedata.normalize("NFC", name)  # macOS spells é as e and an accent
