"""What counts as usage, and for how long."""

import pytest
from harness import MIB, Trace, pick


@pytest.mark.parametrize(
    ("scenario", "peak_mib", "live_mib"),
    [
        ("mapped_twice", 8, 8),
        ("released_with_one_mapping_left", 9, 9),
        ("unmapped_but_not_released", 9, 9),
        ("released_then_unmapped", 8, 1),
        ("retained_after_release", 9, 1),
        ("imported_handle", 8, 8),
        ("physical_memory_on_the_host", 1, 1),
        ("other_context_destroyed", 10, 3),
        ("primary_context_still_retained", 9, 9),
        ("reset_spares_pools_and_physical_memory", 14, 11),
        ("freed_by_the_other_kind_of_free", 8, 1),
        ("context_released_at_exit", 8, 8),
        ("two_devices", 8, 2),
    ],
)
def test_memory_counts_for_as_long_as_the_driver_holds_it(lab, scenario, peak_mib, live_mib):
    trace = lab.run("ledger", scenario, SIM_DEVICES=2)
    assert trace.totals("peak_device_bytes", "live_device_bytes") == (peak_mib * MIB, live_mib * MIB)


def test_pool_memory_is_on_the_device_of_its_stream(lab):
    assert lab.run("ledger", "stream_of_another_device", SIM_DEVICES=2).totals("peak_device_bytes") == (
        8 * MIB,
    )


def test_reservations_mappings_and_imports_are_not_allocations(lab):
    assert lab.run("ledger", "imported_handle").totals("allocations", "allocated_bytes") == (1, 8 * MIB)


def test_memory_opened_by_ipc_counts_only_for_its_exporter(lab):
    peaks = [Trace(lab, file).totals("peak_device_bytes") for file in lab.run("every_call", "ipc").files]
    assert sorted(peaks) == [(2 * MIB,), (4 * MIB,)]


def test_a_failed_free_changes_nothing(lab):
    trace = lab.run("ledger", "failed_free", SIM_FAIL="cuMemFree:code=1")
    assert trace.totals("frees", "failures", "live_device_bytes") == (0, 0, 9 * MIB)
    assert pick(trace.calls["cuMemFree_v2"], "count", "failures") == (1, 1)
