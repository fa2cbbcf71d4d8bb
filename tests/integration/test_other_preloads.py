"""Somebody else's interposer, before the library or after it, sees what it would see alone."""

import pytest
from harness import LIBRARY, MIB, PLUGINS


@pytest.mark.parametrize("route", ["linked", "dlsym", "proc_address"])
@pytest.mark.parametrize("place", ["before", "after"])
@pytest.mark.parametrize("name", ["shim", "chained", "chained_with_dlsym"])
def test_both_see_each_call_once(lab, name, place, route):
    other = PLUGINS / f"lib{name}.so"
    alone = lab.untraced("every_call", "plain", route, LD_PRELOAD=other).stdout
    if route == "linked" or name == "chained_with_dlsym" and route == "dlsym":
        assert alone == f"shim saw {2 * MIB} bytes\n"

    preloads = f"{other} {LIBRARY}" if place == "before" else f"{LIBRARY} {other}"
    trace = lab.preload("every_call", "plain", route, LD_PRELOAD=preloads)
    assert (trace.result.stdout, trace.result.stderr) == (alone, "")
    assert trace.calls["cuMemAlloc_v2"]["count"] == 1
    assert trace.totals("allocations", "frees", "allocated_bytes") == (4, 4, 15 * MIB)
