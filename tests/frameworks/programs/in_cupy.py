"""Each scenario works CuPy's pool, and the program prints what a MemoryHook counted."""

import functools
import threading

import cupy
from scenario import MIB, run

kept = []
others = {}


class Counter(cupy.cuda.MemoryHook):
    name = "Counter"
    allocations = failures = used = peak = 0

    def malloc_postprocess(self, mem_size, mem_ptr, **_):
        self.allocations += mem_ptr != 0
        self.failures += mem_ptr == 0 and mem_size != 0
        self.used += mem_size if mem_ptr else 0
        self.peak = max(self.peak, self.used)

    def free_postprocess(self, mem_size, **_):
        self.used -= mem_size


counter = Counter()
take = functools.partial(cupy.empty, dtype="u1")


def mixed():
    def on_a_thread():
        with counter:
            take(3 * MIB)

    for size in range(200):
        kept.append(take(size * size * 977))
        if size % 3:
            del kept[len(kept) // 2]
    cupy.cuda.alloc(5 * MIB).mem.free()
    thread = threading.Thread(target=on_a_thread)
    thread.start()
    thread.join()
    cupy.get_default_memory_pool().free_all_blocks()
    values = cupy.arange(1 << 20, dtype="f4")
    kept.append(take(700 * MIB))
    return float((values * values)[1000])


def leak():
    for _ in range(60):
        scratch = take(32 * MIB)
        del scratch
        image = take(32 * MIB)  # leak
        kept.append(image[:64])


def streams():
    kept.extend(cupy.cuda.Stream() for _ in range(8))
    for stream in kept:
        with stream:
            take(256 * MIB)  # streams


def full():
    while True:
        kept.append(take(100 * MIB))  # full


def capped():
    cupy.get_default_memory_pool().set_limit(1024 * MIB)
    while True:
        kept.append(take(100 * MIB))  # capped


def on_itself():
    inner = cupy.cuda.MemoryPool()
    cupy.cuda.set_allocator(cupy.cuda.MemoryPool(inner.malloc).malloc)
    kept.append(take(64 * MIB))
    take(32 * MIB)
    counter.allocations //= 2
    counter.peak //= 2


def on_rmm():
    import rmm
    from rmm.allocators.cupy import rmm_cupy_allocator

    rmm.reinitialize(pool_allocator=True, initial_pool_size=512 * MIB, maximum_pool_size=1024 * MIB)
    cupy.cuda.set_allocator(cupy.cuda.MemoryPool(rmm_cupy_allocator).malloc)
    others["RMM"] = {"peak_reserved_bytes": 1024 * MIB}
    while True:
        take(32 * MIB)
        kept.append(take(128 * MIB))  # on-rmm


def beside_torch():
    import torch

    kept.append(torch.empty(48 * MIB, dtype=torch.uint8, device="cuda"))
    kept.append(take(100 * MIB))
    others["PyTorch"] = {"allocations": 1, "peak_used_bytes": torch.cuda.max_memory_allocated()}


def figures():
    pool = {"allocations": counter.allocations, "failures": counter.failures, "peak_used_bytes": counter.peak}
    return {"pools": {"CuPy": pool} | others}


with counter:
    run(globals(), figures)
