"""Programs that call Level Zero themselves, through the real loader."""

import json
from collections import Counter

import pytest
from harness import GIB, MIB, only, pick, place_of
from level_zero import MAX_GPU, runtime

# vramtrace's own questions are among these, and none of them is recorded.
QUERIES = ("zeDriver", "zeDevice", "zeCommandListCreate", "zeMemGetAddressRange", "zeImageGet", "zeInit")
SIZES = ["peak_device_bytes", "peak_managed_bytes", "peak_pinned_bytes", "live_device_bytes"]
# Allocations, frees, and SIZES in MiB.
FAMILIES = {
    "unified": (3, 3, (8, 4, 2, 0)),
    "virtual_memory": (1, 1, (6, 0, 0, 0)),
    "images": (2, 2, (2, 0, 0, 0)),
    "sharing": (1, 0, (4, 0, 0, 4)),
    "contexts": (2, 0, (8, 0, 0, 2)),
}
LATE = {"SIM_CAPACITY": "4GiB", "SIM_ZE_LATE_RESIDENCY": 1, "SIM_ZE_MAX_ALLOC": "8GiB"}


def devices_of(trace):
    return only(trace.summary["processes"])["devices"]


@pytest.mark.parametrize("route", [[], ["dlsym"]], ids=["linked", "dlsym"])
@pytest.mark.parametrize("family", FAMILIES)
def test_the_trace_holds_the_calls_that_the_driver_got(lab, family, route):
    received = lab.driver_calls(lab.untraced, "level_zero", family, *route)
    trace = lab.run("level_zero", family, *route)

    recorded = {name: call["count"] for name, call in trace.calls.items() if name != "zeInit"}
    assert recorded == Counter(name for name in received if not name.startswith(QUERIES))
    allocations, frees, mib = FAMILIES[family]
    assert trace.totals("allocations", "frees", "failures") == (allocations, frees, 0)
    assert trace.totals(*SIZES) == tuple(size * MIB for size in mib)
    assert trace.summary["complete"]
    assert trace.summary["findings"] == []


def test_bad_arguments_fail_as_they_do_untraced_and_are_no_lack_of_memory(lab):
    trace = lab.run_unchanged("level_zero", "bad_arguments")
    assert trace.totals("allocations", "frees", "failures") == (0, 0, 3)
    assert trace.summary["findings"] == []


def test_devices_and_sub_devices_have_ledgers_of_their_own(lab):
    trace = lab.run("level_zero", "several_devices", SIM_DEVICES=2, SIM_ZE_TILES=2, SIM_CAPACITY="64GiB")
    device, tile = devices_of(trace)
    assert pick(device, "ordinal", "capacity_bytes", "peak_device_bytes") == (1, 64 * GIB, 8 * MIB)
    assert pick(tile, "ordinal", "capacity_bytes", "peak_device_bytes") == (3, 32 * GIB, 4 * MIB)
    assert tile["name"].endswith("sub-device 1 of GPU 0")
    assert (device["uuid"][-4:], tile["uuid"][-4:]) == ("0b81", "0b83")


def test_a_process_that_uses_both_apis_gives_one_report(lab):
    trace = lab.run("level_zero", "with_cuda")
    assert len(trace.files) == 1
    peaks = {device["api"]: device["peak_device_bytes"] for device in devices_of(trace)}
    assert peaks == {"level_zero": 8 * MIB, "cuda": 2 * MIB}
    assert trace.totals("allocations", "live_device_bytes") == (2, 10 * MIB)


@pytest.mark.parametrize(("device", "mark"), [("cuda:0", "cuda"), ("level_zero:0", "device")])
def test_devices_of_one_number_are_told_apart_by_their_api(lab, device, mark):
    trace = lab.run("level_zero", "with_cuda")
    view = json.loads(trace.report("--format", "json", "--device", device).stdout)["ledger"]
    assert place_of("level_zero.cpp", mark) in json.dumps(view)


def test_memory_counts_from_when_it_becomes_resident(lab):
    trace = lab.run("level_zero", "resident_at_second_attempt", **LATE)
    assert trace.totals("peak_device_bytes", "live_device_bytes") == (3 * GIB, 3 * GIB)
    assert trace.totals("allocations", "failures") == (2, 1)
    assert trace.findings("out-of-memory") == []


def test_memory_that_never_became_resident_makes_no_peak_with_another_threads(lab):
    trace = lab.run("level_zero", "other_thread_works_during_the_block", SIM_ZE_BLOCK_MS=150, **LATE)
    assert trace.totals("peak_device_bytes", "allocated_bytes", "allocations") == (MIB, 50 * MIB, 50)


class TestFreeMemoryAtAFailure:
    SHARED = MAX_GPU | {"SIM_OTHER_PROCESS": "1GiB", "SIM_ZE_USABLE_SIZE": 0}

    def figures(self, lab, api="level_zero", **settings):
        trace = lab.run("capacity", "shrink", api, **(self.SHARED | settings))
        return only(trace.findings("slow-failure"))["figures"]

    @pytest.mark.parametrize("source", ["SIM_ZE_USABLE_SIZE", "ZES_ENABLE_SYSMAN"])
    def test_it_comes_from_the_driver_where_that_can_tell(self, lab, source):
        assert pick(self.figures(lab, **{source: 1}), "free_bytes", "largest_fit_bytes") == (3 * GIB, 3 * GIB)

    def test_it_comes_from_a_sysman_that_the_program_started(self, lab):
        assert self.figures(lab, "sysman", **runtime("2025.3"))["free_bytes"] == 3 * GIB

    def test_otherwise_it_is_unknown_and_sysman_is_left_alone(self, lab):
        log = lab.folder / "calls"
        figures = self.figures(lab, SIM_LOG=log)
        assert "free_bytes" not in figures
        assert figures["largest_fit_bytes"] == 4 * GIB
        assert "zes" not in log.read_text()

    def test_on_a_sub_device_it_is_that_tiles(self, lab):
        settings = {"SIM_ZE_TILES": 2, "SIM_CAPACITY": "4GiB", "SIM_OTHER_PROCESS": "256MiB"}
        trace = lab.run("capacity", "fill", "level_zero", "tile", ZES_ENABLE_SYSMAN=1, **settings)
        assert only(trace.findings("out-of-memory"))["figures"]["free_bytes"] == 128 * MIB
