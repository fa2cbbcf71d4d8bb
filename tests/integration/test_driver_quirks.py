"""Drivers of other versions, and less usual calls, give the same right figures as the common case."""

import pytest
from harness import GIB, LIBRARY, MIB, PLUGINS, PROGRAMS, only, pick

CONTEXT = 527 * MIB
LAUNCHES = ["launch_function", "launch_kernel", "launch_listed_kernel", "launch_with_no_context"]
MACHINES = {
    "one GPU": {},
    "two GPUs": {"SIM_DEVICES": 2},
    "two GPUs and no NVML": {"SIM_DEVICES": 2, "SIM_FAIL": "nvmlInit:code=9"},
}


def run(lab, scenario, **settings):
    return lab.run("driver_quirks", scenario, **settings)


def rows_at_peak(trace):
    return {row: size for row, size in trace.summary["ledger"]["rows"].items() if size != 0}


def trace_with_the_same_log(lab, scenario, **settings):
    settings["CUDA_LOG_FILE"] = "stderr"
    trace = lab.preload("driver_quirks", scenario, **settings)
    assert trace.result.stderr == lab.untraced("driver_quirks", scenario, **settings).stderr
    return trace


def moved_bytes(trace):
    return only(trace.findings("managed-migration"))["figures"]["moved_bytes"]


class TestTheDriversErrorLog:
    @pytest.mark.parametrize("machine", MACHINES)
    @pytest.mark.parametrize("scenario", LAUNCHES)
    def test_a_kernel_is_described_without_a_failed_query(self, lab, scenario, machine):
        trace = trace_with_the_same_log(lab, scenario, **MACHINES[machine])
        assert trace.result.stderr == ""
        assert moved_bytes(trace) == 64 * MIB
        if "no NVML" not in machine:
            stacks = only(trace.findings("kernel-local-memory"))
            assert stacks["title"].startswith("the kernel scale takes")
            assert stacks["figures"]["bytes_per_thread"] == 4096

    @pytest.mark.parametrize("machine", MACHINES)
    @pytest.mark.parametrize("scenario", ["calls_with_no_context", "calls_after_a_fault"])
    def test_it_holds_the_programs_own_failures_alone(self, lab, scenario, machine):
        assert (
            "from cuMemAlloc_v2" in trace_with_the_same_log(lab, scenario, **MACHINES[machine]).result.stderr
        )

    def test_kernels_are_described_again_after_a_reset(self, lab):
        assert "scale" in only(run(lab, "calls_after_a_fault").findings("kernel-local-memory"))["title"]

    @pytest.mark.parametrize(
        "name",
        [
            "_Z5scaleIifEvSt4pairIT_T0_EPS2_",  # scale<int, float>(std::pair<int, float>, float*)
            "_ZN12_GLOBAL__N_15scaleEPFviiEPf",  # (anonymous namespace)::scale(void (*)(int, int), float*)
            "_Z5scaleIJEEviDpT_Pf",  # scale<>(int, an empty pack, float*)
            "_Z5scaleIZ4mainEUliiE_EvT_Pf",  # scale<a lambda>(a lambda that takes two ints, float*)
        ],
    )
    def test_parameters_are_counted_in_a_mangled_name(self, lab, name):
        assert moved_bytes(trace_with_the_same_log(lab, "launch_kernel", KERNEL=name)) == 64 * MIB

    @pytest.mark.parametrize("version", [12080, 13020])
    def test_a_plain_name_needs_a_driver_that_counts_or_has_no_log(self, lab, version):
        trace = trace_with_the_same_log(lab, "launch_kernel", KERNEL="scale", SIM_DRIVER_VERSION=version)
        assert moved_bytes(trace) == 64 * MIB

    def test_on_other_drivers_the_report_says_what_was_not_checked(self, lab):
        trace = trace_with_the_same_log(lab, "launch_kernel", KERNEL="scale")
        assert any("not checked for managed arguments" in hint for hint in trace.summary["hints"])
        assert trace.summary["complete"]


def test_a_kernel_without_a_name_is_a_kernel(lab):
    stacks = only(run(lab, "launch_function", SIM_ABSENT="cuFuncGetName").findings("kernel-local-memory"))
    assert stacks["title"] == "a kernel takes 1 GiB for its threads' stacks"


def test_a_kernel_without_a_name_can_lack_room(lab):
    failure = only(run(lab, "launch_that_does_not_fit", SIM_ABSENT="cuFuncGetName").findings("out-of-memory"))
    assert failure["title"] == "a kernel had no room to start on GPU 0"


def test_destroying_a_graph_makes_no_other_launch_a_first_one(lab):
    def launches():
        trace = run(lab, "short_lived_graphs")
        return trace.calls["cuLaunchKernel"]["count"], trace.calls["cuGraphLaunch"]["count"]

    # Each new graph is measured, even at an old one's address. By rare chance two graphs share an epoch.
    assert any(launches() == (1, 21) for _ in range(3))


class TestLocations:
    def test_a_locality_domain_is_memory_of_its_device(self, lab):
        trace = run(lab, "locality_domain", SIM_DEVICES=2)
        assert trace.totals("peak_device_bytes", "peak_pinned_bytes") == (3 * GIB + 64 * MIB, 0)
        assert rows_at_peak(trace) == {"context": CONTEXT, "allocations": 3 * GIB + 64 * MIB}

    def test_a_locality_domain_is_limited(self, lab):
        trace = lab.preload("driver_quirks", "locality_domain", SIM_DEVICES=2, VRAMTRACE_LIMIT="2GiB")
        assert trace.result.stdout == "2\n"

    def test_an_unknown_kind_makes_the_trace_incomplete(self, lab):
        assert not run(lab, "future_location").summary["complete"]

    def test_a_failure_on_the_host_is_not_measured_against_a_card(self, lab):
        failure = only(
            run(lab, "host_request_fails", SIM_FAIL="cuMemCreate:code=2").findings("out-of-memory")
        )
        assert failure["title"] == "cuMemCreate could not pin 256 MiB of host memory"
        assert failure["advice"].startswith("Pin less host memory")

    def test_a_managed_pool_gives_managed_ranges(self, lab):
        trace = run(lab, "managed_pool")
        assert rows_at_peak(trace) == {"context": CONTEXT, "managed": 64 * MIB}
        assert moved_bytes(trace) == 64 * MIB


@pytest.mark.parametrize(
    "settings",
    [
        {"SIM_NVML_V3_ENTRY": 32},
        {"SIM_ABSENT": "nvmlDeviceGetComputeRunningProcesses_v3"},
        {"SIM_NVML_OTHER_COUNT": 512},
        {"SIM_NVML_OTHER_LISTS": "graphics"},
        {"SIM_NVML_OWN_LISTS": "mps"},
        {"SIM_NVML_OWN_LISTS": "compute,graphics,mps", "SIM_NVML_OTHER_LISTS": "compute,graphics,mps"},
    ],
    ids=["535.54", "R470", "crowded", "graphics", "MPS", "in several lists"],
)
def test_nvml_gives_this_process_and_each_other_one_once(lab, settings):
    trace = run(lab, "too_much", SIM_OTHER_PROCESS="2GiB", **settings)
    assert trace.totals("peak_footprint_bytes") == (CONTEXT + GIB,)
    assert not trace.summary["ledger"]["estimate"]
    assert "2 GiB was held by" in only(trace.findings("out-of-memory"))["evidence"]


@pytest.mark.parametrize("machine", ["one GPU", "two GPUs"])
def test_green_contexts_make_the_primary_one_which_owns_their_memory(lab, machine):
    trace = trace_with_the_same_log(lab, "green_contexts", **MACHINES[machine])
    assert rows_at_peak(trace) == {"context": CONTEXT + 8 * MIB, "streams": 2 * MIB, "allocations": 2 * GIB}
    assert trace.totals("live_device_bytes") == (512 * MIB,)


def test_a_green_context_counts_towards_the_limit(lab):
    trace = lab.preload("driver_quirks", "green_contexts", VRAMTRACE_LIMIT="1280MiB", status=99)
    assert trace.totals("allocations", "failures") == (0, 1)


def test_guru_plans_have_their_shape_batch_and_work_area(lab):
    plans = run(lab, "guru_plans").summary["fft_plans"]
    assert sorted(pick(plan, "type", "shape", "batch", "work_bytes") for plan in plans) == [
        ("C2C", [383, 50], 1, 383 * 50 * 16),
        ("D2Z", [383, 50], 12, 383 * 50 * 12 * 8),
    ]


def test_a_plan_on_several_gpus_has_the_sum_of_their_work_areas(lab):
    plans = run(lab, "plan_on_several_gpus", SIM_DEVICES=8).summary["fft_plans"]
    assert sorted(plan["work_bytes"] for plan in plans) == [383 * 64 * 16, 383 * 128 * 16]


def test_libraries_that_stubs_load_late_are_asked_all_the_same(lab):
    trace = lab.preload("behind_stubs", VRAMTRACE_LIMIT="2GiB")
    assert trace.result.stdout == "2\n"
    assert trace.summary["problems"] == []
    assert rows_at_peak(trace)["context"] == CONTEXT
    assert trace.totals("failures") == (1,)
    assert only(trace.summary["fft_plans"])["work_bytes"] == 383 * 16


def test_larger_pages_are_cleared_and_sampled_whole(lab):
    preloads = f"{LIBRARY}:{PLUGINS / 'liblarge_pages.so'}"
    scenario = "many_allocations_and_a_managed_one"
    trace = lab.preload("driver_quirks", scenario, LD_PRELOAD=preloads, VRAMTRACE_LIMIT="8GiB")
    assert set(trace.result.stdout.split()) == {"madvise:whole", "mincore:whole"}


@pytest.mark.parametrize(
    ("membership", "root", "limit", "usage", "prefix"),
    [
        ("0::/job/step", ".", "memory.max", "memory.current", ""),
        ("4:memory:/job/step", "memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
    ],
    ids=["version 2", "version 1"],
)
def test_the_cgroup_with_least_room_is_blamed_less_its_file_cache(
    lab, membership, root, limit, usage, prefix
):
    for group, limit_mib, usage_mib in (("job", 1000, 1000), ("job/step", 800, 200)):
        folder = lab.folder / "groups" / root / group
        folder.mkdir(parents=True)
        (folder / limit).write_text(f"{limit_mib * MIB}\n")
        (folder / usage).write_text(f"{usage_mib * MIB}\n")
        cache = f"{prefix}inactive_file {30 * MIB}\n{prefix}active_file {70 * MIB}\n"
        (folder / "memory.stat").write_text(f"anon 1\n{cache}")
    (lab.folder / "membership").write_text(f"{membership}\n")
    script = 'mount --bind groups /sys/fs/cgroup && mount --bind membership /proc/$$/cgroup && exec env "$@"'
    preloading = [f"{name}={value}" for name, value in lab.preloading.items()]
    command = [*lab.unshare("--mount"), "sh", "-c", script, "sh", *preloading, PROGRAMS / "driver_quirks"]
    lab.execute(*command, "host_request_fails", SIM_FAIL="cuMemCreate:code=2")
    evidence = only(lab.trace().findings("out-of-memory"))["evidence"]
    assert "900 MiB of its 1000 MiB limit was in use." in evidence
