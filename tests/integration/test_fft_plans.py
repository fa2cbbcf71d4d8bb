import pytest
from harness import only, pick, place_of

WORK_383 = 120 * 383 * 383 * 16
WORK_386 = 120 * 386 * 386 * 4
CUFFT_ALLOC_FAILED, CUFFT_INTERNAL_ERROR = 2, 5


def table_bytes(n):
    return (120 + n + n) * 8


def test_each_shape_of_a_sweep_has_the_memory_taken_inside_its_plan(lab):
    trace = lab.run("fft_plans", "sweep")
    plans = {
        tuple(plan["shape"]): pick(plan, "bytes", "work_bytes", "count")
        for plan in trace.summary["fft_plans"]
    }
    assert plans == {
        (120, 383, 383): (WORK_383 + table_bytes(383), WORK_383, 1),
        (120, 384, 384): (table_bytes(384), 0, 1),
        (120, 385, 385): (table_bytes(385), 0, 1),
        (120, 386, 386): (WORK_386 + table_bytes(386), WORK_386, 2),
    }
    assert trace.totals("allocations", "frees", "live_device_bytes") == (8, 8, 0)
    assert trace.totals("peak_device_bytes") == (WORK_383 + table_bytes(383),)


def test_memory_taken_inside_a_plan_is_shown_at_the_users_line(lab):
    trace = lab.run("fft_plans", "sweep")
    site = trace.site(allocations=8)
    assert site["label"].startswith(place_of("fft_plans.cpp", "sweep"))
    assert "cuFFT" in site["owner"]
    assert {plan["site"] for plan in trace.summary["fft_plans"]} == {site["id"]}


def test_every_planner_gives_its_shape_type_and_batch(lab):
    trace = lab.run("fft_plans", "every_planner")
    plans = trace.summary["fft_plans"]
    assert sorted(pick(plan, "shape", "type", "batch", "work_bytes") for plan in plans) == [
        ([131], "C2C", 2, 131 * 2 * 16),
        ([131], "D2Z", 4, 131 * 4 * 32),
        ([131, 2], "R2C", 1, 131 * 2 * 4),
        ([131, 2, 4], "C2R", 1, 131 * 8 * 4),
        ([131, 4], "R2C", 5, 131 * 20 * 4),
        ([131, 4], "Z2Z", 3, 131 * 12 * 32),
        ([131, 6], "Z2D", 1, 131 * 6 * 8),
        ([131, 6, 2], "C2C", 1, 131 * 12 * 16),
        ([131, 8], "C2C", 6, 131 * 48 * 16),
        ([131, 8], "R2C", 7, 131 * 56 * 4),
    ]
    assert trace.totals("live_device_bytes") == (sum(plan["bytes"] for plan in plans),)


def test_a_work_area_that_the_program_supplies_is_not_the_plans(lab):
    trace = lab.run("fft_plans", "own_work_area")
    assert pick(only(trace.summary["fft_plans"]), "bytes", "work_bytes") == (table_bytes(383), WORK_383)
    assert trace.totals("live_device_bytes") == (WORK_383,)
    for name in ["cufftSetAutoAllocation", "cufftSetWorkArea", "cufftDestroy"]:
        assert trace.calls[name]["count"] == 1


@pytest.mark.parametrize(
    ("card", "result"), [("768MiB", CUFFT_ALLOC_FAILED), ("536MiB", CUFFT_INTERNAL_ERROR)]
)
def test_an_allocation_failure_that_cufft_hides_is_reported_at_the_plan(lab, card, result):
    trace = lab.run("fft_plans", "one_large_plan", status=1, SIM_CAPACITY=card)
    assert only(trace.summary["fft_plans"])["result"] == result
    assert trace.totals("failures", "live_device_bytes") == (1, 0)
    assert only(trace.findings("out-of-memory"))["location"].startswith(
        place_of("fft_plans.cpp", "large plan")
    )
