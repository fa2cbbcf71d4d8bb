#!/usr/bin/env python3
"""Records a large job on the simulated driver, then prints the time and memory that its report takes."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

DEVICES = 8


def record(options, trace, rank):
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(options.build / "drivers"),
        "LD_PRELOAD": str(options.build / "lib/libvramtrace.so"),
        "SIM_DEVICES": str(DEVICES),
        "VRAMTRACE_OUTPUT": str(trace),
        "VRAMTRACE_RUN": "merge",
        "RANK": str(rank),
        "WORLD_SIZE": str(options.ranks),
    }
    command = [options.build / "bench/rank", str(options.events), str(rank % DEVICES)]
    subprocess.run(command, env=environment, check=True)


def merge(options, trace, output):
    start = time.monotonic()
    process = subprocess.Popen(
        [options.build / "bin/vramtrace", "report", trace, "--format=json", "-o", output]
    )
    _, status, usage = os.wait4(process.pid, 0)
    seconds = time.monotonic() - start
    if status != 0:
        raise SystemExit("vramtrace report failed")
    summary = json.loads(output.read_text())
    events = summary["totals"]["allocations"] + summary["totals"]["frees"]
    if not summary["complete"] or events != options.ranks * (options.events // 2 * 2):
        raise SystemExit(f"the report has {events} events, and these problems: {summary['problems']}")
    print(
        f"{len(summary['processes'])} traces, {events:,} events: {seconds:.1f} s,"
        f" {usage.ru_utime + usage.ru_stime:.1f} s of CPU, {usage.ru_maxrss / 1024:.0f} MiB at most"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--events", type=int, default=100_000, help="in each rank")
    parser.add_argument("--keep", type=Path, help="the trace's folder; if it exists, nothing is recorded")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        trace = options.keep or Path(scratch) / "trace"
        if not trace.exists():
            with ThreadPoolExecutor(os.cpu_count()) as pool:
                list(pool.map(lambda rank: record(options, trace, rank), range(options.ranks)))
        merge(options, trace, Path(scratch) / "summary.json")


if __name__ == "__main__":
    main()
