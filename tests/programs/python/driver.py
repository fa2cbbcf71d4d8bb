"""libcuda through ctypes, which lets go of the GIL for each call."""

import ctypes

cuda = ctypes.CDLL("libcuda.so.1")


def start_cuda():
    context = ctypes.c_void_p()
    assert cuda.cuInit(0) == 0
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
