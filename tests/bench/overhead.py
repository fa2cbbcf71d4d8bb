#!/usr/bin/env python3
"""Measures what vramtrace adds to a program, beside its peers in the same run. Prints a Markdown table."""

import argparse
import dataclasses
import json
import shutil
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "gpu"))
import launches
import pairs
import pools
import pytorch
import start
import threads
import vramtrace
from bench import Bench

NATIVE = {"pairs": pairs.run, "launches": launches.run, "threads": threads.run, "start": start.run}
FRAMEWORKS = [*pools.BENCHMARKS, *pytorch.BENCHMARKS]
COLUMNS = {
    "Benchmark": "{benchmark}",
    "Tool": "{arm}",
    "ns": "{nanoseconds:,.0f}",
    "Added ns": "{added:+,.0f} ± {error:,.0f}",
    "Added %": "{added_percent:+.2f} ± {error_percent:.2f}",
    "Share of peer": "{share_of_peer:.3f}",
    "Bytes per event": "{bytes_per_event:.1f}",
}


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    vramtrace.add_arguments(parser)
    parser.add_argument("--only", nargs="+", choices=[*NATIVE, *FRAMEWORKS])
    parser.add_argument("--processes", type=int, help="for each tool; more give a smaller error")
    parser.add_argument("--programs", type=vramtrace.absolute, help="default: PREFIX/bench")
    parser.add_argument("--nsys", default=shutil.which("nsys"), help="Nsight Systems; default: from the PATH")
    parser.add_argument(
        "--simulated",
        action=argparse.BooleanOptionalAction,
        default=not shutil.which("nvidia-smi"),
        help="use the driver in PREFIX/drivers; the default where nvidia-smi is missing",
    )
    parser.add_argument("-o", "--output", type=Path, help="also write the rows here, as JSON")
    pairs.add_arguments(parser)
    options = parser.parse_args()

    options.programs = options.programs or options.prefix / "bench"
    options.only = options.only or [*NATIVE, *([] if options.simulated else FRAMEWORKS)]
    if options.simulated and set(options.only) - set(NATIVE):
        parser.error("the frameworks are timed only on a real GPU")
    if options.processes is not None and options.processes < 2:
        parser.error("an error can only be estimated from two processes or more")
    return options


def measure_all(bench):
    for name, run in NATIVE.items():
        if name in bench.options.only:
            yield from run(bench)
    for library in pools.BENCHMARKS:
        if library in bench.options.only:
            yield from pools.run(bench, library)
    if requests := [name for name in pytorch.BENCHMARKS if name in bench.options.only]:
        yield from pytorch.run(bench, requests)


def cell(template, row):
    try:
        return template.format(**row)
    except TypeError:  # The row has no such figure.
        return ""


def print_cells(cells):
    print("|", " | ".join(cells), "|", flush=True)


def main():
    options = parse_options()
    rows = []
    print_cells(COLUMNS)
    print_cells("---" for _ in COLUMNS)
    with Bench(options) as bench:
        for row in map(dataclasses.asdict, measure_all(bench)):
            print_cells(cell(template, row) for template in COLUMNS.values())
            rows.append(row)

    machine = "the simulated driver, with no GPU" if options.simulated else rows[0]["device"]
    print(f"\nOn {machine}. Medians, ± the standard error over processes.")
    if options.no_vramtrace:
        print("The vramtrace rows ran untraced: they show the noise of the method.")
    if options.output:
        result = {"simulated": options.simulated, "traced": not options.no_vramtrace, "rows": rows}
        options.output.write_text(json.dumps(result, indent=2) + "\n")


if __name__ == "__main__":
    try:
        main()
    except RuntimeError as error:
        sys.exit(str(error))
