"""Time added to a process that uses no GPU, from its start to its end."""

import os
import random
import shutil
import statistics
import time

from bench import UNTRACED, VRAMTRACE
from measure import Row

STARTS = 1000


def nanoseconds_for(program, environment):
    start = time.perf_counter_ns()
    os.waitpid(os.posix_spawn(program, [program], environment), 0)
    return time.perf_counter_ns() - start


def run(bench):
    program = shutil.which("true")
    preload = {"LD_PRELOAD": str(bench.options.prefix / "lib/libvramtrace.so")} if bench.vramtrace else {}
    environments = {UNTRACED: dict(os.environ), VRAMTRACE: os.environ | preload}
    times = {tool: [] for tool in environments}
    for _ in range(STARTS):
        for tool in random.sample(list(times), len(times)):
            times[tool].append(nanoseconds_for(program, environments[tool]))

    usual = statistics.median(times[UNTRACED])
    differences = [traced - plain for traced, plain in zip(times[VRAMTRACE], times[UNTRACED], strict=True)]
    added, error = statistics.median(differences), statistics.stdev(differences) / STARTS**0.5
    title = "a process with no GPU"
    return [Row(title, UNTRACED, "", usual), Row(title, VRAMTRACE, "", usual + added, added, error)]
