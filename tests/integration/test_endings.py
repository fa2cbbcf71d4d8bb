"""A trace needs no shutdown step."""

import os
import signal

import pytest
from harness import GIB, MIB, PROGRAMS, only, pick, place_of


@pytest.mark.parametrize(("scenario", "status"), [("skip_destructors", 0), ("crash", -signal.SIGSEGV)])
def test_a_program_that_ends_abruptly_leaves_a_complete_trace(lab, scenario, status):
    trace = lab.preload("endings", scenario, status=status)
    assert trace.totals("allocations", "live_device_bytes") == (1, 3 * MIB)
    assert trace.summary["complete"]


def test_every_call_that_returned_survives_sigkill(lab):
    trace = lab.preload("endings", "killed_after_threads", status=-signal.SIGKILL)
    assert trace.totals("allocations", "frees", "live_device_bytes") == (40_001, 40_000, 3 * MIB)
    assert trace.summary["unfinished_calls"] == []
    assert pick(only(trace.summary["processes"]), "exited", "exit_code") == (False, None)


def test_a_call_that_was_running_survives_sigkill(lab):
    process = lab.start(*lab.run_command("endings", "hang_in_a_call"), SIM_DELAY="cuMemAlloc:min=1GiB:hang")
    pid = process.wait_until_ready()
    process.resume()
    process.wait_until_hanging()
    os.kill(pid, signal.SIGKILL)
    trace = lab.trace(process.finish(-signal.SIGKILL))

    call = only(trace.summary["unfinished_calls"])
    assert pick(call, "name", "bytes") == ("cuMemAlloc_v2", GIB)
    assert trace.site(id=call["site"])["label"].startswith(place_of("endings.cpp", "hanging"))
    assert only(trace.findings("slow-call"))["site"] == call["site"]
    assert trace.totals("allocations", "live_device_bytes") == (1, 3 * MIB)


def test_the_trace_of_a_running_program_can_be_read(lab):
    process = lab.start(PROGRAMS / "endings", "wait_for_test", **lab.preloading)
    pid = process.wait_until_ready()
    trace = lab.trace()
    assert trace.totals("live_device_bytes") == (3 * MIB,)
    assert pick(only(trace.summary["processes"]), "pid", "exited") == (pid, False)
    process.finish()
