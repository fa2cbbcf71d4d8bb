"""Forks while other threads are busy in the library."""

from faults import each_file_system, each_recording, with_preloads
from harness import Trace, pick

CHILDREN = 40


def assert_each_process_has_its_own_calls(trace, parent, child):
    """Each is its allocations, frees and failures."""
    keys = ("allocations", "frees", "failures")
    assert trace.summary["problems"] == []
    assert [pick(process, "exited", "exit_code") for process in trace.summary["processes"]] == [(True, 0)] * (
        1 + CHILDREN
    )
    assert trace.totals(*keys) == tuple(own + CHILDREN * each for own, each in zip(parent, child))
    first = trace.summary["processes"][0]["pid"]
    assert Trace(trace.lab, next(trace.path.glob(f"*.{first}@*.vtr"))).totals(*keys) == parent


@each_recording
@each_file_system
def test_children_of_an_allocating_parent_get_only_their_own_calls(lab, recording, plugins):
    trace = lab.preload("forks", "parent_allocates", **recording, **with_preloads(*plugins))
    pairs = int(trace.result.stdout)
    assert_each_process_has_its_own_calls(trace, parent=(pairs + 1, pairs, 0), child=(0, 0, 1))


@each_recording
@each_file_system
def test_children_of_a_busy_parent_can_allocate(lab, recording, plugins):
    trace = lab.preload("forks", "children_allocate", **recording, **with_preloads(*plugins))
    failures = int(trace.result.stdout) + 1
    assert_each_process_has_its_own_calls(trace, parent=(0, 0, failures), child=(100, 100, 0))
