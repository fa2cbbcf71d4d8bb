"""Tensors inside PyTorch's caching allocator, with the stand-in of tests/drivers/torch."""

import sys

import pytest
from gate import check, failure, folded, record, write_baseline
from harness import MIB, REPOSITORY, line_of, only, pick

SCRIPT = "python/tensors.py"
WEIGHTS = 30 * MIB + 512
ACTIVATIONS = 4 * 15 * MIB
SEGMENTS = 40 * MIB + 4 * 20 * MIB


def run(lab, scenario, **options):
    """The stand-in prints each report that it gets, so equal output means that all were forwarded."""
    return lab.run_unchanged(
        sys.executable, "-B", REPOSITORY / "tests/programs" / SCRIPT, scenario, **options
    )


def place(mark):
    return f"tensors.py:{line_of(SCRIPT, mark)}"


def test_the_tensor_peak_is_the_allocators_own_and_leaves_cpu_tensors_out(lab):
    trace = run(lab, "train")
    reports = [line.split() for line in trace.result.stdout.splitlines()]
    assert {report[-1] for report in reports} == {"cuda:0", "cpu:-1"}
    assert max(int(report[2]) for report in reports if report[-1] == "cuda:0") == WEIGHTS + ACTIVATIONS
    assert trace.totals("peak_tensor_bytes", "live_tensor_bytes") == (WEIGHTS + ACTIVATIONS, WEIGHTS)
    assert trace.totals("tensors", "allocations", "peak_device_bytes") == (13, 5, SEGMENTS)


@pytest.mark.parametrize(("scenario", "kept"), [("train", SEGMENTS), ("train_and_empty_cache", 40 * MIB)])
def test_segments_are_split_into_tensors_and_unused_cache(lab, scenario, kept):
    device = only(only(run(lab, scenario).summary["processes"])["devices"])
    rows = ["tensors", "cache", "allocations", "unexplained"]
    assert pick(device["peak"]["rows"], *rows) == (
        WEIGHTS + ACTIVATIONS,
        SEGMENTS - WEIGHTS - ACTIVATIONS,
        0,
        0,
    )
    assert pick(device["end"]["rows"], *rows) == (WEIGHTS, kept - WEIGHTS, 0, 0)


def test_tensors_at_the_peak_are_listed_by_python_line(lab):
    ledger = run(lab, "train").summary["ledger"]
    lines = [
        (line["label"].split()[0], line["bytes"], line["count"]) for line in ledger["tensors_at_their_peak"]
    ]
    assert lines == [(place("activations"), ACTIVATIONS, 4), (place("weights"), WEIGHTS, 1)]
    assert {line["owner"] for line in ledger["tensors_at_their_peak"]} == {"PyTorch"}


@pytest.mark.parametrize(
    ("scenario", "capacity", "driver_failures"),
    [("ask_for_more", "900MiB", 2), ("ask_beyond_limit", "8GiB", 0)],
)
def test_pytorchs_own_error_gets_one_post_mortem_unasked(lab, scenario, capacity, driver_failures):
    trace = run(lab, scenario, status=1, SIM_CAPACITY=capacity)
    assert trace.result.stdout.splitlines()[-1].startswith(f"failure {400 * MIB} ")
    assert trace.totals("failures", "pool_failures") == (driver_failures, 0 if driver_failures else 1)
    finding = only(trace.findings("out-of-memory"))
    assert (finding["severity"], finding["location"].split()[0]) == ("error", place("logits"))
    assert finding["title"].startswith("PyTorch could not get 400 MiB")
    for part in (finding["title"], "at the failure", place("weights")):
        assert part in trace.result.stderr


def test_a_failure_that_emptying_the_cache_cures_is_not_an_error(lab):
    trace = run(lab, "ask_for_more", SIM_CAPACITY="1000MiB")
    assert trace.totals("failures", "peak_tensor_bytes") == (1, WEIGHTS + 400 * MIB)
    assert trace.findings("out-of-memory") == []
    assert "at the failure" not in trace.result.stderr


def traced(lab, scenario):
    return record(lab, scenario, sys.executable, "-B", REPOSITORY / "tests/programs" / SCRIPT, scenario)


def test_slack_counts_in_the_report_but_is_no_growth(lab):
    baseline = write_baseline(traced(lab, "exact_blocks"))
    slack = traced(lab, "blocks_with_slack")
    assert slack.totals("peak_tensor_bytes") == (60 * MIB,)
    for verdict in (check(slack, baseline), check(folded(slack), baseline)):
        peak = only(row for row in verdict["comparisons"] if row["metric"] == "peak_tensor_bytes")
        assert pick(peak, "before", "after") == (58 * MIB + 512, 58 * MIB + 512)


def test_a_build_whose_counters_cannot_be_found_is_traced_by_its_blocks_and_says_so(lab):
    trace = run(lab, "slack_in_an_unknown_build")
    assert any("sizes that tensors asked for" in hint for hint in trace.summary["hints"])
    assert trace.totals("peak_tensor_bytes", "steady_tensor_bytes") == (60 * MIB, 60 * MIB)


def test_a_fuller_cache_at_the_end_passes_and_a_leak_beside_it_fails(lab):
    baseline = write_baseline(traced(lab, "train_and_empty_cache"))
    check(traced(lab, "train"), baseline)
    leak = failure(check(traced(lab, "train_and_leak"), baseline, status=1))
    assert pick(leak, "metric", "after") == ("live_uncached_bytes", 10 * MIB)
    assert only(leak["lines"])["label"].startswith(place("leak"))
