#!/usr/bin/env python3
"""Measures the HTML report of very large traces, on the simulated driver. Prints a Markdown table.

Run it with build/venv/bin/python, which can drive Chromium.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path += [str(Path(__file__).resolve().parents[1] / folder) for folder in ("gpu", "integration")]
import vramtrace
from browser import chromium, opened

# Processes, batches of 10,000 events in each, and options of the pairs program.
SHAPES = {
    "events": (1, 5000, []),
    "stacks": (1, 100, ["--stacks=50000", "--live=20000"]),
    "processes": (1024, 1, []),
}
OPENINGS = 5
# The second frame begins once the first has been painted.
PAINTED = """new Promise(done =>
    requestAnimationFrame(() => requestAnimationFrame(() => done(performance.now()))))"""


def record(prefix, trace, processes, batches, options):
    job = f'for rank in $(seq 0 {processes - 1}); do seq {batches} | RANK=$rank "$@" || exit; done'
    command = ["sh", "-c", job, "sh", prefix / "bench/pairs", *options]
    subprocess.run(
        [*vramtrace.Vramtrace(prefix).launcher(trace), *command],
        env=os.environ | {"LD_LIBRARY_PATH": str(prefix / "drivers")},
        capture_output=True,
        check=True,
    )


def seconds_to_open(browser, file):
    with opened(browser, file) as page:
        painted = page.evaluate(PAINTED)
        assert page.locator(".frame.root").is_visible()
        return painted / 1000


def measure(prefix, browser, shape):
    with tempfile.TemporaryDirectory() as folder:
        trace, file = Path(folder, "trace"), Path(folder, "report.html")
        record(prefix, trace, *shape)
        began = time.monotonic()
        file.write_text(vramtrace.Vramtrace(prefix).report(trace, "html"))
        writing = time.monotonic() - began
        opening = statistics.median(seconds_to_open(browser, file) for _ in range(OPENINGS))
        return f"{file.stat().st_size / 1e6:.2f} MB | {writing:.1f} s | {opening:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=vramtrace.absolute, default=vramtrace.BUILD, help="the build folder")
    parser.add_argument("--only", nargs="+", choices=SHAPES, default=SHAPES)
    options = parser.parse_args()
    print("| Many | Page | Written in | Opens in |\n|---|---|---|---|")
    with chromium() as browser:
        for name in options.only:
            print(f"| {name} | {measure(options.prefix, browser, SHAPES[name])} |", flush=True)


if __name__ == "__main__":
    main()
