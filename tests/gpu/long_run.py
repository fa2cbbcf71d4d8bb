"""On a GPU: a training run that is folded keeps PyTorch's own counts and its leak. Times a first report too."""

import argparse
import json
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
    for names in trace.glob("*.names"):
        names.unlink()
    start = time.monotonic()
    summary = vramtrace.summary(trace)
    print(f"first report, with no stored names: {time.monotonic() - start:.2f} s")

    assert summary["complete"], summary["problems"]
    assert summary["processes"][0]["folded_until"]
    assert all(file.stat().st_size <= LIMIT for file in trace.glob("*.vtr"))
    assert [summary["totals"][key] for key in ("tensors", "peak_tensor_bytes")] == counts
    leaks = [finding["location"] for finding in summary["findings"] if finding["kind"] == "growth"]
    assert [location.startswith(planted_line(SCRIPT)) for location in leaks] == [True], leaks
    print(f"passed: {counts[0]:,} tensors and a peak of {counts[1]:,} bytes, as PyTorch counts them")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=absolute, default=BUILD, help="holds bin/vramtrace and lib/")
    with tempfile.TemporaryDirectory() as folder:
        exercise(Vramtrace(parser.parse_args().prefix), Path(folder))


if __name__ == "__main__":
    main()
