"""Time for each pair on each of several threads at once, over a driver that does not serialise them."""

import os

from bench import UNTRACED, VRAMTRACE
from measure import Arm, compare
from workers import finish

THREADS = [1, 4, 16]
ROUNDS = 10
PAIRS = 100_000


def run(bench):
    programs = bench.options.programs
    behind = ["sh", "-c", 'LD_PRELOAD="$LD_PRELOAD $0" exec "$@"', programs / "libfree_driver.so"]
    for threads in (count for count in THREADS if count <= len(os.sched_getaffinity(0))):
        command = [*behind, programs / "pairs", f"--threads={threads}", f"--pairs={PAIRS}"]
        workers = bench.start(dict.fromkeys([UNTRACED, VRAMTRACE], command), bench.options.processes or 3)
        arms = [Arm(tool, workers[tool], "batch") for tool in workers]
        rows = compare(f"pair on {threads} thread{'s' * (threads > 1)}, free driver", arms, ROUNDS, pin=False)
        finish([worker for arm in arms for worker in arm.workers])
        if bench.vramtrace:
            bench.complete_summary(workers[VRAMTRACE][0])
        yield from rows.values()
