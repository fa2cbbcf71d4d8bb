"""`vramtrace run` stands in for the program that it starts."""

import json
import os
import re
import signal
from pathlib import Path

import pytest
from harness import MIB, PLUGINS, PROGRAMS, only, pick


def ending(trace):
    return pick(only(trace.summary["processes"]), "exit_code", "signal")


@pytest.mark.parametrize(
    ("scenario", "status", "recorded"),
    [
        ("succeed", 0, (0, None)),
        ("exit_with_7", 7, (7, None)),
        ("crash", -signal.SIGSEGV, (None, signal.SIGSEGV)),
    ],
)
def test_run_ends_as_the_program_did_and_records_how(lab, scenario, status, recorded):
    assert ending(lab.run("endings", scenario, status=status)) == recorded


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGUSR1])
def test_a_signal_to_run_reaches_the_program(lab, number):
    # A shell leaves some signals ignored in a background job, and the program would inherit that.
    process = lab.start("env", "--default-signal", *lab.run_command("endings", "wait_for_test"))
    process.wait_until_ready()
    process.send_signal(number)
    process.wait_until_ended()
    assert ending(lab.trace(process.finish(-number))) == (None, number)


def test_a_program_may_handle_a_forwarded_signal(lab):
    process = lab.start(*lab.run_command("endings", "handle_termination"))
    process.wait_until_ready()
    process.terminate()
    process.wait_until_ended()
    assert ending(lab.trace(process.finish(42))) == (42, None)


def test_as_a_containers_first_process_run_forwards_a_signal_and_exits_with_its_number(lab):
    process = lab.start(*lab.unshare("--pid", "--fork"), *lab.run_command("endings", "wait_for_test"))
    assert process.wait_until_ready() < 10
    first_process = int(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text())
    os.kill(first_process, signal.SIGTERM)
    process.wait_until_ended()
    assert ending(lab.trace(process.finish(128 + signal.SIGTERM))) == (None, signal.SIGTERM)


def test_a_command_that_does_not_exist_is_named_and_exits_127(lab):
    result = lab.vramtrace("run", "--", "no-such-command", status=127)
    assert "no-such-command" in result.stderr


def test_run_says_when_the_program_made_no_gpu_call(lab):
    trace = lab.run("/bin/sh", "-c", "echo out; echo err >&2; exit 3", status=3)
    assert trace.result.stdout == "out\n"
    assert "err" in trace.result.stderr.splitlines()
    assert "no GPU call" in trace.result.stderr
    assert trace.files == []


def test_run_names_the_trace_first_and_the_next_command_last(lab):
    lines = lab.run("endings", "succeed").result.stderr.splitlines()
    assert str(lab.output) in lines[0]
    assert any(re.search(r"\b3(\.0+)? MiB", line) for line in lines)
    assert f"vramtrace report {lab.output}" in lines[-1]


def test_options_after_the_command_are_the_programs(lab):
    assert lab.vramtrace("run", "echo", "-o", "--help").stdout == "-o --help\n"


def test_the_output_folder_can_come_from_the_environment(lab):
    lab.vramtrace("run", PROGRAMS / "endings", "succeed", VRAMTRACE_OUTPUT=lab.output)
    assert lab.trace().totals("allocations") == (1,)


def test_another_preload_keeps_working(lab):
    trace = lab.run("endings", "succeed", LD_PRELOAD=PLUGINS / "libshim.so")
    assert trace.result.stdout == f"shim saw {3 * MIB} bytes\n"
    assert trace.totals("allocations") == (1,)


def test_the_processes_of_one_command_make_one_report(lab):
    trace = lab.run("/bin/sh", "-c", '"$0" succeed && "$0" succeed', PROGRAMS / "endings")
    assert len(trace.summary["processes"]) == 2
    assert trace.totals("allocations", "peak_device_bytes") == (2, 3 * MIB)


@pytest.mark.parametrize("launch", ["run", "preload"])
def test_two_runs_into_one_folder_are_kept_apart(lab, launch):
    first_file = only(getattr(lab, launch)("endings", "succeed").files)
    first_content = first_file.read_bytes()
    trace = getattr(lab, launch)("every_call", "plain")

    assert len(trace.files) == 2
    assert first_file.read_bytes() == first_content
    assert only(trace.summary["processes"])["program"] == "every_call"
    assert "--run" in trace.report().stderr


def test_an_older_run_can_be_chosen(lab):
    first_run = lab.run("endings", "succeed").summary["run"]
    report = lab.run("every_call", "plain").report("--format", "json", "--run", first_run)
    assert only(json.loads(report.stdout)["processes"])["program"] == "endings"
