"""Made-up GPUs: one for each entry of CUDA_VISIBLE_DEVICES, with STANDIN_GPU_BYTES of memory each."""

import ctypes
import os
import sys
import threading
from types import SimpleNamespace

import numpy as np

FLOAT32, FAST_TF32 = 0, 77  # CUDA's own numbers
_thread = threading.local()


class Device:
    def __init__(self, number):
        self.id = number

    def use(self):
        if not 0 <= self.id < _device_count():
            raise RuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
        _thread.device = self.id


def _device_count():
    visible = os.environ.get("CUDA_VISIBLE_DEVICES", "0")
    if not visible:
        raise RuntimeError("cudaErrorNoDevice: no CUDA-capable device is detected")
    return len(visible.split(","))


def _matrices(address, count, stride, rows, columns, leading):
    """Column-major matrices at a raw address."""
    assert leading >= rows, "CUBLAS_STATUS_INVALID_VALUE"
    size = (count - 1) * stride + (columns - 1) * leading + rows
    flat = np.ctypeslib.as_array(ctypes.cast(address, ctypes.POINTER(ctypes.c_float)), (size,))
    return np.lib.stride_tricks.as_strided(flat, (count, rows, columns), (4 * stride, 4, 4 * leading))


def _operand(address, count, stride, rows, columns, leading, flipped):
    """Cut to TF32's 10 bits of mantissa, which is the worst that a GPU does."""
    stored = _matrices(address, count, stride, *((columns, rows) if flipped else (rows, columns)), leading)
    cut = (stored.view(np.uint32) & np.uint32(0xFFFFE000)).view(np.float32)
    return cut.mT if flipped else cut


def _gemm(
    handle, flip_a, flip_b, m, n, k, alpha, a, a_type, lda, a_stride, b, b_type, ldb, b_stride,
    beta, c, c_type, ldc, c_stride, count, compute, algorithm,
):  # fmt: skip
    assert (a_type, b_type, c_type, compute) == (FLOAT32, FLOAT32, FLOAT32, FAST_TF32)
    sys.modules[__package__].meter.calls += 1
    alpha, beta = (ctypes.c_float.from_address(address).value for address in (alpha, beta))
    result = _operand(a, count, a_stride, m, k, lda, flip_a) @ _operand(b, count, b_stride, k, n, ldb, flip_b)
    out = _matrices(c, count, c_stride, m, n, ldc)
    out[...] = alpha * result + (beta * out if beta else 0)


runtime = SimpleNamespace(
    CUDA_R_32F=FLOAT32,
    getDevice=lambda: getattr(_thread, "device", 0),
    getDeviceCount=_device_count,
    getDeviceProperties=lambda number: {"name": f"stand-in GPU {number}".encode()},
    memGetInfo=lambda: (int(os.environ.get("STANDIN_GPU_BYTES", 2**30)),) * 2,
)
device = SimpleNamespace(get_cublas_handle=lambda: 1)
cublas = SimpleNamespace(gemmStridedBatchedEx=_gemm, CUBLAS_COMPUTE_32F_FAST_TF32=FAST_TF32, CUBLAS_GEMM_DEFAULT=-1)
