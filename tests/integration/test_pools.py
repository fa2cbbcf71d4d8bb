"""Pools other than PyTorch's, on stand-ins. tests/frameworks/check.py has the real libraries."""

import csv
import io
import shutil

import pytest
from harness import MIB, PLUGINS, only, pick, place_of

XLA = PLUGINS / "xla_cuda_plugin.so"
FIGURES = ("name", "allocations", "failures", "peak_used_bytes", "peak_reserved_bytes")


def pools_of(trace):
    return [pick(pool, *FIGURES) for pool in trace.summary["pools"]]


def test_heaps_that_nvtx_describes_are_pools_and_may_nest(lab):
    trace = lab.run("pools", "own_heaps")
    assert pools_of(trace) == [
        ("solver", 4, 0, 164 * MIB, 256 * MIB),
        ("=scratch\x1b", 3, 0, 16 * MIB, 64 * MIB),
    ]
    assert trace.totals("peak_tensor_bytes", "live_tensor_bytes") == (102 * MIB, 34 * MIB)
    live = trace.summary["ledger"]["live_at_end"]
    assert [pick(line, "pool", "bytes") for line in live] == [("solver", 32 * MIB), ("=scratch\x1b", 2 * MIB)]
    assert all(line["label"].startswith(place_of("pools.cpp", "region")) for line in live)


def test_a_pools_name_stays_text(lab):
    trace = lab.run("pools", "own_heaps")
    assert "scratch" in trace.report().stdout
    assert "\x1b" not in trace.report().stdout
    rows = csv.DictReader(
        io.StringIO(lab.vramtrace("export", trace.path, "--format", "csv", "-o", "/dev/stdout").stdout)
    )
    assert {row["pool"][:9] for row in rows if row["event"].endswith("_tensor")} == {"solver", "'=scratch"}


def test_a_heap_in_host_memory_starts_no_trace(lab):
    assert lab.preload("pools", "host_heap").files == []


@pytest.mark.parametrize(
    ("library", "name", "advice"),
    [
        (XLA, "XLA", "Raise XLA_PYTHON_CLIENT_MEM_FRACTION"),
        (PLUGINS / "librmm_user.so", "RMM", "maximum_pool_size"),
    ],
)
def test_a_pool_that_reaches_its_own_limit_is_the_cause(lab, library, name, advice):
    trace = lab.run_unchanged("pools", "library_runs_out", library, status=1)
    assert pools_of(trace) == [(name, 4, 1, 192 * MIB, 256 * MIB)]
    assert trace.totals("failures", "pool_failures") == (0, 1)
    assert "with 1 failure (1 inside a pool)" in trace.result.stderr
    finding = only(trace.findings("out-of-memory"))
    assert finding["fate"] == "fatal"
    assert f"{name}'s own limit ran out" in finding["evidence"]
    assert advice in finding["advice"]


def test_a_failure_that_xla_tolerates_is_only_a_note(lab):
    trace = lab.run("pools", "library_does_without", XLA)
    assert [pick(finding, "severity", "fate") for finding in trace.summary["findings"]] == [
        ("note", "made_do")
    ]


def test_a_stripped_build_is_traced_from_the_outside_and_the_report_says_so(lab):
    stripped = shutil.copy(XLA, lab.folder)
    lab.execute("strip", stripped)
    trace = lab.run_unchanged("pools", "library_runs_out", stripped, status=1)
    assert trace.summary["pools"] == []
    assert trace.totals("peak_device_bytes") == (256 * MIB,)
    assert any("cannot see inside its pool" in hint for hint in trace.summary["hints"])
