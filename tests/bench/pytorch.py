"""Time for each tensor and each training step. These share their workers, because PyTorch starts slowly."""

import sys
from pathlib import Path

from bench import UNTRACED, VRAMTRACE
from measure import Arm, compare, warm_up
from workers import finish

HISTORY = "_record_memory_history"

# A request of torch_worker.py, its title, and its rounds.
BENCHMARKS = {
    "tensor": ("torch.empty and free", 15),
    "tiny": ("launch-bound step", 60),
    "resnet50": ("ResNet-50 step", 10),
}


def run(bench, requests):
    command = [sys.executable, Path(__file__).with_name("torch_worker.py")]
    commands = {UNTRACED: command, VRAMTRACE: command}
    if "tensor" in requests:
        commands[HISTORY] = [*command, "--record-history"]
    workers = bench.start(commands, bench.options.processes or 5)

    arms = {
        request: [
            Arm(tool, workers[tool], request) for tool in workers if tool != HISTORY or request == "tensor"
        ]
        for request in requests
    }
    # Models load here, side by side, before the first comparison pins every worker to one core.
    warm_up([arm for request in requests for arm in arms[request]])
    for request in requests:
        title, rounds = BENCHMARKS[request]
        yield from compare(title, arms[request], rounds, peer=HISTORY).values()
    finish(bench.workers)
    if bench.vramtrace:
        traced = workers[VRAMTRACE][0]
        if not bench.complete_summary(traced)["totals"]["peak_tensor_bytes"]:
            raise traced.failure("recorded no tensor, so the figures above leave out that cost")
