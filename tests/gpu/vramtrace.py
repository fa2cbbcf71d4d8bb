"""The vramtrace command, as the GPU checks and the benchmarks call it."""

import json
import subprocess
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"


def absolute(path):
    return Path(path).resolve()


def add_arguments(parser):
    parser.add_argument("--prefix", type=absolute, default=BUILD, help="holds bin/vramtrace and lib/")
    parser.add_argument("--work", type=absolute, default=BUILD / "gpu", help="keeps what nvcc builds")
    parser.add_argument(
        "--no-vramtrace", action="store_true", help="leave it out, to try the programs and the method alone"
    )


class Vramtrace:
    def __init__(self, prefix):
        self.command = prefix / "bin/vramtrace"
        if not self.command.exists():
            raise SystemExit(f"{self.command} does not exist: build it, or give --prefix")

    def launcher(self, trace, limit=None):
        return [self.command, "run", "-o", trace, *(["--limit", limit] if limit else []), "--"]

    def report(self, trace, form):
        command = [self.command, "report", trace, "--format", form]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        if done.returncode:
            raise RuntimeError(f"vramtrace report ended with {done.returncode}: {done.stderr.strip()}")
        return done.stdout

    def summary(self, trace):
        return json.loads(self.report(trace, "json"))


@dataclass
class Tally:
    count: int = 0
    bytes: int = 0

    def add(self, size, count=1):
        self.count += int(count)
        self.bytes += int(size)


def successes(summary):
    """A Tally of the successful calls for each exported name."""
    calls = defaultdict(Tally)
    for call in summary["calls"]:
        calls[call["name"]].add(call["bytes"], call["count"] - call["failures"])
    return calls
