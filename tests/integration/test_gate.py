"""`check` against a baseline, and `diff`."""

import json
import os
import xml.etree.ElementTree as ElementTree

import jsonschema
import pytest
from gate import SCHEMA, check, edited, failure, growth, record, write_baseline, write_budget
from harness import MIB, PROGRAMS, only, pick, place_of


@pytest.fixture
def before(lab):
    return record(lab, "before", "gate", "steady")


@pytest.fixture
def baseline(before):
    return write_baseline(before)


@pytest.fixture
def grown(lab):
    return record(lab, "grown", "gate", "steady", GROW=50)


def assert_names_the_line(verdict, scenario, mib):
    line = only(failure(verdict)["lines"])
    assert line["label"].startswith(place_of("gate.cpp", f"{scenario} grown"))
    assert growth(line) == mib * MIB


class TestThreads:
    def test_fifty_runs_with_unsynchronised_threads_pass_and_five_percent_more_fails(self, lab):
        baseline = write_baseline(record(lab, "baseline", "gate", "unsynchronised"))
        for run in range(50):
            peak = check(record(lab, f"run{run}", "gate", "unsynchronised"), baseline)["comparisons"][0]
            assert pick(peak, "figure", "before", "after") == ("steady_device_bytes", 1000 * MIB, 1000 * MIB)
        verdict = check(record(lab, "grown", "gate", "unsynchronised", GROW=50), baseline, status=1)
        assert_names_the_line(verdict, "unsynchronised", 50)

    @pytest.mark.parametrize(
        ("scenario", "grow", "in_all"), [("handed_over", 5, 40), ("short_threads", 15, 15)]
    )
    def test_other_uses_of_threads_repeat_and_show_a_regression(self, lab, scenario, grow, in_all):
        baseline = write_baseline(record(lab, "baseline", "gate", scenario))
        for run in range(4):
            peak = check(record(lab, f"run{run}", "gate", scenario), baseline)["comparisons"][0]
            assert peak["before"] == peak["after"]
        verdict = check(record(lab, "grown", "gate", scenario, GROW=grow), baseline, status=1)
        assert_names_the_line(verdict, scenario, in_all)

    def test_a_pool_counts_as_its_largest_task_whichever_thread_got_it(self, lab):
        baseline = write_baseline(record(lab, "baseline", "gate", "pool"))
        for run in range(4):
            verdict = check(record(lab, f"run{run}", "gate", "pool"), baseline, 'threads = "pool"')
            assert pick(verdict["comparisons"][0], "before", "after") == (301 * MIB, 301 * MIB)
        verdict = check(record(lab, "grown", "gate", "pool", GROW=3), baseline, 'threads = "pool"', status=1)
        assert failure(verdict)["after"] == 319 * MIB

    def test_the_autograd_thread_counts_as_the_main_thread(self, lab):
        trace = lab.run("gate", "autograd")
        assert trace.totals("peak_device_bytes", "steady_device_bytes") == (300 * MIB, 300 * MIB)
        assert trace.summary["threads"]["count"] == 1


class TestBaselines:
    def test_growth_fails_beyond_one_percent(self, lab, baseline):
        check(record(lab, "within", "gate", "steady", GROW=10), baseline)
        assert_names_the_line(
            check(record(lab, "beyond", "gate", "steady", GROW=11), baseline, status=1), "steady", 11
        )

    def test_needing_less_passes(self, before, grown):
        peak = check(before, write_baseline(grown))["comparisons"][0]
        assert growth(peak) == -50 * MIB

    def test_a_leak_fails_and_is_named(self, lab, baseline):
        leak = failure(check(record(lab, "leaky", "gate", "steady", LEAK=1), baseline, status=1))
        assert leak["metric"] == "live_device_bytes"
        assert only(leak["lines"])["label"].startswith(place_of("gate.cpp", "leak"))

    def test_a_new_failure_fails_and_is_named(self, lab, baseline):
        failing = record(lab, "failing", "gate", "steady", FAIL=1 << 20)
        verdict = check(failing, baseline, status=1)
        assert pick(failure(verdict), "metric", "before", "after") == ("failures", 0, 1)
        assert only(verdict["findings"])["location"].startswith(place_of("gate.cpp", "failure"))
        check(failing, write_baseline(failing))

    def test_a_trace_or_a_whole_summary_is_a_baseline_too(self, before, grown):
        for baseline in (before.path, only(before.files), edited(before).path):
            assert_names_the_line(check(grown, baseline, status=1), "steady", 50)

    def test_a_summary_with_only_the_required_keys_is_a_baseline(self, lab, before, grown):
        def required(value, schema):
            schema = SCHEMA["$defs"][schema["$ref"].split("/")[-1]] if "$ref" in schema else schema
            if isinstance(value, list):
                return [required(item, schema["items"]) for item in value]
            if isinstance(value, dict):
                return {key: required(value[key], schema["properties"][key]) for key in schema["required"]}
            return value

        path = lab.folder / "least.json"
        path.write_text(json.dumps(required(before.summary, SCHEMA)))
        check(before, path)
        line = only(failure(check(grown, path, status=1))["lines"])
        assert line["label"].startswith("gate.cpp:")
        assert growth(line) == 50 * MIB

    def test_a_baseline_is_small_repeats_and_holds_no_host_or_path(self, lab, before, baseline):
        text = baseline.read_text()
        assert write_baseline(record(lab, "again", "gate", "steady")).read_text() == text
        assert len(text) < 1500
        assert "/" not in text
        assert '"host"' not in text

    def test_moved_lines_in_another_checkout_are_no_change(self, lab):
        baseline = write_baseline(record(lab, "old", "sites", "all_sites"))
        verdict = check(record(lab, "new", PROGRAMS / "edited/sites", "all_sites"), baseline)
        assert [comparison["lines"] for comparison in verdict["comparisons"]] == [[]] * 4

    def test_of_moved_lines_only_the_one_that_grew_is_named(self, before, grown):
        text = json.dumps(before.summary)
        for mark in ("steady grown", "model"):
            text = text.replace(place_of("gate.cpp", mark), f"gate.cpp:{len(mark)} in ")
        assert_names_the_line(check(grown, edited(before, **json.loads(text)).path, status=1), "steady", 50)

    def test_another_gpu_or_library_is_flagged(self, before):
        old = edited(before, "old.json", gpu_models=["V100"], libraries={"libcufft": "libcufft.so.11"})
        new = edited(before, "new.json", libraries={"libcufft": "libcufft.so.12"})
        model, library = check(new, old.path)["notes"]
        assert "another GPU model" in model
        assert library.endswith("libcufft.so.11, now libcufft.so.12")

    @pytest.mark.parametrize(
        ("text", "message"),
        [
            ("", "line 1"),
            ('{"schema": 1,\n<<<<<<< HEAD', "line 2"),
            ("[]", '"schema"'),
            ('{"schema": 2}', "schema 1, not 2"),
            ('{"schema": 1, "totals": {}}', '"allocations"'),
            ('{"schema": 1, "totals": {"allocations": "1,000"}}', 'not "1,000"'),
        ],
    )
    def test_a_bad_baseline_is_an_error_of_one_line(self, lab, before, text, message):
        (lab.folder / "bad.json").write_text(text)
        result = lab.vramtrace("check", before.path, "--baseline", "bad.json", status=2)
        assert only(result.stderr.splitlines()).startswith("vramtrace: bad.json: ")
        assert message in result.stderr

    def test_no_output_replaces_an_input(self, lab, before, baseline):
        text = baseline.read_text()
        lab.vramtrace("check", before.path, "--baseline", baseline, "-o", baseline, status=2)
        lab.vramtrace("diff", baseline, before.path, "-o", baseline, status=2)
        assert baseline.read_text() == text


class TestMissingData:
    def assert_never_passes(self, trace, baseline, fault):
        assert fault in "\n".join(check(trace, baseline, status=1)["faults"])
        text = baseline.read_text()
        result = trace.lab.vramtrace("check", trace.path, "--baseline", baseline, "--update", status=2)
        assert fault in result.stderr
        assert baseline.read_text() == text

    def test_a_cut_trace_never_passes(self, before, baseline):
        file = only(before.files)
        os.truncate(file, file.stat().st_size - 100)
        self.assert_never_passes(before, baseline, "incomplete")

    @pytest.mark.parametrize(
        ("ending", "fault"),
        [
            ({"signal": 9}, "signal 9"),
            ({"exit_code": 3}, "exited with 3"),
            ({"exited": False}, "no recorded end"),
        ],
    )
    def test_an_abnormal_end_never_passes(self, before, baseline, ending, fault):
        trace = edited(before, processes=[only(before.summary["processes"]) | ending])
        self.assert_never_passes(trace, baseline, fault)
        assert fault in only(check(before, trace.path, status=1)["faults"])

    def test_a_script_that_fails_after_its_gpu_work_never_passes(self, lab, baseline):
        trace = record(lab, "script", "/bin/sh", "-c", f"{PROGRAMS / 'gate'} steady; exit 4", status=4)
        self.assert_never_passes(trace, baseline, "exited with 4")

    def test_a_run_without_allocations_never_passes(self, lab, before, baseline):
        self.assert_never_passes(edited(before, totals={"allocations": 0}), baseline, "no allocation")
        lab.vramtrace("check", record(lab, "none", "/bin/true").path, "--baseline", baseline, status=2)

    def test_a_missing_rank_never_passes(self, lab):
        def job(*ranks):
            script = "; ".join(f"RANK={rank} {PROGRAMS / 'gate'} steady" for rank in ranks)
            return record(lab, "ranks" + "".join(map(str, ranks)), "/bin/sh", "-c", script)

        baseline = write_baseline(job(0, 1, 2))
        check(job(2, 1, 0), baseline)
        self.assert_never_passes(job(0, 2), baseline, "rank 1")
        short = job(0, 1)
        assert "rank 2" in only(check(short, baseline, status=1)["faults"])
        assert "rank 2" in only(check(short, budget="ranks = 3\nfailures = 0", status=1)["faults"])

    def test_a_check_with_nothing_to_compare_never_passes(self, lab, before):
        for budget in (None, 'threads = "sum"'):
            assert "nothing was compared" in only(check(before, budget=budget, status=1)["faults"])
        assert "--update" in lab.vramtrace("check", before.path, "--baseline", "absent", status=2).stderr
        budget = write_budget(lab, "failures = 0")
        lab.vramtrace("check", before.path, "--budget", budget, "--baseline", "", status=2)


class TestOutputs:
    @pytest.mark.parametrize("form", ["text", "markdown", "junit"])
    def test_each_form_says_what_grew_and_where(self, lab, baseline, grown, form):
        for command, status in (
            (["check", grown.path, "--baseline", baseline], 1),
            (["diff", baseline, grown.path], 0),
        ):
            output = lab.vramtrace(*command, "--format", form, status=status).stdout.replace("\\", "")
            assert "+50 MiB (+5.0%)" in output
            assert "+50 MiB at " + place_of("gate.cpp", "steady grown") in output

    def test_junit_has_a_case_for_each_figure(self, lab, baseline, grown):
        lab.vramtrace(
            "check", grown.path, "--baseline", baseline, "--format", "junit", "-o", "out.xml", status=1
        )
        suite = only(ElementTree.parse(lab.folder / "out.xml").getroot())
        assert pick(suite.attrib, "tests", "failures") == (str(len(suite.findall("testcase"))), "1")
        assert only(suite.findall("testcase[failure]")).get("name") == "requested peak against the baseline"

    def test_names_from_the_program_stay_text(self, lab):
        trace = lab.run("phases", "named_by_test", PHASE='<b>"|&]]>\x1b[2J\n# x')
        budget = write_budget(lab, '[phase."*"]\npeak_device_bytes = 0')
        text, markdown, junit = (
            lab.vramtrace("check", trace.path, "--budget", budget, "--format", form, status=1).stdout
            for form in ("text", "markdown", "junit")
        )
        shown = r'<b>"|&]]>\x1b[2J\x0a# x'
        assert shown in text
        assert shown in ElementTree.fromstring(junit).find(".//failure").get("message")
        assert not any(raw in markdown for raw in ("<b>", '"|', "\x1b", "\n# x"))

    def test_a_diff_lists_savings_counts_and_findings_that_went(self, lab, before):
        old = record(lab, "old", "gate", "steady", GROW=50, FAIL=1 << 20)
        result = json.loads(lab.vramtrace("diff", old.path, before.path, "--format", "json").stdout)
        overall = {row["metric"]: row for row in result["comparisons"] if row["level"] == "overall"}
        assert growth(only(overall["peak_device_bytes"]["lines"])) == -50 * MIB
        assert pick(overall["allocations"], "before", "after") == (2, 2)
        assert ("out-of-memory", False) in [pick(finding, "kind", "new") for finding in result["findings"]]


@pytest.mark.parametrize(
    ("command", "settings"),
    [
        (("gate", "unsynchronised"), {"RANK": 0}),
        (("gate", "steady"), {"FAIL": 1 << 20}),
        (("phases", "nested"), {}),
    ],
)
def test_summaries_follow_the_published_schema(lab, command, settings):
    summary = lab.run(*command, **settings).summary
    jsonschema.validate(summary, SCHEMA)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate(summary | {"totals": summary["totals"] | {"failures": -1}}, SCHEMA)
