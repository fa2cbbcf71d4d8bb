"""Times a block of CuPy's pool or of XLA's arena for workers.py. The request does not matter."""

import contextlib
import functools
import gc
import os
import sys
import time

PYTHON_FRAMES = 20
BLOCKS_PER_BATCH = 500


def time_blocks(take, frames_left):
    if frames_left > 1:
        return time_blocks(take, frames_left - 1)
    start = time.perf_counter_ns()
    for _ in range(BLOCKS_PER_BATCH):
        take()
    return (time.perf_counter_ns() - start) / BLOCKS_PER_BATCH


def in_cupy():
    import cupy
    from cupy.cuda.memory_hooks import LineProfileHook

    hook = LineProfileHook() if "--line-profile" in sys.argv else contextlib.nullcontext()
    return (
        cupy.cuda.runtime.getDeviceProperties(0)["name"].decode(),
        functools.partial(cupy.empty, 1024),
        hook,
    )


def in_jax():
    os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"
    import jax

    add_one = functools.partial(jax.jit(lambda values: values + 1), jax.numpy.ones(1024))
    return jax.devices()[0].device_kind, add_one, contextlib.nullcontext()


def main():
    device, take, hook = {"cupy": in_cupy, "jax": in_jax}[sys.argv[1]]()
    gc.disable()
    print(os.getpid(), device, flush=True)
    with hook:
        for _ in sys.stdin:
            # The module and main() are two of the frames.
            print(time_blocks(take, PYTHON_FRAMES - 2), flush=True)


if __name__ == "__main__":
    main()
