#!/usr/bin/env python3
"""Traces the frameworks' real pools, and compares each report with the library's own figures."""

import argparse
import fnmatch
import importlib.util
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import cases
import releases


def parse_options():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=Path(__file__).parents[2] / "build", help="the build")
    parser.add_argument("--folder", type=Path, help="where releases are kept (default: PREFIX/frameworks)")
    parser.add_argument(
        "--gpu", action="store_true", help="use the real GPU and the libraries that are installed"
    )
    parser.add_argument("--only", default="*", metavar="PATTERN", help="such as 'cupy-*/*streams'")
    parser.add_argument("--jobs", type=int, default=min(os.cpu_count(), 12), help="each takes up to 5 GiB")
    parser.add_argument("--keep", type=Path, help="a new folder for the traces and the programs' output")
    options = parser.parse_args()
    options.prefix = options.prefix.resolve()
    options.folder = (options.folder or options.prefix / "frameworks").resolve()
    return options


def newest(library):
    return [name for name in releases.RELEASES if name.startswith(library)][-1]


def runs(options):
    """Yields a name, a case and an environment for each run."""
    for case in cases.CASES:
        if options.gpu:
            is_installed = all(importlib.util.find_spec(name) for name in (case.library, case.beside) if name)
            if fnmatch.fnmatch(case.name, options.only):
                yield case.name, case, dict(os.environ) if is_installed else None
            continue
        for release in releases.RELEASES:
            name = f"{release}/{case.name}"
            if (
                release.startswith(case.library)
                and not case.needs_gpu
                and fnmatch.fnmatch(name, options.only)
            ):
                environment = releases.environment(release, options.prefix, options.folder)
                if case.beside:
                    other = releases.environment(newest(case.beside), options.prefix, options.folder)
                    environment["PYTHONPATH"] += f":{other['PYTHONPATH']}"
                    environment["LD_PRELOAD"] = other["LD_PRELOAD"]
                    environment["LD_LIBRARY_PATH"] = (
                        f"{other['LD_LIBRARY_PATH']}:{environment['LD_LIBRARY_PATH']}"
                    )
                yield name, case, environment


def check(case, environment, trace, vramtrace):
    def output_of(*command):
        return subprocess.run(
            command,
            env=environment | case.environment,
            capture_output=True,
            text=True,
            check=False,
            timeout=300,
        )

    program = (sys.executable, "-B", case.program, case.scenario, *case.options)
    traced = output_of(vramtrace, "run", "-o", trace, "--limit", case.limit, "--", *program)
    if traced.returncode != (1 if case.fails_with else 0) or not traced.stdout:
        return [f"it ended with {traced.returncode}: {traced.stderr[-2000:]}"]
    (trace / "output.json").write_text(traced.stdout)
    own = cases.own_figures(traced.stdout)
    report = (vramtrace, "report", trace, "--at", "end", "--all")
    summary = json.loads(output_of(*report, "--format", "json").stdout)
    found = list(cases.problems(case, own, summary, output_of(*report).stdout))
    if own["result"] is not None and own["result"] != cases.own_figures(output_of(*program).stdout)["result"]:
        found.append("its result differs from that of an untraced run")
    return found


def main():
    options = parse_options()
    vramtrace = options.prefix / "bin/vramtrace"
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(options.jobs) as pool:
        folder = (options.keep or Path(scratch)).resolve()
        results = {}
        for name, case, environment in runs(options):
            if environment is None:
                print(f"{name:48}skipped: not installed")
            else:
                results[name] = pool.submit(check, case, environment, folder / name, vramtrace)
        for name, result in results.items():
            print(
                f"{name:48}{'FAIL' if result.result() else 'ok'}", *result.result(), sep="\n    ", flush=True
            )
    passed = sum(not result.result() for result in results.values())
    print(f"{passed} of {len(results)} passed")
    return 0 if results and passed == len(results) else 1


if __name__ == "__main__":
    sys.exit(main())
