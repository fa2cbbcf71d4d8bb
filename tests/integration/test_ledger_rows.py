"""Each row of the ledger holds what was planted in it, at the instant that is asked for."""

import json

import pytest
from harness import DRIVERS, GIB, MIB, only, pick, place_of

CONTEXT = {"context": 527}
EVERYTHING = CONTEXT | {
    "allocations": 24 + 48,
    "rounding": 8,
    "pool_unused": 16,
    "graphs": 258,
    "streams": 70,
    "code": 4,
    "local_memory": 4100,
    "managed": 64,
    "unexplained": 256,
}


def rows_in_mib(ledger):
    assert sum(ledger["rows"].values()) == ledger["footprint_bytes"]
    return {row: size / MIB for row, size in ledger["rows"].items() if size != 0}


def device_of(trace):
    return only(only(trace.summary["processes"])["devices"])


def ledger_with(trace, *options):
    return json.loads(trace.report("--format", "json", *options).stdout)["ledger"]


def refusal(trace, *options):
    result = trace.lab.vramtrace("report", trace.path, *options, status=2)
    assert result.stdout == ""
    return only(result.stderr.splitlines())


@pytest.mark.parametrize(
    ("scenario", "rows"),
    [
        ("rounding", {"allocations": 24, "rounding": 8}),
        ("pool", {"allocations": 48, "pool_unused": 16}),
        ("kernel", {"code": 4, "local_memory": 4100}),
        ("stack_limit", {"local_memory": 792}),
        ("streams", {"streams": 70}),
        ("graph", {"graphs": 258}),
        ("managed", {"managed": 64}),
        ("unseen_then_module", {"unexplained": 256, "code": 4}),
        ("everything", EVERYTHING),
    ],
)
def test_a_planted_size_is_in_its_row(lab, scenario, rows):
    end = device_of(lab.run("ledger_rows", scenario, SIM_OTHER_PROCESS="3GiB"))["end"]
    assert rows_in_mib(end) == CONTEXT | rows
    assert pick(end, "measured", "estimate") == (True, False)


@pytest.mark.parametrize(
    ("scenario", "at_peak", "at_end"),
    [
        ("pool_after_event", {"allocations": 48, "pool_unused": 16}, {"allocations": 8, "pool_unused": 24}),
        ("module_unloaded", {"code": 4}, {}),
        ("streams_destroyed", {"streams": 70}, {}),
        ("graph_trimmed", {"graphs": 258, "streams": 2}, {"graphs": 2}),
        ("context_detached", {"context": 2 * 527, "allocations": 8}, {"allocations": 2}),
    ],
)
def test_memory_that_is_given_back_leaves_its_row(lab, scenario, at_peak, at_end):
    device = device_of(lab.run("ledger_rows", scenario))
    assert rows_in_mib(device["peak"]) == CONTEXT | at_peak
    assert rows_in_mib(device["end"]) == CONTEXT | at_end


def test_local_memory_is_charged_to_its_kernel_and_its_launch(lab):
    largest = lab.run("ledger_rows", "kernel").summary["ledger"]["holders"][0]
    assert pick(largest, "use", "kernel", "bytes") == ("local_memory", "stencil", 4100 * MIB)
    assert largest["label"].startswith(place_of("steps.h", "launch"))


def test_a_measured_call_is_not_charged_with_another_threads_allocations(lab):
    trace = lab.run("ledger_rows", "allocations_during_load", SIM_DELAY="cuModuleLoadData:ms=200")
    allocated = only(trace.totals("allocated_bytes")) / MIB
    assert rows_in_mib(device_of(trace)["end"]) == CONTEXT | {"code": 4, "allocations": allocated}


def test_a_process_that_nvml_does_not_list_gets_an_estimate(lab):
    trace = lab.run("ledger_rows", "everything", SIM_NVML_HIDE_PID=1, SIM_OTHER_PROCESS="3GiB")
    assert device_of(trace)["end"]["estimate"]
    assert rows_in_mib(device_of(trace)["end"]) == EVERYTHING
    assert "estimated from device-wide readings" in trace.report().stdout


class TestWithoutNvml:
    @pytest.fixture
    def end(self, lab):
        (lab.folder / "libcuda.so.1").symlink_to(DRIVERS / "libcuda.so.1")
        return device_of(lab.run("ledger_rows", "everything", LD_LIBRARY_PATH=lab.folder))["end"]

    def test_the_drivers_own_figure_gives_an_estimate(self, end):
        assert end["estimate"]
        # Nothing can be read before the first context, so the driver's own 8 MiB count too.
        assert end["footprint_bytes"] == (sum(EVERYTHING.values()) + 8) * MIB
        assert rows_in_mib(end) | CONTEXT | {"unexplained": 256} == EVERYTHING

    def test_the_primary_context_is_in_its_row(self, end):
        assert pick(rows_in_mib(end), "context", "unexplained") == (527 + 8, 256)


class TestInstants:
    @pytest.fixture
    def trace(self, lab):
        machine = {"SIM_CAPACITY": "4GiB", "SIM_OTHER_PROCESS": "1GiB"}
        return lab.run("ledger_rows", "rise_fail_and_fall", **machine)

    @pytest.mark.parametrize(("instant", "mib"), [("peak", 2048), ("failure", 1024), ("end", 16)])
    def test_a_named_instant_has_its_rows_and_holders(self, trace, instant, mib):
        ledger = ledger_with(trace, "--at", instant)
        assert (ledger["at"], rows_in_mib(ledger)) == (instant, CONTEXT | {"allocations": mib})
        holders = {holder["use"]: holder["bytes"] / MIB for holder in ledger["holders"]}
        assert holders == CONTEXT | {"allocation": mib}

    def test_a_time_shows_what_was_held_then(self, trace):
        failure = ledger_with(trace, "--at", "failure")["time"]
        for seconds, rows in [(0, {}), (failure - 1e-6, CONTEXT | {"allocations": 1024})]:
            ledger = ledger_with(trace, "--at", f"{seconds * 1000:.6f}ms")
            assert (ledger["at"], rows_in_mib(ledger)) == ("time", rows)

    def test_a_failure_has_the_other_processes_and_the_host(self, trace):
        ledger = ledger_with(trace, "--at", "failure")
        assert only(ledger["other_processes"])["bytes"] == GIB
        host = ledger["host"]
        assert 0 < host["resident_bytes"] < host["address_space_bytes"]
        assert 0 < host["available_bytes"] <= host["total_bytes"]

    @pytest.mark.parametrize(
        ("options", "message"),
        [
            (["--at", "soon"], "--at takes need, peak, failure, end or a time"),
            (["--at=-1s"], "--at takes need, peak, failure, end or a time"),
            (["--at", "2h"], "before 2 h"),
            (["--device", "3"], "did not use device 3"),
            (["--library-code", "=Pool"], "--library-code needs PATTERN"),
        ],
    )
    def test_a_choice_that_cannot_be_met_gets_one_line(self, trace, options, message):
        assert message in refusal(trace, *options)

    @pytest.mark.parametrize(
        ("options", "owner", "mark"),
        [
            ([], "program", "vendor"),
            (["--library-code", "vendor::=Pool"], "Pool", "caller"),
            (["--library-code", "vendor::"], "program", "caller"),
            (["--library-code", "vendor::=Pool", "--own-code", "vendor::reserve"], "program", "vendor"),
        ],
    )
    def test_the_user_says_whose_code_is_whose(self, trace, options, owner, mark):
        ledger = ledger_with(trace, "--at", "end", *options)
        assert ledger["owners"] == {owner: 16 * MIB}
        assert only(ledger["live_at_end"])["label"].startswith(place_of("ledger_rows.cpp", mark))


def test_a_recovered_failure_is_not_an_instant(lab):
    trace = lab.run("ledger_rows", "recover")
    assert trace.totals("failures") == (1,)
    assert "no failure that the program did not recover from" in refusal(trace, "--at", "failure")


def test_a_failure_has_the_limit_on_address_space(lab):
    limited = f'ulimit -v {64 * GIB // 1024} && exec "$@"'
    command = lab.run_command("ledger_rows", "rise_fail_and_fall")
    lab.execute("sh", "-c", limited, "sh", *command, SIM_CAPACITY="4GiB")
    assert ledger_with(lab.trace(), "--at", "failure")["host"]["address_space_limit_bytes"] == 64 * GIB
