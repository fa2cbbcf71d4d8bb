"""The text report's chart and colour, and Markdown."""

import re

import pytest
from harness import PROGRAMS, only
from terminal import ESCAPE, on_terminal


def chart_of(report):
    return [line.split("│") for line in report.splitlines() if "│" in line]


def test_the_chart_keeps_a_spike_of_one_call(lab):
    report = lab.run("watched", "brief_spike").report().stdout
    (top_label, top), (_, middle), (_, bottom) = chart_of(report)
    assert report.startswith(f"Peak: {top_label.strip()} ")
    assert top.strip() == middle.strip() == "█"
    assert len(top) < len(bottom) == 68


def test_colour_changes_no_text_and_needs_a_terminal(lab):
    trace = lab.run("demo", status=1)
    plain = trace.report().stdout
    coloured = on_terminal("report", trace.path).rpartition("\r\x1b[K")[2]
    assert "\x1b" not in plain + trace.result.stderr
    assert "\x1b[1;31merror" in coloured
    assert ESCAPE.sub("", coloured) == plain

    on_terminal("report", trace.path, "-o", lab.folder / "report.txt")
    assert (lab.folder / "report.txt").read_text() == plain


@pytest.mark.parametrize(
    ("environment", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_the_report_and_the_epilogue_honour_the_environment(lab, environment, coloured):
    epilogue = on_terminal("run", "-o", lab.output, PROGRAMS / "demo", status=1, **environment)
    for output in (epilogue, on_terminal("report", lab.output, **environment)):
        assert "error" in output
        assert bool(re.search(r"\x1b\[[0-9;]*m", output)) == coloured


def test_markdown_has_the_text_reports_findings_and_rows(lab):
    trace = lab.run("demo", status=1)
    markdown = re.sub(r"\\(.)", r"\1", trace.report("--format", "markdown").stdout)
    text = trace.report().stdout
    assert markdown.startswith("## " + text.splitlines()[0])
    assert f"### error: {only(trace.findings('out-of-memory'))['title']}" in markdown
    rows = [line for line in text.splitlines() if re.match(r" +[0-9.]+ [KMG]iB  ", line)]
    assert len(rows) > 5
    for row in rows:
        assert "| " + " | ".join(re.split(r"  +", row.strip())) + " |" in markdown


@pytest.mark.parametrize(
    ("name", "shown"),
    [
        ("a|b\n<img> *c*", r"a\|b\\x0a\<img\> \*c\*"),
        ("[x](http://y) `z`", r"\[x\](http\://y) \`z\`"),
        ("1. @someone", r"1\. @&#8288;someone"),
    ],
)
def test_a_name_stays_text_in_markdown(lab, name, shown):
    trace = lab.run("phases", "named_by_test", PHASE=name)
    assert f"| {shown} |" in trace.report("--format", "markdown").stdout
