#!/usr/bin/env python3
"""Traces four torchrun ranks on one real GPU, which nothing else may be using, and checks their report."""

import argparse
import sys
import tempfile
from pathlib import Path

import vramtrace
from native import PROGRAMS
from runner import execute

GIB = 1 << 30
RANKS = 4
SCRIPT = PROGRAMS / "torch_job.py"
TORCHRUN = [
    sys.executable,
    "-m",
    "torch.distributed.run",
    f"--nproc-per-node={RANKS}",
    "--master-addr=127.0.0.1",
]


def expectations(process, summary):
    job = summary["job"]
    used = int(process.stdout.split("used ")[1].split()[0])
    total, outlier = job["devices"][0], job["outlier"] or {}
    line = next(
        n for n, text in enumerate(SCRIPT.read_text().splitlines(), 1) if text.endswith("site: extra")
    )
    # torchrun itself initialises the driver, so it has a trace, with no device in it.
    users = [each for each in summary["processes"] if each["devices"]]
    peaks = {each["rank"]: each["devices"][0]["peak"]["footprint_bytes"] for each in users}
    print(f"the driver counted {used >> 20} MiB; the report has {total['at_most_bytes'] >> 20} MiB")
    return {
        "one epilogue": process.stderr.count("Peak:") == 1,
        "complete": summary["complete"],
        "every rank, and no loader": sorted(each["rank"] for each in users) == [*range(RANKS)],
        "all ended with 0": {each["exit_code"] for each in summary["processes"] + summary["commands"]} == {0},
        "the total is exact": total["at_least_bytes"] == total["at_most_bytes"],
        "the total is within 2% of the driver's": abs(total["at_most_bytes"] - used) < used * 0.02,
        "the lent tensor is its owner's alone": peaks[1] < 2 * GIB < peaks[0],
        "the outlier and its line": outlier.get("rank") == 2
        and f"{SCRIPT.name}:{line} " in outlier["location"],
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--prefix", type=vramtrace.absolute, default=vramtrace.BUILD, help="holds bin/ and lib/"
    )
    parser.add_argument("--keep", type=vramtrace.absolute, help="a folder for traces and logs")
    options = parser.parse_args()
    command = vramtrace.Vramtrace(options.prefix)
    passed = True
    with tempfile.TemporaryDirectory() as scratch:
        folder = options.keep or Path(scratch)
        folder.mkdir(exist_ok=True)
        for place, words in {
            "outside": [*command.launcher(folder / "outside"), *TORCHRUN],
            "inside": [*TORCHRUN, "--no-python", *command.launcher(folder / "inside"), sys.executable],
        }.items():
            process = execute([*words, SCRIPT], {"GLOO_SOCKET_IFNAME": "lo"}, folder / place, timeout=120)
            print(f"run {place} torchrun, {process.seconds:.0f} s\n{process.stderr}", flush=True)
            if process.status != 0:
                return 1
            for name, holds in expectations(process, command.summary(folder / place)).items():
                print("ok  " if holds else "FAIL", name, flush=True)
                passed = passed and holds
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(main())
