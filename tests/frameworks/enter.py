#!/usr/bin/env python3
"""Runs a command in which `python` has a real release of a framework, on the simulated driver."""

import argparse
import os
from pathlib import Path

import releases


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--prefix", type=Path, default=Path(__file__).parents[2] / "build", help="the build")
    parser.add_argument("--folder", type=Path, help="where releases are kept (default: PREFIX/frameworks)")
    parser.add_argument("release", choices=releases.RELEASES)
    parser.add_argument("command", nargs="+")
    options = parser.parse_args()
    if not (options.prefix / "drivers/libcuda.so.1").exists():
        parser.error(f"{options.prefix} has no simulated driver: build the tests first")
    folder = options.folder or options.prefix / "frameworks"
    environment = releases.environment(options.release, options.prefix.resolve(), folder.resolve())
    os.execvpe(options.command[0], options.command, environment)


if __name__ == "__main__":
    main()
