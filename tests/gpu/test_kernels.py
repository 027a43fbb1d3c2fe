"""The real CuPy turns each fused function into CUDA, and nvcc compiles it. Neither needs a GPU."""

import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest

from pnw_hpc.network.corrector import _solver_step
from pnw_hpc.network.sgd import adam_update
from pnw_hpc.network.stack import keep_where_positive


@pytest.mark.skipif(not shutil.which("nvcc"), reason="needs nvcc")
@pytest.mark.parametrize(
    ("function", "arrays", "scalars", "written"),
    [(adam_update, 4, 1, 4), (keep_where_positive, 2, 0, 1), (_solver_step, 5, 1, 2)],
)
def test_a_fused_kernel_compiles_in_single_precision(monkeypatch, tmp_path, function, arrays, scalars, written):
    cupy = pytest.importorskip("cupy")
    # CuPy has no public way to make a kernel's source without launching it.
    history, tracing = cupy._core.fusion._FusionHistory(), cupy._core._fusion_thread_local.thread_local
    monkeypatch.setattr(tracing, "history", history, raising=False)
    monkeypatch.setattr(tracing, "is_old_fusing", True, raising=False)
    nowhere = cupy.cuda.MemoryPointer(cupy.cuda.UnownedMemory(4096, 64, None, device_id=0), 0)
    arguments = [cupy.ndarray(16, np.float32, nowhere) for _ in range(arrays)] + [np.float32(1)] * scalars
    kernel, _ = history.get_fusion(lambda *each: function.__wrapped__(cupy, *each), tuple(arguments), "fused")
    assert [not each.is_const for each in kernel.in_params] == [place < written for place in range(len(arguments))]

    parameters = ", ".join(f"{'const ' * each.is_const}{each.ctype} &{each.name}" for each in kernel.in_params)
    source = tmp_path / "fused.cu"
    source.write_text(
        f"#include <cupy/carray.cuh>\n{kernel.preamble}\n__global__ void fused({parameters}) {{{kernel.operation}}}"
    )
    headers = Path(cupy.__file__).parent / "_core" / "include"
    command = ["nvcc", "-ptx", "-arch=sm_90", f"-I{headers}", source, "-o", tmp_path / "fused.ptx"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ".f32" in (tmp_path / "fused.ptx").read_text()
    assert ".f64" not in (tmp_path / "fused.ptx").read_text()
