"""Rules 4 to 6 for code inside the traced program. The programs check what they observe themselves."""

import re
import sys

import pytest
from harness import DRIVERS, GIB, MIB, PLUGINS, only

# What a tracer may ask of a driver on its own account.
QUERY = re.compile(r"Get|Info|TotalMem|IsCapturing|ExchangeStreamCaptureMode|^nvml")


def assert_adds_only_queries(lab, *command, **settings):
    untraced, traced = (
        [name for name in lab.driver_calls(launch, *command, **settings) if not QUERY.search(name)]
        for launch in (lab.untraced, lab.run)
    )
    assert untraced
    assert traced == untraced


class TestRule4Forwarding:
    def test_null_arguments_reach_the_driver(self, lab):
        assert_adds_only_queries(lab, "forwarding", "null_arguments")
        assert lab.trace().totals("allocations") == (0,)

    def test_unknown_pointers_reach_the_driver_and_free_nothing(self, lab):
        assert_adds_only_queries(lab, "forwarding", "unknown_pointers")
        assert lab.trace().totals("frees", "live_device_bytes") == (0, MIB)

    def test_a_thread_with_no_context_is_traced(self, lab):
        trace = lab.run_unchanged("forwarding", "thread_with_no_context")
        assert trace.totals("failures", "live_device_bytes") == (1, 2 * MIB)
        assert trace.findings("out-of-memory") == []

    def test_the_output_of_a_failed_call_is_not_read(self, lab):
        trace = lab.run_unchanged("forwarding", "unreadable_output", SIM_FAIL="cuMemAlloc:code=999")
        assert trace.totals("allocations", "failures") == (0, 1)

    @pytest.mark.parametrize("scenario", ["errno_value", "pending_dlerror", "no_dlerror"])
    def test_errno_and_dlerror_are_kept(self, lab, scenario):
        lab.run_unchanged("forwarding", scenario)

    @pytest.mark.parametrize(
        "settings",
        [
            {"LD_LIBRARY_PATH": DRIVERS / "old"},
            {"SIM_ABSENT": "cuCtxGetDevice,cuDeviceGetUuid,cuDeviceGetName,cuDeviceTotalMem,cuMemGetInfo"},
        ],
        ids=["not exported", "not supported"],
    )
    def test_a_driver_that_lacks_queries_is_traced(self, lab, settings):
        assert lab.run_unchanged("endings", "succeed", **settings).totals("live_device_bytes") == (3 * MIB,)


class TestRule5Passive:
    @pytest.mark.parametrize("scenario", ["before_init", "before_any_context", "during_capture"])
    def test_tracing_starts_nothing_and_disturbs_no_capture(self, lab, scenario):
        assert_adds_only_queries(
            lab, "passive", scenario, SIM_DELAY="cuMemAllocAsync:ms=5,cuMemFreeAsync:ms=5"
        )

    def test_a_hook_returns_while_another_thread_holds_the_gil(self, lab):
        # PyDLL keeps the GIL for the whole call, which waits for a thread that allocates.
        script = "import ctypes, sys; ctypes.PyDLL(sys.argv[1]).extension_allocate_on_another_thread()"
        assert lab.run(sys.executable, "-c", script, PLUGINS / "libextension.so").totals("allocations") == (
            1,
        )


class TestRule6NoLocks:
    def test_threads_go_on_while_one_is_stuck_in_the_driver(self, lab):
        command = lab.run_command("busy_locks", "stuck_in_the_driver")
        process = lab.start(*command, SIM_DELAY="cuMemAlloc:min=1GiB:hang")
        process.wait_until_hanging()
        trace = lab.trace(process.finish())
        assert trace.totals("allocations") == (20_000,)
        assert only(trace.summary["unfinished_calls"])["bytes"] == GIB

    @pytest.mark.parametrize("scenario", ["loading_plugins", "listing_modules"])
    def test_calls_under_a_lock_of_the_loader_do_not_deadlock_with_others(self, lab, scenario):
        assert lab.run("busy_locks", scenario).totals("allocations", "frees") == (10_200, 10_200)
