"""Works RMM's pool and prints its statistics, which leave out its rounding to 256 bytes."""

import rmm
import rmm.statistics
from scenario import MIB, run

kept = []


def start(**sizes):
    rmm.reinitialize(pool_allocator=True, initial_pool_size=256 * MIB, **sizes)
    rmm.statistics.enable_statistics()


def mixed():
    start()
    for size in range(1, 200):
        kept.append(rmm.DeviceBuffer(size=size * size * 1024))
        if size % 3:
            del kept[len(kept) // 2]


def capped():
    start(maximum_pool_size=1024 * MIB)
    while True:
        kept.append(rmm.DeviceBuffer(size=100 * MIB))  # capped


def full():
    start()
    while True:
        kept.append(rmm.DeviceBuffer(size=100 * MIB))  # full


def on_itself():
    inner = rmm.mr.PoolMemoryResource(rmm.mr.CudaMemoryResource(), 256 * MIB)
    rmm.mr.set_current_device_resource(rmm.mr.PoolMemoryResource(inner, 64 * MIB))
    rmm.statistics.enable_statistics()
    kept.extend(rmm.DeviceBuffer(size=40 * MIB) for _ in range(3))


def figures():
    stats = rmm.statistics.get_statistics()
    return {"pools": {"RMM": {"allocations": stats.total_count, "peak_used_bytes": stats.peak_bytes}}}


run(globals(), figures)
