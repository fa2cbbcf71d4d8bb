"""Children, ranks and hosts make one report."""

import json
import shutil
import signal
import sys

import pytest
from harness import GIB, LIBRARY, MIB, PROGRAMS, REPOSITORY, VRAMTRACE, only, pick, place_of

CONTEXT = 527 * MIB
JOBS = PROGRAMS / "jobs"
LAUNCHERS = {
    "open-mpi": ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", {"PMIX_NAMESPACE": "7"}),
    "mpich": ("PMI_RANK", "PMI_SIZE", {}),
    "pals": ("PALS_RANKID", "PMI_SIZE", {"PALS_APID": "a1"}),
    "slurm": ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", {"SLURM_JOB_ID": 12, "SLURM_STEP_ID": 0}),
    "torchrun": ("RANK", "WORLD_SIZE", {"TORCHELASTIC_RUN_ID": "none", "MASTER_PORT": 29500}),
}


def variables(launcher, rank, ranks):
    rank_name, size_name, others = LAUNCHERS[launcher]
    return {rank_name: rank, size_name: ranks} | others


def launch(lab, scenario, ranks, launcher="slurm", inside=False, status=0, started=None):
    """Starts the ranks as that launcher would, and returns the trace and all that they printed."""
    command, tracing = (
        (lab.run_command("jobs", scenario), {}) if inside else ([JOBS, scenario], lab.preloading)
    )
    processes = [
        lab.start(*command, **tracing, **variables(launcher, rank, ranks)) for rank in started or range(ranks)
    ]
    printed = "".join(process.finish(status).stderr for process in processes)
    return lab.trace(), printed


def start_node(lab, launcher, ranks, size, *prefix, **environment):
    """A shell stands in for the launcher's agent on one host."""
    rank_name = LAUNCHERS[launcher][0]
    script = "".join(f'{rank_name}={rank} "$@" together & ' for rank in ranks) + "wait"
    settings = variables(launcher, "", size) | environment
    traced = ["env", *(f"{name}={value}" for name, value in lab.preloading.items()), JOBS]
    return lab.start(*prefix, "sh", "-c", script, "sh", *traced, **settings)


def ranks_of(summary):
    return sorted(process["rank"] for process in summary["processes"])


def endings_of(trace):
    return [pick(process, "exited", "exit_code") for process in trace.summary["processes"]]


def total_of(trace):
    return pick(only(trace.summary["job"]["devices"]), "at_least_bytes", "at_most_bytes")


class TestChildren:
    @pytest.mark.parametrize("how", ["run", "preload"])
    def test_children_by_fork_exec_and_spawn_all_end_normally(self, lab, how):
        trace = getattr(lab, how)("jobs", "children")
        assert endings_of(trace) == [(True, 0)] * 4
        assert trace.summary["complete"]
        # They follow each other, and exec gives back what the program before it held.
        assert total_of(trace) == (CONTEXT + 8 * MIB,) * 2

    @pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
    def test_a_multiprocessing_worker_has_its_exit_code_recorded(self, lab, method):
        trace = lab.run(sys.executable, REPOSITORY / "tests/programs/python/workers.py", method)
        assert sorted(endings_of(trace)) == [(True, 0), (True, 3)]

    def test_the_exit_of_a_vfork_child_is_not_taken_for_its_parents(self, lab):
        assert endings_of(lab.preload("jobs", "killed_after_vfork", status=-signal.SIGKILL)) == [
            (False, None)
        ]

    def test_a_shell_that_fails_after_its_program_succeeded_is_reported(self, lab):
        trace = lab.run("/bin/sh", "-c", '"$0" alone; exit 4', JOBS, status=4)
        assert endings_of(trace) == [(True, 0)]
        assert trace.summary["commands"] == [{"exit_code": 4, "signal": None}]
        assert "The command exited with 4" in trace.result.stderr

    def test_a_command_whose_run_was_killed_has_no_ending(self, lab):
        process = lab.start(*lab.run_command("/bin/sh", "-c", '"$0" alone; echo $$; read line', JOBS))
        process.wait_until_ready()
        while not list(lab.output.glob("*.started")):
            assert process.poll() is None
        process.kill_group()
        assert lab.trace().summary["commands"] == [{"exit_code": None, "signal": None}]


class TestLaunchers:
    @pytest.mark.parametrize("launcher", LAUNCHERS)
    def test_the_ranks_of_each_launcher_make_one_run_with_one_epilogue(self, lab, launcher):
        trace, printed = launch(lab, "together", 3, launcher, inside=True)
        assert ranks_of(trace.summary) == [0, 1, 2]
        assert trace.summary["complete"]
        assert trace.summary["job"]["ranks"] == len(trace.summary["commands"]) == 3
        assert printed.count("tracing to") == printed.count("Peak:") == 1
        assert "3 processes all exited with 0" in printed

    def test_a_batch_script_is_not_a_rank(self, lab):
        trace = lab.run("jobs", "alone", SLURM_JOB_ID=12, SLURM_PROCID=0, SLURM_NTASKS=4)
        assert only(trace.summary["processes"])["rank"] is None
        assert trace.summary["complete"]

    def test_a_second_run_in_each_ranks_script_is_kept_apart(self, lab):
        launch(lab, "alone", 2, inside=True)
        trace, _ = launch(lab, "alone", 2, inside=True)
        assert len(trace.files) == 4
        assert ranks_of(trace.summary) == [0, 1]

    def test_missing_ranks_are_named_and_make_the_trace_incomplete(self, lab):
        trace, _ = launch(lab, "alone", 8, started=[0, 4, 5, 6])
        assert not trace.summary["complete"]
        assert trace.summary["problems"] == ["there is no trace of ranks 1-3, 7 of 8"]
        assert json.loads(trace.report("--format", "json", "--rank", "4").stdout)["complete"]

    def test_a_rank_that_run_saw_make_no_gpu_call_is_not_missing_but_a_deleted_one_is(self, lab):
        trace, _ = launch(lab, "idle_manager", 3, inside=True)
        assert pick(trace.summary, "complete", "problems") == (True, [])
        trace.files[0].unlink()
        assert not lab.trace().summary["complete"]


class TestHosts:
    @pytest.mark.parametrize("launcher", ["mpich", "torchrun"])
    def test_the_nodes_of_a_job_with_no_name_are_joined_and_its_next_run_is_not(self, lab, launcher):
        pids = []
        for turn in range(2):
            for node in [start_node(lab, launcher, ranks, 4, ROUND=turn) for ranks in ([0, 1], [2, 3])]:
                node.finish()
            summary = lab.trace().summary
            assert ranks_of(summary) == [0, 1, 2, 3]
            pids += [process["pid"] for process in summary["processes"]]
        assert len(set(pids)) == 8

    def test_halves_of_jobs_that_ran_one_after_the_other_are_not_joined(self, lab):
        for rank in range(2):
            lab.preload("jobs", "alone", RANK=rank, WORLD_SIZE=2)
        assert lab.trace().summary["problems"] == ["there is no trace of rank 0 of 2"]

    def test_two_simultaneous_jobs_that_cannot_be_told_apart_are_left_incomplete(self, lab):
        waiting = [
            lab.start(PROGRAMS / "endings", "wait_for_test", RANK=rank, WORLD_SIZE=2, **lab.preloading)
            for rank in (0, 1, 0, 1)
        ]
        for process in waiting:
            process.wait_until_ready()
        for process in waiting:
            process.finish()
        assert len(lab.trace().summary["processes"]) == 1
        assert not lab.trace().summary["complete"]

    def test_a_remote_rank_that_did_not_get_the_runs_name_is_joined(self, lab):
        lab.preload("jobs", "alone", VRAMTRACE_RUN="local", **variables("open-mpi", 0, 2))
        trace = lab.preload("jobs", "alone", **variables("open-mpi", 1, 2))
        assert pick(trace.summary, "run", "complete") == ("local", True)
        assert ranks_of(trace.summary) == [0, 1]

    def test_devices_of_two_hosts_are_not_added_together(self, lab):
        def on(host):
            return [*lab.unshare("--uts"), "sh", "-c", f'hostname {host} && exec "$@"', "sh"]

        for node in [
            start_node(lab, "mpich", ranks, 3, *on(host)) for host, ranks in (("a", [0, 1]), ("b", [2]))
        ]:
            node.finish()
        totals = [pick(device, "host", "at_most_bytes") for device in lab.trace().summary["job"]["devices"]]
        assert totals == [("a", 2 * (CONTEXT + 8 * MIB)), ("b", CONTEXT + 8 * MIB)]


class TestReport:
    def test_peaks_at_different_times_are_not_added(self, lab):
        trace, _ = launch(lab, "take_turns", 3)
        assert total_of(trace) == (3 * CONTEXT + GIB,) * 2
        assert trace.summary["job"]["outlier"] is None

    def test_memory_shared_by_ipc_counts_once(self, lab):
        trace, _ = launch(lab, "share_memory", 3)
        assert total_of(trace) == (3 * CONTEXT + GIB,) * 2
        assert trace.totals("live_device_bytes") == (GIB,)

    def test_the_first_rank_to_fail_is_named_though_it_exits_last(self, lab):
        trace, printed = launch(lab, "fail_in_turn", 3, inside=True, status=1)
        first = trace.summary["job"]["first_failure"]
        assert first["rank"] == 1
        assert first["location"].startswith(place_of("jobs.cpp", "too_much"))
        assert "First to fail: jobs (rank 1) ran out of memory" in trace.report().stdout
        assert printed.count("Peak:") == 1


@pytest.mark.skipif(not shutil.which("mpirun.openmpi"), reason="needs Open MPI: run tools/setup.sh --tests")
@pytest.mark.parametrize("how", ["outside", "inside", "preload"])
def test_sixteen_ranks_of_open_mpi_give_one_report(lab, how):
    mpirun = ["mpirun.openmpi", "--allow-run-as-root", "--oversubscribe", "-n", "16"]
    mpirun += ["--mca", "oob_tcp_if_include", "lo", "--mca", "plm_rsh_agent", "false"]
    run = [VRAMTRACE, "run", "-o", lab.output, "--"]
    preload = ["-x", f"LD_PRELOAD={LIBRARY}", "-x", f"VRAMTRACE_OUTPUT={lab.output}"]
    prefix = {"outside": run + mpirun, "inside": mpirun + run, "preload": mpirun + preload}[how]
    trace = lab.trace(lab.execute(*prefix, JOBS, "unbalanced", SIM_DEVICES=2))

    assert ranks_of(trace.summary) == list(range(16))
    assert trace.summary["complete"]
    assert trace.result.stderr.count("Peak:") == (how != "preload")
    job = trace.summary["job"]
    totals = [pick(device, "at_least_bytes", "at_most_bytes") for device in job["devices"]]
    assert totals == [(16 * (CONTEXT + 64 * MIB) + GIB,) * 2, (15 * CONTEXT,) * 2]
    assert pick(job["outlier"], "rank", "median_bytes", "extra_bytes_there") == (5, 64 * MIB, GIB)
    assert job["outlier"]["location"].startswith(place_of("jobs.cpp", "extra"))
    assert only(trace.findings("idle-context"))["ranks"] == [0, 1, *range(3, 16)]
    assert "(ranks 0-1, 3-15)" in trace.report().stdout

    lab.execute(*prefix, JOBS, "alone")
    assert lab.trace().totals("allocations", "peak_device_bytes") == (16, 8 * MIB)
