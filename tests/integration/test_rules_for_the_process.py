"""Rules 7 to 10 for code inside the traced program."""

import re
import shutil

import pytest
from faults import (
    assert_start_was_kept,
    assert_warned_once_and_ran_on,
    each_file_system,
    each_recording,
    with_preloads,
)
from harness import LIBRARY, MIB, PROGRAMS, VRAMTRACE, Trace, only

CHUNK = 64 * 1024
GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"}
HOOK = re.compile(
    r"cu[A-Z]\w+|cufft\w+|zes?[A-Z]\w+|dlsym|dlclose|_[eE]xit|quick_exit|kill(pg)?|"
    r"vramtrace_(begin|end)_test|__gmon_start__|__asan_default_options|InitializeInjectionNvtx(2|Extension)|"
    r"_ZN3c10\d+report\w+|_ZN3c104cuda20setCurrentCUDAStream\w+|_ZN2at16getHostAllocator\w+|"
    r"_ZN2at6detail\d+empty\w+|_ZN2at15sequence_number\w+|_ZN3c1010TensorImpl12mutable_gradEv|_ZN5torch8autograd\w+"
)


class TestRule7OnlyGlibc:
    def test_the_library_needs_only_glibc(self, lab):
        needed = set(re.findall(r"NEEDED +(\S+)", lab.execute("objdump", "-p", LIBRARY).stdout))
        assert "libc.so.6" in needed
        assert needed <= GLIBC

    def test_the_library_exports_only_hooks(self, lab):
        symbols = lab.execute("nm", "-D", "--defined-only", LIBRARY).stdout.splitlines()
        names = {line.split()[-1].split("@")[0] for line in symbols}
        assert "cuMemAlloc_v2" in names
        assert [name for name in names if not HOOK.fullmatch(name)] == []

    def test_a_c_program_gets_no_cpp_runtime_and_its_plugins_can_throw(self, lab):
        trace = lab.run("c_host")
        assert trace.result.stdout == "caught 7\n"
        assert trace.totals("allocations") == (1,)


def test_rule_12_no_hook_has_an_exception_table(lab):
    """A table would end the program when a signal handler throws at an instruction that it does not list."""
    names = dict(re.findall(r"^(\w{16}) [tT] (.+)$", lab.execute("nm", "-C", LIBRARY).stdout, re.MULTILINE))
    frames = lab.execute("readelf", "--debug-dump=frames", LIBRARY).stdout
    tables = re.findall(r"pc=(\w+)\.\.\w+\n  Augmentation data: +(.*)", frames)
    with_tables = [names.get(address, "") for address, data in tables if data.strip("0 ")]
    assert any("run_and_catch" in name for name in with_tables)
    is_a_hook = re.compile(
        r"(\w+ )?vramtrace::interpose::(\w*Thunks<|recorded<)|(kill|killpg|dlclose|vramtrace_\w+)$"
    )
    assert [name for name in with_tables if is_a_hook.match(name)] == []


class TestRule8AnyTime:
    def test_calls_before_main_and_after_it_are_recorded(self, lab):
        assert lab.run("any_time").totals("allocations", "frees") == (3, 3)

    def test_tracing_sets_no_signal_handler_and_prints_nothing(self, lab):
        result = lab.preload("any_time").result
        assert (result.stdout, result.stderr) == ("done\n", "")

    def test_a_process_that_touches_no_gpu_gets_no_file_and_no_thread(self, lab):
        result = lab.preload("/bin/cat", "/proc/self/status").result
        assert "Threads:\t1\n" in result.stdout
        assert result.stderr == ""
        assert list(lab.folder.iterdir()) == []


class TestRule9ChildProcesses:
    @staticmethod
    def totals_by_file(lab, scenario):
        files = lab.run("child_processes", scenario).files
        return sorted(
            Trace(lab, file).totals("allocations", "failures", "live_device_bytes") for file in files
        )

    def test_parent_and_child_record_side_by_side(self, lab):
        assert self.totals_by_file(lab, "fork_before_init") == [(20_001, 0, 2 * MIB), (20_001, 1, 2 * MIB)]

    def test_a_child_inherits_none_of_its_parents_memory(self, lab):
        assert self.totals_by_file(lab, "fork_after_init") == [(0, 1, 0), (2, 0, 3 * MIB)]

    def test_a_child_that_touches_no_gpu_gets_no_file(self, lab):
        assert self.totals_by_file(lab, "idle_child") == [(2, 0, 3 * MIB)]

    def test_the_program_may_close_every_descriptor_and_change_directory(self, lab):
        trace = lab.preload("child_processes", "daemonise", VRAMTRACE_OUTPUT=lab.output.name)
        assert trace.totals("allocations") == (20_000,)
        assert trace.summary["complete"]


class TestRule10NoRoom:
    def test_at_a_file_size_limit_the_trace_stops_and_the_program_goes_on(self, lab):
        assert_start_was_kept(lab.preload(shutil.which("prlimit"), "--fsize=400000", PROGRAMS / "long_trace"))

    @pytest.mark.parametrize("limit", [0, 5000])
    def test_a_file_size_limit_too_small_for_any_event_does_not_kill_the_program(self, lab, limit):
        trace = lab.preload(shutil.which("prlimit"), f"--fsize={limit}", PROGRAMS / "long_trace")
        assert_warned_once_and_ran_on(trace.result)

    def test_on_a_full_disk_the_trace_stops_and_the_program_goes_on(self, lab):
        script = """set -e
            mkdir disk
            mount -t tmpfs -o size=400k none disk
            VRAMTRACE_OUTPUT=disk "$0"
            cp -r disk trace"""
        shell = [*lab.unshare("--mount"), "sh", "-c", script, PROGRAMS / "long_trace"]
        assert_start_was_kept(lab.trace(lab.execute(*shell, LD_PRELOAD=LIBRARY)))

    def test_on_a_full_disk_run_ends_as_its_program_did(self, lab):
        script = """set -e
            mkdir disk
            mount -t tmpfs -o size=400k none disk
            "$0" run -o disk -- sh -c '"$0"; exit 7' "$1" """
        shell = [*lab.unshare("--mount"), "sh", "-c", script, VRAMTRACE, PROGRAMS / "long_trace"]
        result = lab.execute(*shell, status=7)
        assert result.stdout.endswith("done\n")
        assert "the rest of the disk is left to the program" in result.stderr

    def test_a_trace_is_folded_to_fit_a_small_disk(self, lab):
        script = """set -e
            mkdir disk
            mount -t tmpfs -o size=10m none disk
            VRAMTRACE_OUTPUT=disk "$0" busy_threads 100000
            cp -r disk trace"""
        shell = [*lab.unshare("--mount"), "sh", "-c", script, PROGRAMS / "long_run"]
        trace = lab.trace(lab.execute(*shell, LD_PRELOAD=LIBRARY))
        assert trace.totals("allocations") == (800_000,)
        assert trace.summary["complete"]
        assert only(trace.files).stat().st_size < 5 * MIB
        assert "--max-size was lowered to 4.5 MiB" in trace.report().stdout

    def test_a_jobs_traces_leave_the_program_room_for_its_own_files(self, lab):
        script = """set -e
            mkdir disk
            mount -t tmpfs -o size=8m none disk
            cd disk
            "$0" run -- "$1" fill_the_disk_and_save"""
        result = lab.execute(
            *lab.unshare("--mount"), "sh", "-c", script, VRAMTRACE, PROGRAMS / "surroundings"
        )
        assert "recording stopped early: the rest of the disk is left to the program" in result.stderr

    @each_file_system
    @pytest.mark.parametrize("quota", [6 * CHUNK, 6 * CHUNK + 1000], ids=["between chunks", "inside one"])
    def test_at_a_quota_the_trace_stops_and_the_program_goes_on(self, lab, plugins, quota):
        trace = lab.preload("long_trace", QUOTA_BYTES=quota, **with_preloads("quota", *plugins))
        assert "quota exceeded" in trace.result.stderr
        assert_start_was_kept(trace)

    @each_file_system
    @pytest.mark.parametrize("quota", [0, 10, 1000, CHUNK + 1000, 2 * CHUNK])
    def test_a_quota_too_small_for_any_event_costs_one_warning(self, lab, plugins, quota):
        trace = lab.preload("long_trace", QUOTA_BYTES=quota, **with_preloads("quota", *plugins))
        assert_warned_once_and_ran_on(trace.result)
        if quota >= 1000:
            assert not trace.summary["complete"]

    @each_file_system
    @pytest.mark.parametrize("quota", [0, 6 * CHUNK])
    def test_a_quota_that_is_told_only_at_close_does_not_kill_the_program(self, lab, plugins, quota):
        preloads = with_preloads("quota", *plugins)
        trace = lab.preload("long_trace", QUOTA_BYTES=quota, QUOTA_AT_CLOSE=1, **preloads)
        assert_warned_once_and_ran_on(trace.result)
        if quota != 0:
            assert_start_was_kept(trace)

    @each_file_system
    def test_threads_that_meet_a_quota_together_cost_one_warning(self, lab, plugins):
        preloads = with_preloads("quota", *plugins)
        trace = lab.preload("threads", "free_each_others_memory", QUOTA_BYTES=12 * CHUNK, **preloads)
        assert trace.result.stderr.count("cannot write") == trace.result.stderr.count("quota exceeded") == 1
        assert "recording stopped early" in only(trace.summary["problems"])
        assert 0 < trace.summary["totals"]["allocations"] < 80_000

    def test_a_folder_that_cannot_be_made_costs_one_warning(self, lab):
        # Permissions would not stop root, but a file in the way does.
        lab.output.touch()
        assert_warned_once_and_ran_on(
            lab.preload("long_trace", VRAMTRACE_OUTPUT=lab.output / "inside").result
        )

    @each_recording
    def test_without_shared_mappings_plain_writes_record_everything(self, lab, recording):
        trace = lab.preload("long_trace", **recording, **with_preloads("no_shared_mappings"))
        assert "refused a shared mapping" in trace.result.stderr
        assert trace.totals("allocations", "frees") == (100_000, 100_000)
        assert trace.summary["complete"]
