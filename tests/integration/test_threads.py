import pytest
from harness import MIB, only


def test_threads_that_free_each_others_memory_leave_exact_totals(lab):
    trace = lab.run("threads", "free_each_others_memory")
    assert trace.totals("allocations", "frees", "live_device_bytes") == (80_001, 80_000, 4096)
    # The slot, and one allocation in the hands of each of at most four threads.
    assert trace.summary["totals"]["peak_device_bytes"] in [4096 * held for held in range(2, 6)]


def test_short_threads_share_chunks(lab):
    trace = lab.run("threads", "many_short_threads")
    assert trace.totals("allocations", "frees", "live_device_bytes") == (2000, 2000, 0)
    assert only(trace.files).stat().st_size < 2 * MIB


def test_a_free_from_a_threads_last_destructor_is_recorded(lab):
    trace = lab.run("threads", "free_while_the_thread_ends")
    assert trace.totals("allocations", "frees", "live_device_bytes") == (8, 8, 0)


@pytest.mark.parametrize("launch", ["run", "preload"])
@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_program_built_with_a_sanitizer_runs_clean_and_is_traced(lab, sanitizer, launch):
    trace = getattr(lab, launch)(f"threads_{sanitizer}", "free_each_others_memory")
    assert "Sanitizer" not in trace.result.stderr
    assert trace.totals("allocations", "frees") == (80_001, 80_000)
