"""Whatever size an input claims, every verb reads it or refuses it in little memory and processor time."""

import json

import forged
import pytest
from forged import BASICS, DEFINITIONS, EVENTS, LARGEST, allocation, process
from harness import MIB, TIMEOUT_SECONDS, VRAMTRACE, only

TIB = 1 << 40
LARGEST_ID = 2**32 - 1
# Processor time does not grow with the machine's load. Each command needs well under a second of it.
LIMITS = ["prlimit", f"--as={400 * MIB}", "--cpu=20"]
VERBS = [
    *(["report", "--all", "--format", name] for name in ("text", "markdown", "html")),
    *(["export", "-o", "exported", "--format", name] for name in ("perfetto", "pprof", "folded", "csv")),
    ["top", "--once"],
    ["diff", "trace"],
    ["check"],
    ["symbolize"],
]


def within_limits(lab, *arguments):
    """The exit status, the output and the messages."""
    command = lab.start(*LIMITS, VRAMTRACE, *arguments)
    stdout, stderr = (text.decode() for text in command.communicate(timeout=TIMEOUT_SECONDS))
    assert command.returncode >= 0 and "bad_alloc" not in stderr, (arguments, command.returncode, stderr)
    return command.returncode, stdout, stderr


def read_by_every_verb(lab):
    """The summary."""
    status, summary, stderr = within_limits(lab, "report", "--format", "json", "trace")
    assert status == 0, stderr
    for verb in VERBS:
        status, _, stderr = within_limits(lab, *verb, "trace")
        assert status in ((0, 1) if verb == ["check"] else (0,)), (verb, stderr)
    return json.loads(summary)


def forge(lab, definitions=(), events=(), identity=None, **header):
    """A trace with one good allocation, and whatever else is given."""
    lanes = {DEFINITIONS: [identity or process(), *BASICS, *definitions], EVENTS: [allocation(), *events]}
    return forged.write(lab.output / "forged@run.vtr", lanes, **header)


def allocations_and_completeness(summary):
    return summary["totals"]["allocations"], summary["complete"]


class TestTraces:
    def test_a_header_that_claims_more_chunks_than_any_disk_holds_is_a_cut_file(self, lab):
        forge(lab, claimed_chunks=2**60)
        assert "cut short" in only(read_by_every_verb(lab)["problems"])

    def test_a_terabyte_of_holes_after_the_last_chunk_is_not_read(self, lab):
        forge(lab, length=TIB)
        assert allocations_and_completeness(read_by_every_verb(lab)) == (1, True)

    def test_a_terabyte_of_holes_that_the_header_claims_is_not_read(self, lab):
        forge(lab, claimed_chunks=2**60, length=TIB)
        assert allocations_and_completeness(read_by_every_verb(lab)) == (1, False)

    def test_a_lane_costs_no_more_than_its_events(self, lab):
        lanes = {EVENTS + number: [allocation()] for number in range(8000)}
        forged.write(lab.output / "forged@run.vtr", {DEFINITIONS: [process(), *BASICS]} | lanes)
        assert allocations_and_completeness(read_by_every_verb(lab)) == (8000, True)

    def test_huge_ids_are_damage_and_size_no_table(self, lab):
        definitions = [forged.string(LARGEST_ID, "far"), forged.python_frame(LARGEST_ID, 1)]
        events = [allocation(stack=LARGEST_ID, api=LARGEST_ID, on_device=LARGEST_ID)]
        forge(lab, [*definitions, forged.device(LARGEST_ID)], events)
        assert allocations_and_completeness(read_by_every_verb(lab)) == (2, False)

    def test_huge_sizes_and_times_are_reported(self, lab):
        events = [allocation(LARGEST, on_device=2, after=2**61, duration=2**61) for _ in range(3)]
        forge(lab, [forged.device(2, LARGEST, 2**63)], events)
        assert read_by_every_verb(lab)["totals"]["peak_device_bytes"] > TIB

    def test_billions_of_missing_ranks_are_one_range(self, lab):
        forge(lab, identity=process(str(LARGEST_ID - 1), LARGEST_ID))
        assert f"ranks 0-{LARGEST_ID - 2} " in only(read_by_every_verb(lab)["problems"])

    def test_a_stack_is_cut_at_the_frames_that_the_library_records(self, lab):
        depth = 50_000
        frames = [forged.python_frame(number, number - 1) for number in range(2, depth + 1)]
        forge(lab, frames, [allocation(stack=depth - number) for number in range(1200)])
        read_by_every_verb(lab)
        folded = lab.vramtrace("export", "trace", "--format", "folded").stdout
        assert max(line.count("name:1") for line in folded.splitlines()) == 512


def write_holes(path, start):
    with path.open("w") as file:
        file.write(start)
        file.truncate(TIB)


def nested(depth):
    return "[" * depth + "]" * depth


JSON_FILES = {
    "holes": lambda path: write_holes(path, '{"schema": 1, "name": "'),
    "never closed": lambda path: path.write_text("[" * 10 * MIB),
    "nested": lambda path: path.write_text(f'{{"libraries": {nested(500_000)}, "schema": 1, "version": 1}}'),
}


@pytest.mark.parametrize("kind", JSON_FILES)
class TestFilesBesideATrace:
    def test_absurd_names_are_ignored(self, lab, kind):
        file = only(lab.preload("endings", "succeed").files)
        JSON_FILES[kind](file.with_suffix(".names"))
        assert any("is damaged" in hint for hint in read_by_every_verb(lab)["hints"])

    def test_an_absurd_record_of_the_command_leaves_its_end_unknown(self, lab, kind):
        forge(lab)
        JSON_FILES[kind](lab.output / "node.1@run.run")
        assert only(read_by_every_verb(lab)["commands"])["exit_code"] is None


def assert_refused(lab, name, *arguments):
    status, stdout, stderr = within_limits(lab, *arguments)
    assert (status, stdout) == (2, "")
    assert name in only(stderr.splitlines())


class TestFilesOfTheGate:
    @pytest.mark.parametrize("kind", JSON_FILES)
    def test_an_absurd_summary_is_refused(self, lab, kind):
        forge(lab)
        JSON_FILES[kind](lab.folder / "absurd.json")
        assert_refused(lab, "absurd.json", "check", "trace", "--baseline", "absurd.json")
        assert_refused(lab, "absurd.json", "diff", "trace", "absurd.json")

    def test_a_summary_with_a_great_many_keys_is_read(self, lab):
        forge(lab)
        (lab.folder / "wide.json").write_text(
            json.dumps(lab.trace().summary | {f"key{number:06}": 0 for number in range(250_000)})
        )
        assert within_limits(lab, "check", "trace", "--baseline", "wide.json")[0] == 0

    @pytest.mark.parametrize(
        "write",
        [
            lambda path: write_holes(path, "failures = 0\n"),
            lambda path: path.write_text(f"failures = {nested(100_000)}"),
            lambda path: path.write_text("a." * 200_000 + "a = 1"),
            lambda path: path.write_text("[" + "'.'." * 200_000 + "a]"),
            lambda path: path.write_text("failures = [" + "0," * 10 * MIB + "]"),
        ],
        ids=["holes", "nested lists", "nested keys", "nested tables", "long list"],
    )
    def test_an_absurd_budget_is_refused(self, lab, write):
        forge(lab)
        write(lab.folder / "absurd.toml")
        assert_refused(lab, "absurd.toml", "check", "trace", "--budget", "absurd.toml")

    def test_a_budget_for_countless_ranks_names_the_first_that_is_missing(self, lab):
        forge(lab, identity=process("0", 1))
        (lab.folder / "ranks.toml").write_text("ranks = 1e300")
        status, stdout, _ = within_limits(lab, "check", "trace", "--budget", "ranks.toml")
        assert status == 1
        assert "rank 1 is missing" in stdout
