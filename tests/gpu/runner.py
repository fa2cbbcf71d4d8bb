"""Runs a workload untraced, and under vramtrace and CUPTI together, so that these two see the same calls."""

import json
import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from functools import cached_property

import cupti
from native import PROGRAMS, Binary


@dataclass
class Process:
    status: int
    stdout: str
    stderr: str
    seconds: float


def execute(command, environment, stem, timeout):
    stdout, stderr = stem.with_suffix(".out"), stem.with_suffix(".err")
    start = time.monotonic()
    with stdout.open("w") as out, stderr.open("w") as err:
        process = subprocess.Popen(
            command, env=os.environ | environment, stdout=out, stderr=err, start_new_session=True
        )
    try:
        process.wait(timeout)
    except subprocess.TimeoutExpired:
        os.killpg(process.pid, signal.SIGKILL)
        process.wait()
    stem.with_suffix(".end").write_text(f"{process.returncode} {time.monotonic() - start:.2f}\n")
    return recall(command, environment, stem, timeout)


def recall(_command, _environment, stem, _timeout):
    status, seconds = stem.with_suffix(".end").read_text().split()
    outputs = (stem.with_suffix(suffix).read_text(errors="replace") for suffix in (".out", ".err"))
    return Process(int(status), *outputs, float(seconds))


class Run:
    """Starts both processes in the pool. Each property waits for what it needs."""

    def __init__(self, workload, folder, vramtrace, pool, options, others):
        self.remark = ""
        self.others = others
        others[workload.name] = self
        self.workload = workload
        self.folder = folder
        self.vramtrace = vramtrace
        self.trace = folder / "trace"
        folder.mkdir(parents=True, exist_ok=True)
        obtain = recall if options.replay else execute

        if isinstance(workload.program, Binary):
            command = [options.work / workload.program.name]
        else:
            command = [sys.executable, PROGRAMS / workload.program]
        command = [*workload.launcher, *command, *workload.arguments.split()]
        launcher = vramtrace.launcher(self.trace, workload.limit) if vramtrace else []
        plain = {"OMP_NUM_THREADS": "1"} | workload.environment
        witness = cupti.environment(options.work / cupti.COLLECTOR.name, folder / "cupti.log")
        watched = plain | witness if workload.with_cupti else plain
        self._traced = pool.submit(obtain, launcher + command, watched, folder / "traced", options.timeout)
        if workload.compared:
            self._untraced = pool.submit(obtain, command, plain, folder / "untraced", options.timeout)

    @property
    def traced(self):
        return self._traced.result()

    @property
    def untraced(self):
        return self._untraced.result()

    @cached_property
    def cupti(self):
        self._traced.result()
        return cupti.Log(self.folder / "cupti.log")

    @cached_property
    def summary(self):
        self._traced.result()
        for form, name in (("text", "report.txt"), ("json", "report.json")):
            (self.folder / name).write_text(self.vramtrace.report(self.trace, form))
        return json.loads((self.folder / "report.json").read_text())
