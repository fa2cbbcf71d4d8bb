"""Programs whose traces are awkward to draw."""

import ctypes
import os
import random
import sys
import types

from driver import cuda, start_cuda

MIB = 1 << 20


def allocate(size):
    address = ctypes.c_uint64()
    assert cuda.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(size)) == 0
    return address


def allocator_at(file, line):
    """A copy of `allocate` that claims to be written at that place."""
    return types.FunctionType(allocate.__code__.replace(co_filename=file, co_firstlineno=line), globals())


def named_by_test():
    allocator_at(os.environ["FILE"], 1)(64 * MIB)


def many_lines():
    """More lines than a page can hold, all of them changing all the time."""
    allocators = [allocator_at(f"layer_{number % 100}.py", number + 1) for number in range(6000)]
    choose = random.Random(0)
    for _ in range(3):
        live = [allocator(choose.randrange(1, 4000)) for allocator in allocators]
        for address in live:
            assert cuda.cuMemFree_v2(address) == 0


def two_devices():
    allocate(100 * MIB)
    context = ctypes.c_void_p()
    assert cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 1) == 0
    assert cuda.cuCtxSetCurrent(context) == 0
    allocate(300 * MIB)


def by_rank():
    allocate((int(os.environ["RANK"]) + 1) * 2 * MIB)


def with_teardown():
    allocate(100 * MIB)
    assert cuda.cuDevicePrimaryCtxReset_v2(0) == 0


start_cuda()
globals()[sys.argv[1]]()
