import importlib.util
import os
import sys
from pathlib import Path

import pytest

from pnw_hpc.backend import choose_device

STANDIN = Path(__file__).parent / "standin"


@pytest.fixture(scope="session")
def standin():
    spec = importlib.util.spec_from_file_location("cupy", STANDIN / "cupy" / "__init__.py")
    module = importlib.util.module_from_spec(spec)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(sys.modules, "cupy", module)
        patch.delitem(sys.modules, "cupy.cuda", raising=False)
        spec.loader.exec_module(module)
        del sys.modules["cupy.cuda"]
    return module


@pytest.fixture
def cupy(standin, monkeypatch):
    """The stand-in as `cupy`, here and in subprocesses, with one GPU."""
    monkeypatch.setitem(sys.modules, "cupy", standin)
    monkeypatch.setenv("PYTHONPATH", str(STANDIN), prepend=os.pathsep)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    standin.cuda.Device(0).use()
    standin.meter.reset()
    return standin


@pytest.fixture
def gpu(cupy):
    return choose_device("gpu")
