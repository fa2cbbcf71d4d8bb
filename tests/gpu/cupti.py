"""Runs a program under cupti_collector.cpp and reads what it saw."""

import re
from collections import defaultdict

from native import HERE, HOST_ONLY, Binary
from vramtrace import Tally

COLLECTOR = Binary(
    "libcupti_collector.so",
    HERE / "cupti_collector.cpp",
    (*HOST_ONLY, "-O2", "-shared", "-Xcompiler=-fPIC", "-lcupti"),
)

ALLOCATING = re.compile(r"cuMem(Alloc|Create|HostAlloc|HostRegister)|cu(Mipmapped)?Array(3D)?Create")
RELEASING = re.compile(r"cuMem(Free|Release|Unmap|HostUnregister)|cu(Mipmapped)?ArrayDestroy")


def environment(collector, log):
    return {"CUDA_INJECTION64_PATH": str(collector), "COLLECTOR_LOG": str(log)}


class Log:
    def __init__(self, path):
        self.calls = defaultdict(Tally)  # Successful driver calls, by exported name.
        self.unclaimed = []  # Memory from other calls, such as a graph's allocation nodes at launch.
        self.records = Tally()
        # The driver calls inside one runtime call share a correlation id.
        names = defaultdict(list)
        # A set, because CUPTI repeats the record of an allocation that ends with its context.
        allocations = set()
        for line in path.read_text().splitlines() if path.exists() else []:
            match line.split():
                case ["call", correlation, name, "0", size]:
                    self.calls[name].add(size)
                    names[correlation].append(name)
                case ["allocation", correlation, kind, size] if kind != "static":  # A module's variables.
                    allocations.add((correlation, size))
                case ["buffer", records, size]:
                    self.records.add(size, records)

        for correlation, size in allocations:
            if name := next(filter(ALLOCATING.match, names[correlation]), None):
                self.calls[name].add(size, count=0)
            # CUPTI reports virtual memory only once it is accessible, so cuMemCreate's argument stands in.
            elif "cuMemSetAccess" not in names[correlation]:
                self.unclaimed.append(f"{size} bytes in {' '.join(names[correlation]) or 'no call'}")

    @property
    def allocations(self):
        return {name: tally for name, tally in self.calls.items() if ALLOCATING.match(name)}
