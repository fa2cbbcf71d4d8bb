"""Each scenario leaves PyTorch's cache in some state, and the program prints the allocator's own figures."""

import functools

import torch
from scenario import MIB, run

kept = []
take = functools.partial(torch.empty, dtype=torch.uint8, device="cuda")


def mixed():
    for size in range(1, 200):
        kept.append(take(size * size * 977))
        if size % 3:
            del kept[len(kept) // 2]
        if size % 64 == 0:
            torch.cuda.empty_cache()


def streams():
    for _ in range(8):
        with torch.cuda.stream(torch.cuda.Stream()):
            take(256 * MIB)  # streams
    kept.append(take(64 * MIB))


def delayed():
    side = torch.cuda.Stream()
    for has_finished in (True, False):
        tensor = take(128 * MIB)  # delayed
        with torch.cuda.stream(side):
            torch.cuda._sleep(10**9)
        tensor.record_stream(side)
        del tensor
        if has_finished:
            torch.cuda.synchronize()
            kept.append(take(MIB))


def graphs(pool=None):
    for mebibytes in range(512, 488, -4):
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, pool=pool):  # graphs
            take(mebibytes * MIB).zero_()
        kept.append(graph)
    kept.append(take(1024 * MIB))  # graphs fail


def graphs_repaired():
    graphs(torch.cuda.graph_pool_handle())


def pinned():
    kept.append(take(MIB))
    kept.extend(take(33 * MIB, device="cpu", pin_memory=True) for _ in range(3))  # pinned


def workspaces():
    matrix = torch.empty(256, 256, device="cuda")
    for _ in range(4):
        with torch.cuda.stream(torch.cuda.Stream()):
            matrix @ matrix  # workspaces


def capped():
    torch.cuda.set_per_process_memory_fraction(0.25)
    while True:
        kept.append(take(100 * MIB))  # capped


def figures():
    stats = torch.cuda.memory_stats()
    segments = torch.cuda.memory_snapshot()
    cache = dict.fromkeys(("idle_cache", "split_cache", "private_cache", "delayed_free"), 0)
    for segment in segments:
        is_private = segment["segment_pool_id"] != (0, 0)
        use = "private_cache" if is_private else "split_cache" if segment["active_size"] else "idle_cache"
        cache[use] += segment["total_size"] - segment["active_size"]
        cache["delayed_free"] += segment["active_size"] - segment["allocated_size"]
    pool = {
        "allocations": stats["allocation.all.allocated"],
        "failures": stats["num_ooms"],
        "peak_used_bytes": stats["allocated_bytes.all.peak"],
        "peak_reserved_bytes": stats["reserved_bytes.all.peak"],
    }
    return {"pools": {"PyTorch": pool}, "cache": cache}


run(globals(), figures)
