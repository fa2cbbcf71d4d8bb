"""What cannot be read at all gets one line and exit 2. What is cut or damaged gives all that is left."""

import struct

import pytest
from harness import only

MAJOR_OFFSET, MINOR_OFFSET = 8, 10
HEADER, CHUNK, CHUNK_HEADER = 64 * 1024, 64 * 1024, 256
ALLOCATIONS = 100_000
each_verb = pytest.mark.parametrize("verb", ["report", "symbolize"])


def refusal(lab, verb, path):
    result = lab.vramtrace(verb, path, status=2)
    assert result.stdout == ""
    line = only(result.stderr.splitlines())
    assert path.name in line
    return line


def overwrite(path, offset, content):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(content)


@each_verb
def test_a_missing_trace_is_refused(lab, verb):
    refusal(lab, verb, lab.folder / "missing")


@each_verb
def test_a_folder_with_no_trace_is_refused(lab, verb):
    lab.output.mkdir()
    refusal(lab, verb, lab.output)


@each_verb
@pytest.mark.parametrize(
    "content", [b"", b"\x7fELF" * 5000, bytes(HEADER + CHUNK)], ids=["empty", "foreign", "zeros"]
)
def test_a_file_that_is_no_trace_is_refused(lab, verb, content):
    path = lab.folder / "other.vtr"
    path.write_bytes(content)
    refusal(lab, verb, path)


@each_verb
def test_a_newer_major_version_is_refused_by_name(lab, verb):
    file = only(lab.preload("endings", "succeed").files)
    overwrite(file, MAJOR_OFFSET, struct.pack("<H", 4321))
    assert "4321" in refusal(lab, verb, file)


def test_a_newer_minor_version_is_read(lab):
    trace = lab.preload("endings", "succeed")
    overwrite(only(trace.files), MINOR_OFFSET, struct.pack("<H", 4321))
    assert trace.totals("allocations") == (1,)


def test_a_report_that_cannot_be_written_is_an_error(lab):
    trace = lab.preload("endings", "succeed")
    result = lab.vramtrace("report", trace.path, "-o", lab.folder / "no-folder/report.txt", status=2)
    assert "report.txt" in only(result.stderr.splitlines())


@pytest.fixture
def long_file(lab):
    return only(lab.preload("long_trace").files)


def middle_chunk(file):
    return HEADER + (file.stat().st_size - HEADER) // CHUNK // 2 * CHUNK


def share_that_is_left(lab):
    trace = lab.trace()
    assert not trace.summary["complete"]
    assert trace.summary["problems"]
    assert "incomplete" in trace.report().stdout.lower()
    return trace.summary["totals"]["allocations"] / ALLOCATIONS


@pytest.mark.parametrize(
    "into_chunk", [0, 100, CHUNK // 2], ids=["between chunks", "in a header", "in records"]
)
def test_a_cut_trace_gives_the_calls_before_the_cut(lab, long_file, into_chunk):
    long_file.write_bytes(long_file.read_bytes()[: middle_chunk(long_file) + into_chunk])
    assert 0.3 < share_that_is_left(lab) < 0.7


def test_a_trace_cut_after_its_header_is_incomplete(lab, long_file):
    long_file.write_bytes(long_file.read_bytes()[:HEADER])
    assert share_that_is_left(lab) == 0


@pytest.mark.parametrize(
    ("offset", "damage"),
    [(CHUNK_HEADER + 1000, b"\xa5" * 8), (0, b"\xff" * CHUNK_HEADER), (0, bytes(range(256)) * 256)],
    ids=["records", "header", "whole chunk"],
)
def test_a_damaged_chunk_costs_only_its_own_calls(lab, long_file, offset, damage):
    overwrite(long_file, middle_chunk(long_file) + offset, damage)
    assert 0.8 < share_that_is_left(lab) < 1
