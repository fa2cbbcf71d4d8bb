"""Time for each kernel launch, through the hook and around it in the same traced processes."""

from bench import VRAMTRACE
from measure import Arm, compare
from workers import finish

ROUNDS = 60


def run(bench):
    command = [bench.options.programs / "launches"]
    if bench.options.simulated:
        command.append("empty")  # That driver reads a list of kernels, and no PTX.
    workers = bench.start({VRAMTRACE: command}, bench.options.processes or 3)[VRAMTRACE]
    arms = [Arm("hook bypassed", workers, "direct"), Arm(VRAMTRACE, workers, "linked")]
    rows = compare("kernel launch", arms, ROUNDS)
    finish(workers)
    if bench.vramtrace:
        bench.complete_summary(workers[0])
    return rows.values()
