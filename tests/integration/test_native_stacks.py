"""Every recorded stack is the one that libgcc's unwinder sees, frame by frame."""

import functools
import os

import pytest
import stacks
from harness import LIBRARY, PLUGINS

MOST_FRAMES = 512
real_path = functools.cache(os.path.realpath)


def normalised(frames):
    return [(real_path(module), offset) for module, offset in frames]


def compare(lab, *arguments, **environment):
    trace = lab.preload("stacks", *arguments, **environment)
    expected = stacks.parse(trace.result.stdout)
    recorded = stacks.recorded(trace)
    assert expected and recorded.keys() == expected.keys()
    for size, frames in expected.items():
        assert normalised(recorded[size]) == normalised(frames[:MOST_FRAMES]), size
    return list(expected.values())


@pytest.mark.parametrize("hook", ["async", "plain"])
@pytest.mark.parametrize("route", ["export", "dlsym"])
class TestStacksEqualLibgccs:
    def test_on_random_paths_whether_new_or_repeated(self, lab, route, hook):
        seen = compare(lab, "random_paths", route, hook)
        assert 1000 < len(set(map(tuple, seen))) <= len(seen) / 3

    @pytest.mark.parametrize(
        "scenario",
        [
            "varying_frames",
            "realigned_frames",
            "signal_handlers",
            "alternate_stack",
            "user_contexts",
            "reused_thread_stacks",
            "replaced_plugin",
            "plugins_on_many_threads",
        ],
    )
    def test_under_unusual_frames(self, lab, scenario, route, hook):
        assert max(map(len, compare(lab, scenario, route, hook))) > 12

    def test_while_another_thread_is_still_closing_a_plugin(self, lab, route, hook):
        preloads = f"{LIBRARY} {PLUGINS}/libslow_dlclose.so"
        compare(lab, "plugin_closed_by_another_thread", route, hook, LD_PRELOAD=preloads)

    def test_up_to_the_limit_of_frames(self, lab, route, hook):
        depths = [len(frames) for frames in compare(lab, "deep_recursion", route, hook)]
        assert min(depths) < MOST_FRAMES < max(depths)

    def test_up_to_code_without_unwind_tables(self, lab, route, hook):
        outermost = {frames[-1][0] for frames in compare(lab, "no_unwind_tables", route, hook)}
        assert set(map(os.path.basename, outermost)) == {"librelay_without_tables.so"}
