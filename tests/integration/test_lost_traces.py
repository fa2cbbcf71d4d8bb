"""The trace is deleted, moved or replaced while its program runs."""

import os
import shutil

import pytest
from faults import (
    assert_start_was_kept,
    assert_warned_once_and_ran_on,
    each_file_system,
    each_recording,
    with_preloads,
)
from harness import PROGRAMS, Trace, only


def run_and_tamper(lab, tamper, **environment):
    process = lab.start(PROGRAMS / "long_trace", **(lab.preloading | environment))
    process.wait_until_ready()
    tamper(only(lab.trace().files))
    return process.finish()


def replace_by(make):
    def tamper(file):
        file.unlink()
        make(file)

    return tamper


def replace_folder_by_a_file(file):
    shutil.rmtree(file.parent)
    file.parent.touch()


LOSSES = {
    "file deleted": os.unlink,
    "folder deleted": lambda file: shutil.rmtree(file.parent),
    "folder now a file": replace_folder_by_a_file,
    "file now a folder": replace_by(os.mkdir),
    "file now a pipe": replace_by(os.mkfifo),
    "file now a broken link": replace_by(lambda file: file.symlink_to("elsewhere")),
}


@each_recording
@each_file_system
@pytest.mark.parametrize("loss", LOSSES)
def test_a_lost_trace_costs_one_warning_and_is_not_made_again(lab, recording, plugins, loss):
    assert_warned_once_and_ran_on(run_and_tamper(lab, LOSSES[loss], **recording, **with_preloads(*plugins)))
    assert [path for path in lab.folder.rglob("*") if path.is_file() and path.stat().st_size > 0] == []


@each_recording
@each_file_system
def test_a_file_that_took_the_traces_name_is_left_alone(lab, recording, plugins):
    tamper = replace_by(lambda file: file.write_text("somebody else's"))
    assert_warned_once_and_ran_on(run_and_tamper(lab, tamper, **recording, **with_preloads(*plugins)))
    assert only(lab.trace().files).read_text() == "somebody else's"


@each_recording
def test_a_moved_trace_keeps_its_start_and_says_that_it_is_incomplete(lab, recording):
    moved = lab.folder / "moved"
    assert_start_was_kept(
        Trace(lab, moved, run_and_tamper(lab, lambda _: lab.output.rename(moved), **recording))
    )


@each_recording
@pytest.mark.parametrize("loss", ["file deleted", "folder deleted", "file now a pipe"])
def test_run_still_ends_as_its_program_did(lab, recording, loss):
    process = lab.start(
        *lab.run_command("/bin/sh", "-c", '"$0"; exit 7', PROGRAMS / "long_trace"), **recording
    )
    process.wait_until_ready()
    LOSSES[loss](only(lab.trace().files))
    result = process.finish(7)
    assert result.stdout == "done\n"
    assert "its trace is incomplete" in result.stderr
