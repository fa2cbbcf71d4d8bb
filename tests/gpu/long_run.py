"""On a GPU: a training run that is folded keeps PyTorch's counts and its leak. Times a first report."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from gate import planted_line
from vramtrace import BUILD, Vramtrace, absolute

SCRIPT = Path(__file__).resolve().parent / "programs/leaky_training.py"
STEPS = 8000
LIMIT = 4 << 20


def exercise(vramtrace, trace):
    command = [
        vramtrace.command,
        "run",
        "-o",
        trace,
        "--max-size",
        str(LIMIT),
        sys.executable,
        SCRIPT,
        str(STEPS),
    ]
    counts = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    summary = vramtrace.summary(trace)

    assert summary["complete"], summary["problems"]
    assert summary["processes"][0]["folded_until"]
    assert all(file.stat().st_size <= LIMIT for file in trace.glob("*.vtr"))
    assert [summary["totals"][key] for key in ("tensors", "peak_tensor_bytes")] == counts
    leaks = [finding["location"] for finding in summary["findings"] if finding["kind"] == "growth"]
    assert [location.startswith(planted_line(SCRIPT)) for location in leaks] == [True], leaks
    print(f"passed: {counts[0]:,} tensors and a peak of {counts[1]:,} bytes, as PyTorch counts them")


def time_first_report(vramtrace, trace):
    """The library alone stores no names, so the report has to find them all."""
    library = vramtrace.command.parents[1] / "lib/libvramtrace.so"
    script = "from models import Training; t = Training('resnet50'); [t.step() for _ in range(100)]"
    environment = os.environ | {"LD_PRELOAD": str(library), "VRAMTRACE_OUTPUT": str(trace)}
    subprocess.run([sys.executable, "-c", script], cwd=SCRIPT.parent, env=environment, check=True)
    start = time.monotonic()
    summary = vramtrace.summary(trace)
    seconds = time.monotonic() - start
    functions = {frame["function"] for site in summary["sites"] for frame in site["frames"]}
    assert any(function.startswith("at::native::") for function in functions)
    print(f"first report of ResNet-50, {summary['totals']['tensors']:,} tensors: {seconds:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=absolute, default=BUILD, help="holds bin/vramtrace and lib/")
    vramtrace = Vramtrace(parser.parse_args().prefix)
    for part in (exercise, time_first_report):
        with tempfile.TemporaryDirectory() as folder:
            part(vramtrace, Path(folder))


if __name__ == "__main__":
    main()
