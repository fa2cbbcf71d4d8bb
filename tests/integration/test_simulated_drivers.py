"""The simulated drivers reproduce what was measured on an H100; other tests rest on that."""

import pytest

ACTIVE, INVALIDATED = 1, 2


def readings(lab, scenario, **environment):
    lines = lab.untraced("footprints", scenario, **environment).stdout.splitlines()
    return {step: int(value) for step, value in (line.split(": ") for line in lines)}


@pytest.mark.parametrize(
    ("scenario", "mib"),
    [
        ("allocations", {"large": 32, "small": 2, "pool": 64, "synchronise": -64, "unseen": 256}),
        ("kernels", {"module": 4, "first launch": 4100, "second launch": 0, "unload": -4}),
        ("graphs", {"streams": 70, "capture": 0, "instantiate": 2, "launch": 256, "trim": -256}),
        ("limits", {"larger stack": 792, "default stack": -792}),
    ],
)
def test_each_step_takes_its_measured_footprint(lab, scenario, mib):
    assert readings(lab, scenario) == {"context": 527} | mib


def test_a_pool_query_invalidates_a_capture_unless_the_mode_is_relaxed(lab):
    seen = readings(lab, "pool_query_in_capture")
    assert (seen["status after relaxed query"], seen["status after plain query"]) == (ACTIVE, INVALIDATED)


@pytest.mark.parametrize(("hidden", "own", "others"), [(0, 527, 1000), (1, 0, 1527)])
def test_nvml_lists_processes_and_reads_8_mib_less_than_the_driver(lab, hidden, own, others):
    seen = readings(lab, "processes", SIM_OTHER_PROCESS="1000MiB", SIM_NVML_HIDE_PID=hidden)
    assert (seen["own"], seen["others"], seen["device-wide"]) == (own, others, 1535)


def test_managed_pages_count_for_the_device_and_for_no_process(lab):
    seen = readings(lab, "managed")
    assert (seen["prefetch"], seen["own"], seen["device-wide"]) == (64, 527, 527 + 64 + 8)


def test_a_mistyped_setting_stops_the_program(lab):
    assert "4GB" in lab.untraced("endings", "succeed", status=-6, SIM_CAPACITY="4GB").stderr
