"""Rules 7 to 10 for code inside the traced program."""

import re
import shutil

import pytest
from harness import LIBRARY, MIB, PLUGINS, PROGRAMS, Trace, only

GLIBC = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1", "ld-linux-x86-64.so.2"}
HOOK = re.compile(
    r"cu[A-Z]\w+|cufft\w+|zes?[A-Z]\w+|dlsym|dlclose|_[eE]xit|vramtrace_(begin|end)_test|"
    r"__asan_default_options|InitializeInjectionNvtx2|_ZN3c10\d+report\w+"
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

    def test_a_file_that_took_the_traces_name_is_left_alone(self, lab):
        process = lab.start(PROGRAMS / "long_trace", **lab.preloading)
        process.wait_until_ready()
        file = only(lab.trace().files)
        file.unlink()
        file.write_text("somebody else's")
        assert_warned_once_and_ran_on(process.finish())
        assert file.read_text() == "somebody else's"


def assert_warned_once_and_ran_on(result):
    assert result.stdout.endswith("done\n")
    assert only(result.stderr.splitlines()).startswith("vramtrace")


def assert_start_was_kept(trace):
    assert_warned_once_and_ran_on(trace.result)
    assert not trace.summary["complete"]
    assert 0 < trace.summary["totals"]["allocations"] < 100_000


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

    def test_a_folder_that_cannot_be_made_costs_one_warning(self, lab):
        # Permissions would not stop root, but a file in the way does.
        lab.output.touch()
        assert_warned_once_and_ran_on(
            lab.preload("long_trace", VRAMTRACE_OUTPUT=lab.output / "inside").result
        )

    def test_without_shared_mappings_plain_writes_record_everything(self, lab):
        trace = lab.preload("long_trace", LD_PRELOAD=f"{PLUGINS}/libno_shared_mappings.so {LIBRARY}")
        assert "refused a shared mapping" in trace.result.stderr
        assert trace.totals("allocations", "frees") == (100_000, 100_000)
        assert trace.summary["complete"]

    def test_without_shared_mappings_a_kill_is_not_passed_off_as_complete(self, lab):
        preloads = f"{PLUGINS}/libno_shared_mappings.so {LIBRARY}"
        trace = lab.preload("endings", "killed_after_threads", status=-9, LD_PRELOAD=preloads)
        assert trace.summary["complete"] == (trace.totals("allocations", "frees") == (40_001, 40_000))
