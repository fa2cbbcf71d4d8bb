"""Time for each block of CuPy's pool and of XLA's arena."""

import sys
from pathlib import Path

from bench import UNTRACED, VRAMTRACE
from measure import Arm, compare
from pool_worker import BLOCKS_PER_BATCH
from workers import finish

LINE_PROFILE = "LineProfileHook"
ROUNDS = 15
BENCHMARKS = {"cupy": "cupy.empty and free", "jax": "jitted call with one output"}


def run(bench, library):
    command = [sys.executable, Path(__file__).with_name("pool_worker.py"), library]
    commands = {UNTRACED: command, VRAMTRACE: command}
    if library == "cupy":
        commands[LINE_PROFILE] = [*command, "--line-profile"]
    workers = bench.start(commands, bench.options.processes or 5)
    arms = [Arm(tool, workers[tool], "blocks") for tool in workers]
    yield from compare(BENCHMARKS[library], arms, ROUNDS, peer=LINE_PROFILE).values()
    finish(bench.workers)
    if bench.vramtrace:
        traced = workers[VRAMTRACE][0]
        if bench.complete_summary(traced)["totals"]["tensors"] < ROUNDS * BLOCKS_PER_BATCH:
            raise traced.failure("recorded too few blocks, so the figures above leave out that cost")
