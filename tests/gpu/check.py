#!/usr/bin/env python3
"""Traces real programs on a real GPU, and checks each report against CUPTI and the program's own output."""

import argparse
import fnmatch
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import checks
import cupti
import vramtrace
from findings import FINDINGS
from native import Binary
from runner import Run
from workloads import NEIGHBOUR
from workloads import WORKLOADS as TRACING

WORKLOADS = TRACING + FINDINGS
ROW = "{:34}{:>8}{:>13}{:>10}{:>8}  {}"


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    vramtrace.add_arguments(parser)
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'torch-*'")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="each takes up to 5 GiB of the GPU")
    parser.add_argument("--keep", type=vramtrace.absolute, help="a new folder for traces, reports and logs")
    parser.add_argument("--replay", type=vramtrace.absolute, help="check what --keep kept; needs no GPU")
    parser.add_argument("--timeout", type=float, default=300, help="seconds for one process")
    parser.add_argument("--build-only", action="store_true", help="fill --work and stop; needs no GPU")
    options = parser.parse_args()

    names = [workload.name for workload in WORKLOADS]
    for pattern in options.only:
        if not fnmatch.filter(names, pattern):
            parser.error(f"{pattern} matches none of {', '.join(names)}")
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists already")
    return options


def problems_of(run, check):
    try:
        return [f"{check.__name__}: {problem}" for problem in check(run)]
    except (
        RuntimeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:  # One broken report must not hide the others.
        return [f"{check.__name__}: {error!r}"]


def judge(run):
    chosen = checks.chosen_for(run)
    problems = [problem for check in chosen for problem in problems_of(run, check)]
    allocated = run.cupti.allocations.values() if run.workload.with_cupti else None
    count = sum(tally.count for tally in allocated) if allocated else "-"
    mebibytes = f"{sum(tally.bytes for tally in allocated) / 2**20:.1f}" if allocated else "-"
    seconds = f"{run.traced.seconds:.1f}"
    print(
        ROW.format(run.workload.name, seconds, count, mebibytes, len(chosen), "FAIL" if problems else "ok"),
        run.remark,
    )
    for problem in problems:
        print("   ", problem)
    sys.stdout.flush()
    return not problems


def main():
    options = parse_options()
    workloads = [w for w in WORKLOADS if any(fnmatch.fnmatch(w.name, pattern) for pattern in options.only)]
    binaries = {cupti.COLLECTOR, NEIGHBOUR} | {w.program for w in workloads if isinstance(w.program, Binary)}
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(lambda binary: binary.build(options.work), [] if options.replay else binaries))
        if options.build_only:
            return 0
        command = None if options.no_vramtrace else vramtrace.Vramtrace(options.prefix)
        folder = options.replay or options.keep or Path(scratch)
        print(ROW.format("workload", "seconds", "allocations", "MiB", "checks", "result"))

        by_name = {}

        def check_all(chosen, pool):
            runs = [
                Run(workload, folder / workload.name, command, pool, options, by_name) for workload in chosen
            ]
            return sum(
                judge(run) for run in reversed(runs)
            )  # The quick ones are last, and can be shown first.

        neighbour = "true" if options.replay else options.work / NEIGHBOUR.name
        with subprocess.Popen([neighbour], stdin=subprocess.PIPE):
            passed = check_all([workload for workload in workloads if not workload.alone], pool)
        with ThreadPoolExecutor(1) as one_at_a_time:
            passed += check_all([workload for workload in workloads if workload.alone], one_at_a_time)
    print(f"{passed} of {len(workloads)} workloads passed")
    return 0 if passed == len(workloads) else 1


if __name__ == "__main__":
    sys.exit(main())
