"""`run --limit`: the program sees a smaller card, or is refused at once what cannot fit."""

import pytest
from harness import GIB, MIB, PROGRAMS, only, pick, place_of
from level_zero import BLOCKING_CALLS

CUDA_CONTEXT = 527 * MIB
# How many pieces of 256 MiB fit in 2 GiB.
PIECES = {"cuda": 5, "level_zero": 8}
DRIVER_TELLS = {"SIM_ZE_USABLE_SIZE": 1, "ZES_ENABLE_SYSMAN": 1}

on_both_apis = pytest.mark.parametrize("api", PIECES)


def run_limited(lab, limit, *command, **options):
    return lab.trace(lab.vramtrace("run", "-o", lab.output, "--limit", limit, "--", *command, **options))


def play(lab, limit, *arguments, **options):
    return run_limited(lab, limit, PROGRAMS / "capacity", *arguments, **options)


def printed(trace):
    return [int(word) for word in trace.result.stdout.split()]


@pytest.mark.parametrize(
    ("api", "tiles", "free"),
    [("cuda", 0, 3 * GIB - CUDA_CONTEXT), ("level_zero", 0, 3 * GIB), ("level_zero", 2, 3 * GIB)],
)
def test_memory_queries_describe_the_smaller_card(lab, api, tiles, free):
    trace = play(lab, "4GiB", "queries", api, SIM_ZE_TILES=tiles, **DRIVER_TELLS)
    assert printed(trace) == [4 * GIB, free] * 2


@on_both_apis
@pytest.mark.parametrize("limit", ["free", "1TiB"])
def test_queries_never_promise_more_than_the_real_card(lab, api, limit):
    control = lab.untraced("capacity", "queries", api, **DRIVER_TELLS)
    assert play(lab, limit, "queries", api, **DRIVER_TELLS).result.stdout == control.stdout


@on_both_apis
@pytest.mark.parametrize("scenario", ["fill", "fill_physical", "fill_after_reserving", "fill_after_free"])
def test_what_would_not_fit_beside_the_context_gets_the_drivers_own_error(lab, api, scenario):
    trace = play(lab, "2GiB", scenario, api)
    assert printed(trace) == [PIECES[api]]
    assert trace.totals("failures", "refusals") == (1, 1)
    assert trace.findings("limit-overshoot") == []


@pytest.mark.parametrize("scenario", ["fill_pool", "fill_after_pool_was_used"])
def test_a_pool_counts_for_what_is_in_use(lab, scenario):
    trace = play(lab, "2GiB", scenario, "cuda")
    assert printed(trace) == [PIECES["cuda"]]
    assert trace.findings("limit-overshoot") == []


@on_both_apis
def test_a_free_that_fails_makes_no_room(lab, api):
    trace = play(lab, "2GiB", "fill_after_free", api, SIM_FAIL="cuMemFree:code=1,zeMemFree:code=1")
    assert printed(trace) == [PIECES[api] - 4]


@on_both_apis
def test_each_device_has_the_whole_limit(lab, api):
    assert printed(play(lab, "2GiB", "fill_two_devices", api, SIM_DEVICES=2)) == [PIECES[api]] * 2


@on_both_apis
def test_each_process_has_the_whole_limit(lab, api):
    trace = run_limited(
        lab, "2GiB", "sh", "-c", '"$0" fill "$1" & "$0" fill "$1"; wait', PROGRAMS / "capacity", api
    )
    assert printed(trace) == [PIECES[api]] * 2
    assert trace.totals("refusals") == (2,)


@on_both_apis
def test_racing_threads_cannot_share_the_last_room(lab, api):
    trace = play(lab, "2GiB", "fill_from_threads", api, SIM_DELAY="cuMemAlloc:ms=10,zeMemAllocDevice:ms=10")
    assert printed(trace) == [PIECES[api]]
    assert trace.totals("refusals") == (8,)


@on_both_apis
def test_the_report_marks_a_failure_that_the_limit_caused(lab, api):
    trace = play(lab, "2GiB", "fill", api)
    finding = only(trace.findings("out-of-memory"))
    assert finding["location"].startswith(place_of("capacity.cpp", "fill"))
    assert "vramtrace refused it, under --limit 2GiB" in finding["evidence"]
    assert "1 caused by --limit" in trace.report().stdout


@on_both_apis
def test_without_a_limit_only_the_driver_refuses(lab, api):
    trace = lab.run_unchanged("capacity", "fill", api, SIM_CAPACITY="2GiB")
    assert trace.totals("failures", "refusals") == (1, 0)


@pytest.mark.parametrize(
    ("api", "allocation", "settings"),
    [
        ("cuda", "cuMemAlloc_v2", {"SIM_CAPACITY": "64GiB", "SIM_OTHER_PROCESS": "1GiB"}),
        *[
            ("level_zero", "zeMemAllocDevice", card | {"SIM_OTHER_PROCESS": "1GiB"})
            for card in BLOCKING_CALLS.values()
        ],
        *[
            ("level_zero", "zeMemAllocDevice", card | {"SIM_ZE_USABLE_SIZE": 0})
            for card in BLOCKING_CALLS.values()
        ],
    ],
)
def test_free_refuses_what_would_block_before_the_driver_sees_it(lab, api, allocation, settings):
    log = lab.folder / "calls"
    trace = play(lab, "free", "shrink", api, SIM_LOG=log, **settings)
    assert log.read_text().split().count(allocation) == 2
    failures, refusals = trace.totals("failures", "refusals")
    assert failures == refusals >= 3
    assert "vramtrace refused it" in only(trace.findings("capacity-probing"))["evidence"]
    assert trace.findings("slow-failure") == []


class TestOvershoot:
    def test_local_memory_past_the_limit_is_traced_to_its_launch(self, lab):
        finding = only(play(lab, "2GiB", "launch_late", "cuda").findings("limit-overshoot"))
        assert finding["location"].startswith(place_of("steps.h", "launch"))
        assert finding["figures"]["excess_bytes"] == CUDA_CONTEXT + GIB + (4 + 4100) * MIB - 2 * GIB
        assert "local memory for stencil" in finding["evidence"]

    def test_a_context_larger_than_the_limit_is_named(self, lab):
        finding = only(play(lab, "256MiB", "fill", "cuda").findings("limit-overshoot"))
        assert pick(finding["figures"], "excess_bytes", "limit_bytes") == (
            CUDA_CONTEXT - 256 * MIB,
            256 * MIB,
        )
        assert "(context)" in finding["evidence"]

    def test_the_same_launch_within_the_limit_is_none(self, lab):
        assert play(lab, "8GiB", "launch_late", "cuda").findings("limit-overshoot") == []


class TestSetting:
    @pytest.mark.parametrize(("limit", "pieces"), [("2gib", 8), ("1.5 GiB", 6), (str(GIB), 4), ("1GB", 3)])
    def test_a_size_may_be_written_in_any_usual_way(self, lab, limit, pieces):
        assert printed(play(lab, limit, "fill", "level_zero")) == [pieces]

    @pytest.mark.parametrize("limit", ["lots", "0", "24", "-1GiB", "2GiBs", "1e400"])
    def test_a_bad_value_is_refused_before_the_program_starts(self, lab, limit):
        result = lab.vramtrace("run", "-o", lab.output, f"--limit={limit}", "--", "echo", "started", status=2)
        assert "--limit" in result.stderr
        assert result.stdout == ""

    @on_both_apis
    def test_the_variable_works_without_run(self, lab, api):
        trace = lab.preload("capacity", "fill", api, VRAMTRACE_LIMIT="2GiB")
        assert printed(trace) == [PIECES[api]]
        assert trace.totals("refusals") == (1,)

    def test_a_bad_variable_is_warned_about_and_limits_nothing(self, lab):
        trace = lab.preload("capacity", "fill", "level_zero", VRAMTRACE_LIMIT="lots", SIM_CAPACITY="4GiB")
        assert printed(trace) == [16]
        assert "no limit is applied" in trace.result.stderr
