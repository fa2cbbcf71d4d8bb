#!/usr/bin/env python3
"""Times every verb and format on traces of several shapes, recorded on the simulated driver.

Prints a Markdown table of processor seconds, and for `report` the events a second and the memory too.
"""

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path
from subprocess import DEVNULL

# Batches, and options of the pairs program.
SHAPES = {
    "small": (1, "--pairs=5000"),
    "pool": (20, "--pairs=500000"),
    "plain": (10, "--pairs=500000 --plain --size-doublings=6"),
    "16 threads": (2, "--pairs=300000 --threads=16"),
    "5,000 stacks of 80": (20, "--pairs=500000 --stacks=5000 --depth=80"),
    "million live": (10, "--pairs=1000000 --live=1000000 --size-doublings=4"),
}
VERBS = {
    "html": "report {trace} --format=html",
    "markdown": "report {trace} --format=markdown",
    "json": "report {trace} --format=json",
    "check": "check {trace} --baseline={summary}",
    "diff": "diff {summary} {trace}",
    "top": "top {trace} --once",
    "symbolize": "symbolize {trace}",
    "pprof": "export {trace} --format=pprof",
    "folded": "export {trace} --format=folded",
    "csv": "export {trace} --format=csv",
    "perfetto": "export {trace} --format=perfetto",
}


def record(build, trace, batches, options):
    subprocess.run(
        [build / "bin/vramtrace", "run", "-o", trace, build / "bench/pairs", *options.split()],
        input=b"batch\n" * batches,
        env=os.environ | {"LD_LIBRARY_PATH": str(build / "drivers")},
        capture_output=True,
        check=True,
    )


def measure(build, arguments):
    """Processor seconds, and the most memory in MiB."""
    process = subprocess.Popen([build / "bin/vramtrace", *arguments], stdout=DEVNULL, stderr=DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        raise SystemExit(f"vramtrace {arguments[0]} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def cells(options, shape):
    with tempfile.TemporaryDirectory() as folder:
        trace, summary = Path(folder, "trace"), Path(folder, "summary.json")
        record(options.build, trace, *shape)
        measure(options.build, ["report", trace, "--format=json", "-o", summary])
        seconds, memory = min(measure(options.build, ["report", trace]) for _ in range(3))
        others = [
            measure(
                options.build, [word.format(trace=trace, summary=summary) for word in VERBS[verb].split()]
            )[0]
            for verb in options.verbs
        ]
        # Loading all of it would raise this process's memory, which its children's figures start from.
        with summary.open() as file:
            events = sum(map(int, re.findall(r'"(?:allocations|frees)": (\d+)', file.read(4096))[:2]))
    return [
        f"{events:,}",
        f"{events / seconds / 1e6:.1f}",
        f"{memory:.0f}",
        *(f"{s:.2f}" for s in [seconds, *others]),
    ]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path(__file__).resolve().parents[2] / "build")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES)
    parser.add_argument("--verbs", nargs="*", choices=VERBS, default=VERBS)
    options = parser.parse_args()
    options.build = options.build.resolve()
    headings = ["Trace", "Events", "Million a second", "MiB", "report", *options.verbs]
    print("|", " | ".join(headings), "|\n" + "|---" * len(headings) + "|")
    for name in options.only:
        print("|", " | ".join([name, *cells(options, SHAPES[name])]), "|", flush=True)


if __name__ == "__main__":
    main()
