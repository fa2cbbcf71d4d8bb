"""Starts workers under each tool, and ends whichever are left."""

import tempfile
from pathlib import Path

import cupti
from vramtrace import Vramtrace
from workers import Worker

UNTRACED, VRAMTRACE, CUPTI, NSIGHT = "untraced", "vramtrace", "CUPTI MEMORY2", "Nsight Systems"
NSIGHT_OPTIONS = [
    "--trace=cuda",
    "--cuda-memory-usage=true",
    "--sample=none",
    "--cpuctxsw=none",
    "--wait=primary",
]


class Bench:
    def __init__(self, options):
        self.options = options
        self.vramtrace = None if options.no_vramtrace else Vramtrace(options.prefix)
        self.workers = []

    def __enter__(self):
        self.scratch = tempfile.TemporaryDirectory()
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()
        self.scratch.cleanup()

    def start(self, commands, processes):
        """Takes a command for each tool, and returns that tool's workers, ready."""
        started = {
            tool: [self._start_one(tool, command) for _ in range(processes)]
            for tool, command in commands.items()
        }
        for workers in started.values():
            for worker in workers:
                worker.wait_until_ready()
        return started

    def _start_one(self, tool, command):
        folder = Path(self.scratch.name) / f"{tool.split()[0]}-{len(self.workers)}"
        folder.mkdir()
        output = folder / "output"
        launcher = []
        environment = {"OMP_NUM_THREADS": "1", "PYTHONHASHSEED": "0"}
        if self.options.simulated:
            environment["LD_LIBRARY_PATH"] = str(self.options.prefix / "drivers")
        if tool == VRAMTRACE and self.vramtrace:
            launcher = self.vramtrace.launcher(output)
        elif tool == CUPTI:
            environment |= cupti.environment(cupti.COLLECTOR.build(self.options.work), output)
            environment["COLLECTOR_COUNT_ONLY"] = "1"
        elif tool == NSIGHT:
            launcher = [self.options.nsys, "profile", *NSIGHT_OPTIONS, "-o", output]
        self.workers.append(Worker(folder, launcher, command, environment))
        return self.workers[-1]

    def complete_summary(self, worker):
        """A tool that lost events would look fast, so that ends the benchmark."""
        summary = self.vramtrace.summary(worker.folder / "output")
        if not summary["complete"]:
            raise worker.failure("left an incomplete trace")
        return summary
