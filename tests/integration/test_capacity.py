"""`slow-failure`, `capacity-probing` and `size-limit`, and the programs on which they stay silent."""

import pytest
from harness import GIB, MIB, only, pick, place_of
from level_zero import BLOCKING_CALLS, MAX_GPU

# By the call that fails: the API, and settings under which that is quick.
CARDS = {call: ("level_zero", settings | {"SIM_ZE_BLOCK_MS": 0}) for call, settings in BLOCKING_CALLS.items()}
CARDS["cuMemAlloc"] = ("cuda", {"SIM_CAPACITY": "64GiB"})
SLOWLY = {"SIM_ZE_BLOCK_MS": 150, "SIM_DELAY": "cuMemAlloc:min=4GiB:ms=150"}

on_every_card = pytest.mark.parametrize("call", CARDS)


def play(lab, scenario, call, **more):
    api, settings = CARDS[call]
    return lab.run("capacity", scenario, api, **(settings | more))


def kinds(trace):
    return [finding["kind"] for finding in trace.summary["findings"]]


@on_every_card
def test_a_shrinking_loop_of_slow_failures_is_explained_first(lab, call):
    trace = play(lab, "shrink", call, **SLOWLY)
    assert kinds(trace)[:2] == ["slow-failure", "capacity-probing"]
    assert not {"out-of-memory", "allocator-retry"} & set(kinds(trace))
    slow, probing = trace.summary["findings"][:2]
    assert slow["title"].startswith(f"{call} blocked for")
    assert slow["severity"] == probing["severity"] == "warning"
    assert slow["location"] == probing["location"]
    assert slow["location"].startswith(place_of("capacity.cpp", "shrink"))

    figures = probing["figures"]
    failures = figures["failed_calls"]
    assert figures["request_bytes"] == 5 * GIB
    assert figures["held_bytes"] + figures["free_bytes"] == pytest.approx(64 * GIB, abs=16 * MIB)
    assert figures["granted_bytes"] == 5 * GIB - failures * 400 * MIB
    assert figures["granted_bytes"] <= figures["largest_fit_bytes"] < figures["granted_bytes"] + 400 * MIB
    assert figures["total_seconds"] == slow["figures"]["total_seconds"] > slow["figures"]["seconds"]
    assert trace.totals("failures", "peak_device_bytes") == (failures, 60 * GIB + figures["granted_bytes"])


def test_attempts_that_were_never_freed_are_named_and_are_not_usage(lab):
    trace = play(lab, "shrink", "zeContextMakeMemoryResident")
    finding = only(trace.findings("capacity-probing"))
    assert pick(finding["figures"], "never_freed", "never_freed_bytes") == (3, (5120 + 4720 + 4320) * MIB)
    used = 60 * GIB + 3920 * MIB
    assert trace.totals("allocations", "allocated_bytes", "live_device_bytes", "peak_footprint_bytes") == (
        2,
        used,
        used,
        used,
    )


@on_every_card
@pytest.mark.parametrize("search", ["shrink", "try_then_shrink", "halve_until_full", "bisect"])
def test_any_way_of_searching_is_one_finding_and_no_lack_of_memory(lab, call, search):
    trace = play(lab, search, call)
    finding = only(trace.findings("capacity-probing"))
    assert finding["location"].startswith(place_of("capacity.cpp", search))
    assert (finding["figures"]["failed_calls"],) == trace.totals("failures")
    assert not {"out-of-memory", "allocator-retry"} & set(kinds(trace))


@on_every_card
def test_a_search_that_ends_the_program_is_also_a_lack_of_memory(lab, call):
    trace = play(lab, "shrink_in_vain", call, status=1)
    assert only(trace.findings("capacity-probing"))["figures"]["granted_bytes"] == 0
    assert only(trace.findings("out-of-memory"))["severity"] == "error"


@on_every_card
def test_a_program_that_asks_first_has_no_finding(lab, call):
    trace = play(lab, "ask_first", call, SIM_ZE_BLOCK_MS=150)
    assert trace.totals("failures") == (0,)
    assert kinds(trace) == []


@on_every_card
def test_falling_back_once_to_a_smaller_size_is_no_search_and_no_warning(lab, call):
    trace = play(lab, "fall_back_once", call)
    assert trace.totals("failures") == (5,)
    assert "capacity-probing" not in kinds(trace)
    assert all(finding["severity"] == "note" for finding in trace.summary["findings"])


class TestSizeLimit:
    CARD = MAX_GPU | {"SIM_ZE_MAX_ALLOC": "4GiB"}

    def test_a_request_over_the_limit_is_not_called_a_lack_of_memory(self, lab):
        trace = lab.run("capacity", "one_large_buffer", "level_zero", status=1, **self.CARD)
        finding = only(trace.summary["findings"])
        assert pick(finding, "kind", "severity") == ("size-limit", "error")
        assert finding["location"].startswith(place_of("capacity.cpp", "one_large_buffer"))
        assert pick(finding["figures"], "request_bytes", "limit_bytes") == (6 * GIB, 4 * GIB)
        assert "UR_L0_ENABLE_RELAXED_ALLOCATION_LIMITS" in finding["advice"]

    def test_lifting_the_limit_is_not_advised_where_it_cannot_help(self, lab):
        settings = self.CARD | {"SIM_CAPACITY": "5GiB"}
        trace = lab.run("capacity", "one_large_buffer", "level_zero", status=1, **settings)
        assert only(trace.findings("size-limit"))["advice"].startswith("Ask for less")

    def test_the_same_memory_in_two_buffers_has_no_finding(self, lab):
        assert kinds(lab.run("capacity", "two_buffers", "level_zero", **self.CARD)) == []
