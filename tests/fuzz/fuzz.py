#!/usr/bin/env python3
"""Builds a fuzzer with libFuzzer, ASan and UBSan, and runs it. Further arguments go to libFuzzer."""

import argparse
import os
import struct
import subprocess
import tarfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
REPOSITORY = HERE.parents[1]
BUILD = REPOSITORY / "build-fuzz"
FLAGS = "-O1 -g1 -w -D_GLIBCXX_ASSERTIONS -fsanitize=fuzzer-no-link,float-cast-overflow"
CHUNK, CHUNK_HEADER = 64 * 1024, 256
LONGEST_INPUT = 16 * 1024


def build(name, compiler):
    settings = {"CMAKE_CXX_COMPILER": compiler, "CMAKE_BUILD_TYPE": "Fuzz", "CMAKE_CXX_FLAGS_FUZZ": FLAGS}
    settings |= {f"VRAMTRACE_{option}": "ON" for option in ("TESTS", "SANITIZE", "LIBFUZZER")}
    options = [f"-D{key}={value}" for key, value in settings.items()]
    subprocess.run(["cmake", "-S", REPOSITORY, "-B", BUILD, "-G", "Ninja", *options], check=True)
    subprocess.run(["cmake", "--build", BUILD, "--target", f"fuzz_{name}"], check=True)


def as_input(trace, output):
    """A .vtr file in the form that trace_input.h describes."""
    own_ticks = 2
    pieces = [bytes([output % 256, 1, trace[12], trace[24], 0])]
    for at in range(CHUNK, len(trace), CHUNK):
        length, lane, ticks = struct.unpack_from("<H6xI4x16s", trace, at)
        pieces.append(bytes([lane, own_ticks]) + ticks + trace[at + CHUNK_HEADER :][:length])
    return b"\xfeCUT".join(pieces)


def add_real_traces(corpus):
    """They lead to findings that random events would take long to reach."""
    with tarfile.open(REPOSITORY / "tests/traces/h100.tar.xz") as archive:
        for number, member in enumerate(member for member in archive if member.name.endswith(".vtr")):
            seed = as_input(archive.extractfile(member).read(), number)
            if len(seed) <= LONGEST_INPUT:
                (corpus / f"real-{number}").write_bytes(seed)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name", choices=["trace", "budget", "baseline"])
    parser.add_argument("--seconds", type=int, default=300)
    parser.add_argument("--compiler", default="clang++-19")
    arguments, further = parser.parse_known_args()
    name = arguments.name

    build(name, arguments.compiler)
    corpus = BUILD / "corpus" / name
    corpus.mkdir(parents=True, exist_ok=True)
    if name == "trace":
        add_real_traces(corpus)
    limits = [f"-max_total_time={arguments.seconds}", f"-max_len={LONGEST_INPUT}", "-timeout=20"]
    # Weighing inputs by entropy takes longer than running them, since each reaches so much code.
    limits.append("-entropic=0")
    output = [f"-artifact_prefix={BUILD}/{name}-", "-print_final_stats=1", "-print_funcs=0"]
    program = BUILD / f"fuzz/fuzz_{name}"
    os.execv(program, [program, corpus, *HERE.glob(f"cases/{name}"), *limits, *output, *further])


if __name__ == "__main__":
    main()
