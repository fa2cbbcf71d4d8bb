"""Allocates under all kinds of Python stacks, and prints each as Python sees it, in the form of dump_stacks.

Every allocation has a size of its own.
"""

import asyncio
import ctypes
import itertools
import os
import sys
import threading
import traceback

from driver import cuda, start_cuda

# Enough for the interpreter to specialise each call.
REPEATS = 40
sizes = itertools.count(1)
code_addresses = []


def announce():
    size = next(sizes)
    stack = traceback.walk_stack(sys._getframe(1))
    frames = [f"{frame.f_code.co_filename}|{frame.f_code.co_name}|{line}" for frame, line in stack]
    os.write(1, os.fsencode("\t".join([str(size), *frames]) + "\n"))
    return ctypes.c_size_t(size)


def allocate():
    assert cuda.cuMemAllocAsync(ctypes.byref(ctypes.c_uint64()), announce(), None) == 0


def functions():
    def recurse(depth):
        allocate()
        if depth > 0:
            recurse(depth - 1)
        allocate()

    recurse(5)
    sorted([1, 2], key=lambda _: allocate() or 0)
    return [
        allocate()
        for _ in range(2)  # The call's line comes before the loop's.
    ]


def generators():
    def inner():
        try:
            yield allocate()
            yield allocate()
        finally:
            allocate()

    def outer():
        yield from inner()

    for _ in outer():
        allocate()
    list(allocate() for _ in outer())  # noqa: C400
    next(outer())


def coroutines():
    async def step():
        allocate()
        await asyncio.sleep(0)
        allocate()

    async def both():
        await step()
        await asyncio.gather(step(), step())

    asyncio.run(both())


class Layer:
    def __init__(self):
        allocate()

    @property
    def weight(self):
        return allocate()

    def __getitem__(self, index):
        allocate()

    def __del__(self):
        allocate()


def classes():
    class Model:
        allocate()

        class Part:
            allocate()

    return Layer().weight, Layer()[0]


def execute_each(programs):
    """Frees each code object before the next is made, so that they share addresses."""
    for source, file in programs:
        code = compile(source, file, "exec")
        exec(code)
        code_addresses.append(id(code))
        del code


def reused_code():
    execute_each(("\n" * blank + "allocate()", "<made>") for blank in range(8))
    execute_each(("allocate()", f"<made {number}>") for number in range(8))


def reused_code_that_differs_late():
    start = "unused = 0\n" * 80
    execute_each((start + "\n" * blank + "allocate()", "<made>") for blank in range(3, 11))


def non_ascii_names():
    for name in ["größe", "分配", "𠮷"]:
        exec(f"def {name}(): allocate()\n{name}()", dict(globals()))
        execute_each(("allocate()", f"{name}{number}.py") for number in range(8))
    exec(compile("allocate()", os.fsdecode(b"not-utf8-\xff.py"), "exec"))


def threads():
    workers = [threading.Thread(target=lambda: (start_cuda(), functions())) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()


def called_back():
    allocate()


def callback():
    ctypes.CDLL(sys.argv[2]).relay(ctypes.CFUNCTYPE(None)(called_back))


def daemons():
    """Leaves threads inside the driver, or about to enter it, as the interpreter shuts down."""

    def keep_allocating(started):
        start_cuda()
        allocate()
        started.set()
        while True:
            allocate()

    for _ in range(3):
        started = threading.Event()
        threading.Thread(target=keep_allocating, args=[started], daemon=True).start()
        started.wait()


start_cuda()
for _ in range(1 if sys.argv[1] == "daemons" else REPEATS):
    globals()[sys.argv[1]]()
assert not code_addresses or len(set(code_addresses)) < len(code_addresses), "no address was reused"
