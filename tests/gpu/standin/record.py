"""Record what the installed CuPy offers, for the stand-in. It needs no GPU: python -P tests/gpu/standin/record.py"""

import inspect
import re
from pathlib import Path

import cupy
import numpy as np

UFUNC_KEYWORDS = ["out", "dtype", "casting"]


def keywords(member):
    if isinstance(member, cupy.ufunc):
        return UFUNC_KEYWORDS
    try:
        return [name for name in inspect.signature(member).parameters if name != "self"]
    except (TypeError, ValueError):  # compiled code states its signature in its docstring
        return re.findall(r"(\w+)(?:: [^,=]+ )?=", (member.__doc__ or "").partition("\n")[0])


def lines(prefix, ours, numpys):
    for name in sorted(set(dir(ours)) & set(dir(numpys))):
        member = getattr(ours, name)
        if not name.startswith("_") and callable(member) and not isinstance(member, type):
            yield " ".join([prefix + name, *keywords(member)])


spaces = [("", cupy, np), ("linalg.", cupy.linalg, np.linalg), ("fft.", cupy.fft, np.fft)]
spaces += [("ndarray.", cupy.ndarray, np.ndarray), ("lib.stride_tricks.", cupy.lib.stride_tricks, np.lib.stride_tricks)]
found = [line for space in spaces for line in lines(*space)]
header = f"# CuPy {cupy.__version__}: each function that it shares with NumPy, and its keywords. Made by record.py."
(Path(__file__).parent / "cupy" / "offered.txt").write_text("\n".join([header, *found, ""]))
