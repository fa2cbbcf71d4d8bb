"""Stacks become places in the user's own code. In sites.cpp an allocation's size says which code made it."""

import json
import shutil
import unicodedata
from pathlib import Path

import pytest
from harness import MIB, PROGRAMS, Trace, line_of, only, pick, place_of


@pytest.fixture
def trace(lab):
    return lab.run("sites", "all_sites")


def site_of(trace, mib):
    return trace.site(allocated_bytes=mib * MIB)


def user_frames(site):
    return [frame for frame in site["frames"] if frame["user"]]


def ids_by_size(trace):
    return {site["allocated_bytes"]: site["id"] for site in trace.summary["sites"] if site["allocations"]}


def is_named(trace):
    return site_of(trace, 4)["label"].startswith(place_of("sites.cpp", "inlined") + "inlined_helper")


def test_sites_share_out_the_peak_and_what_was_live_at_the_end(trace):
    keys = ("allocated_bytes", "bytes_at_peak", "live_bytes")
    assert sorted(pick(site, *keys) for site in trace.summary["sites"] if site["allocations"]) == [
        (100, 0, 0),
        *[(mib * MIB,) * 3 for mib in (3, 4, 8, 16, 32, 64)],
        (128 * MIB, 128 * MIB, 0),
    ]
    assert trace.totals("peak_device_bytes", "live_device_bytes") == (255 * MIB, 127 * MIB)


def test_two_lines_of_one_function_are_one_site_that_shows_both(trace):
    assert sorted(pick(line, "line", "allocations", "live_bytes") for line in site_of(trace, 3)["lines"]) == [
        (line_of("sites.cpp", "first line"), 1, MIB),
        (line_of("sites.cpp", "second line"), 1, 2 * MIB),
    ]


def test_an_inlined_function_is_a_frame_of_its_own(trace):
    inner, outer = user_frames(site_of(trace, 4))[:2]
    assert pick(inner, "line", "inlined") == (line_of("sites.cpp", "inlined"), True)
    assert pick(outer, "line", "inlined") == (line_of("sites.cpp", "caller of inlined"), False)
    assert inner["function"].startswith("inlined_helper")
    assert outer["function"].startswith("calls_inlined")
    assert (Path(inner["file"]).name, Path(inner["module"]).name) == ("sites.cpp", "sites")


def test_one_line_reached_by_two_paths_is_two_sites(trace):
    first, second = site_of(trace, 8), site_of(trace, 16)
    assert first["id"] != second["id"]
    assert user_frames(first)[1]["function"].startswith("first_path")
    assert user_frames(second)[1]["function"].startswith("second_path")


def test_library_frames_stay_in_the_stack_but_never_lead(trace):
    site = site_of(trace, 64)
    assert site["label"].startswith(place_of("sites.cpp", "library"))
    assert not site["frames"][0]["user"]
    assert "invoke" in site["frames"][0]["function"]


def test_no_stack_holds_a_frame_of_the_tracer(trace):
    modules = {Path(frame["module"]).name for site in trace.summary["sites"] for frame in site["frames"]}
    assert "sites" in modules
    assert "libvramtrace.so" not in modules


def test_site_ids_survive_a_rebuild_elsewhere_with_moved_lines(lab, trace):
    before = ids_by_size(trace)
    edited = lab.run("edited/sites", "all_sites")
    assert site_of(edited, 4)["label"] != site_of(trace, 4)["label"]
    assert ids_by_size(edited) == before


def run_stripped(lab, option):
    program = lab.copy_program("sites")
    lab.execute("strip", option, program)
    return lab.run(program, "all_sites")


def test_without_debug_information_a_site_is_a_function_and_an_offset(lab, trace):
    assert trace.summary["hints"] == []
    plain = run_stripped(lab, "--strip-debug")
    label = site_of(plain, 4)["label"]
    assert "calls_inlined" in label
    assert "+0x" in label
    assert any("-g" in hint for hint in plain.summary["hints"])


def test_in_a_stripped_program_a_site_is_a_module_and_an_offset(lab):
    trace = run_stripped(lab, "--strip-all")
    assert "sites+0x" in site_of(trace, 4)["label"]
    assert any("sites" in hint for hint in trace.summary["hints"])


def test_a_trace_from_run_keeps_its_names_when_it_is_moved_and_the_program_is_gone(lab):
    program = lab.copy_program("sites")
    trace = lab.run(program, "all_sites")
    program.unlink()
    assert is_named(Trace(lab, trace.path.rename(lab.folder / "elsewhere")))


def test_symbolize_stores_the_names_of_a_preloaded_run(lab):
    program = lab.copy_program("sites")
    trace = lab.preload(program, "all_sites")
    lab.vramtrace("symbolize", trace.path)
    program.unlink()
    assert is_named(trace)


def test_symbolize_finds_a_moved_program_under_a_sysroot(lab):
    program = lab.copy_program("sites")
    lab.preload(program, "all_sites")
    sysroot = lab.folder / "sysroot"
    moved = sysroot / program.relative_to("/")
    moved.parent.mkdir(parents=True)
    program.rename(moved)
    assert not is_named(lab.trace())
    lab.vramtrace("symbolize", lab.output, "--sysroot", sysroot)
    assert is_named(lab.trace())


def test_a_changed_program_gives_no_names_rather_than_wrong_ones(lab):
    program = lab.copy_program("sites")
    trace = lab.preload(program, "all_sites")
    shutil.copy(PROGRAMS / "edited/sites", program)
    assert "sites+0x" in site_of(trace, 4)["label"]
    assert "sites.cpp" not in json.dumps(trace.summary)
    assert any("sites" in hint for hint in trace.summary["hints"])


@pytest.mark.parametrize("name", ["with a space", "two\nlines"])
def test_a_program_with_an_odd_file_name_gets_its_names(lab, name):
    assert is_named(lab.run(lab.copy_program("sites", name), "all_sites"))


def test_control_characters_in_names_never_reach_the_terminal(lab):
    program = lab.copy_program("sites", "\x1b[31m\x07\r\udcff{}evil")
    trace = lab.run(program, "hostile_file_name", status=1)
    for text in (trace.result.stderr, trace.report().stdout):
        assert "{}%s%n" in text
        assert "hostile.cpp" in text
        assert {character for character in text if unicodedata.category(character) in ("Cc", "Cs")} == {"\n"}
    assert only(trace.summary["processes"])["program"].endswith("{}evil")
