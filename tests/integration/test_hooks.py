"""Every signature of every hooked call is recorded, however the program found it."""

from collections import Counter

import pytest
from harness import MIB, only, pick

ROUTES = [
    "linked",
    "dlsym",
    "proc_address",
    "proc_address_v1",
    "proc_address_linked",
    "proc_address_of_itself",
]
NOT_MEMORY_CALLS = {"cuGetProcAddress", "cuGetProcAddress_v2", "cuCtxSetCurrent"}

SIZES = ["peak_device_bytes", "peak_managed_bytes", "peak_pinned_bytes", "live_device_bytes"]
# Allocations, frees, and SIZES in MiB.
FAMILIES = {
    "plain": (4, 4, (15, 0, 0, 0)),
    "pools": (4, 4, (15, 0, 0, 0)),
    "virtual_memory": (1, 1, (6, 0, 0, 0)),
    "pinned": (5, 5, (0, 0, 31, 0)),
    "managed": (1, 1, (0, 3, 0, 0)),
    "arrays": (5, 5, (24, 0, 0, 0)),
    "ipc": (2, 1, (4, 0, 0, 4)),
    "external": (0, 0, (0, 0, 0, 0)),
    "contexts": (9, 0, (1, 0, 0, 1)),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("family", FAMILIES)
def test_the_trace_holds_the_calls_that_the_driver_got(lab, family, route):
    received = lab.driver_calls(lab.untraced, "every_call", family, route)
    trace = lab.run("every_call", family, route)

    recorded = {name: call["count"] for name, call in trace.calls.items() if name not in NOT_MEMORY_CALLS}
    assert recorded == Counter(name for name in received if name not in NOT_MEMORY_CALLS)
    allocations, frees, mib = FAMILIES[family]
    assert trace.totals("allocations", "frees", "failures") == (allocations, frees, 0)
    assert trace.totals(*SIZES) == tuple(size * MIB for size in mib)
    assert trace.summary["complete"]


def test_each_signature_has_its_own_bytes(lab):
    trace = lab.run("every_call", "plain")
    names = ["cuMemAlloc", "cuMemAlloc_v2", "cuMemAllocPitch", "cuMemAllocPitch_v2"]
    assert [trace.calls[name]["bytes"] for name in names] == [MIB, 2 * MIB, 4 * MIB, 8 * MIB]
    assert trace.totals("allocated_bytes") == (15 * MIB,)


def test_a_preload_records_what_run_records(lab):
    preloaded = lab.preload("every_call", "plain", "proc_address").summary
    assert preloaded["totals"] == lab.run("every_call", "plain", "proc_address").summary["totals"]
    assert pick(only(preloaded["processes"]), "program", "exited") == ("every_call", True)


def test_the_trace_holds_no_argument_and_no_unlisted_variable(lab):
    trace = lab.run("endings", "succeed", "--token=hunter2", API_KEY="hunter2")
    stored = [path.read_bytes() for path in trace.path.rglob("*") if path.is_file()]
    assert any(b"endings" in content for content in stored)
    assert not any(b"hunter2" in content for content in stored)
