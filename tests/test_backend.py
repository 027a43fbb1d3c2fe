"""Without CuPy. tests/gpu has the rest."""

import sys

import numpy as np
import pytest

from pnw_hpc.backend import choose_device
from pnw_hpc.errors import InputError


@pytest.fixture(autouse=True)
def no_cupy(monkeypatch):
    monkeypatch.setitem(sys.modules, "cupy", None)


def test_auto_takes_the_cpu_and_says_why():
    device = choose_device("auto")
    assert (device.kind, device.reason, device.activate()) == ("cpu", "CuPy is not installed", np)


def test_gpu_names_the_package_to_install():
    with pytest.raises(InputError, match=r"CuPy is not installed\. Install cupy-cuda13x"):
        choose_device("gpu")
