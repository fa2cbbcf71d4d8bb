"""The HTML report, used in Chromium as a reader would use it."""

import contextlib
import json
import re
import sys

import pytest
from browser import chromium, opened
from harness import GIB, MIB, REPOSITORY, only

CONTEXT = 527 * MIB
MOST_BYTES = 5_000_000


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def show(browser, lab):
    """Opens a trace's page. The test fails on any console message or request."""
    with contextlib.ExitStack() as pages:

        def open_report(trace, *arguments, **options):
            trace.report("--format", "html", "-o", "report.html", *arguments)
            assert (lab.folder / "report.html").stat().st_size < MOST_BYTES
            return pages.enter_context(opened(browser, lab.folder / "report.html", **options))

        yield open_report


def script(name):
    return [sys.executable, "-B", REPOSITORY / "tests/programs/python" / name]


def ledger_at(trace, *options):
    return json.loads(trace.report("--format", "json", *options).stdout)["ledger"]


def figures(page, selector):
    """The text and the exact bytes of each element."""
    return page.eval_on_selector_all(
        selector, "all => all.map(each => [each.dataset.name || each.innerText, Number(each.dataset.bytes)])"
    )


def footprint(page):
    return only(figures(page, ".frame.root"))[1]


def column(page, number):
    return page.locator(f".site td:nth-child({number})").all_inner_texts()


def held(page):
    return list(zip(column(page, 4), (size for _, size in figures(page, ".site"))))


def assert_shows(page, ledger):
    """The legend, the flame graph and the table all have the figures of this JSON ledger."""
    rows = {name: size for name, size in ledger["rows"].items() if size}
    assert footprint(page) == ledger["footprint_bytes"]
    assert {name: size for name, size in figures(page, "#legend li") if size} == rows
    assert sorted(size for _, size in figures(page, ".frame.band")) == sorted(rows.values())
    assert sorted(line for line in held(page) if line[1]) == sorted(
        (holder["label"], holder["bytes"]) for holder in ledger["holders"]
    )


def click_curve(page, share):
    page.locator("#curve").scroll_into_view_if_needed()
    box = page.locator("#curve").bounding_box()
    page.mouse.click(box["x"] + box["width"] * share, box["y"] + 100)


def test_it_opens_at_the_fatal_failure_with_the_words_and_figures_of_the_other_reports(lab, show):
    trace = lab.run("demo", status=1)
    page = show(trace)
    assert_shows(page, ledger_at(trace, "--at", "failure"))
    text = trace.report("--at", "failure").stdout
    assert page.locator("#headline > *").all_inner_texts() == text.splitlines()[:3]
    assert page.locator(".what strong").all_inner_texts() == [
        finding["title"] for finding in trace.summary["findings"]
    ]
    for size, line in zip(column(page, 1), held(page)):
        assert not line[1] or f"{size}  {line[0]}" in text


def test_a_finding_leads_to_its_instant_and_its_line(lab, show):
    trace = lab.run("demo", status=1)
    page = show(trace, "--at", "end")
    page.click("[data-kind=out-of-memory] button")
    assert_shows(page, ledger_at(trace, "--at", "failure"))
    page.click("[data-kind=spike] button")
    assert_shows(page, ledger_at(trace, "--at", "peak"))
    assert page.inner_text(".site.chosen button") == only(trace.findings("spike"))["location"]


@pytest.mark.parametrize("instant", ["peak", "end", "0.1s"])
def test_it_opens_at_the_instant_that_was_asked_for(lab, show, instant):
    trace = lab.run("demo", status=1)
    assert_shows(show(trace, "--at", instant), ledger_at(trace, "--at", instant))


def test_a_click_on_the_curve_shows_the_instant_that_the_pointer_named(lab, show):
    page = show(lab.run("demo", status=1), "--at", "peak")
    peak = footprint(page)
    click_curve(page, 0.95)
    size, time = page.inner_text("#pointed").split(" at ")
    assert page.inner_text("#instant").startswith(f"GPU 0 at {time}: {size}")
    assert footprint(page) == sum(size for _, size in figures(page, ".frame.band")) < peak
    page.click(".marker.peak")
    assert footprint(page) == peak


def test_dragging_zooms_and_the_arrow_keys_step(lab, show):
    page = show(lab.run("demo", status=1), "--at", "end")
    click_curve(page, 0.5)
    before = page.get_attribute("#cursor", "style")
    page.keyboard.press("ArrowRight")
    assert page.get_attribute("#cursor", "style") != before
    page.click("#earlier")
    assert page.get_attribute("#cursor", "style") == before

    box = page.locator("#curve").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + 500, box["y"] + 100, steps=2)
    page.mouse.up()
    assert page.locator(".marker[title*='in evaluate']").count() == 0
    page.click("#unzoom")
    assert page.locator(".marker[title*='in evaluate']").count() == 1


def test_every_stacking_adds_up_to_the_footprint(lab, show):
    trace = lab.run(*script("tensors.py"), "train")
    page = show(trace)
    assert_shows(page, trace.summary["ledger"])
    tensors = trace.summary["totals"]["peak_tensor_bytes"]
    for grouping, band, size in [("owner", "PyTorch", tensors), ("source line", "tensors.py:", 60 * MIB)]:
        page.select_option("#grouping", label=grouping)
        bands = figures(page, "#legend li")
        assert sum(size for _, size in bands) == footprint(page)
        assert max(size for name, size in bands if name.startswith(band)) == size


def test_failures_slow_calls_and_phases_are_marked(lab, show):
    page = show(lab.run("phases", "nested", SIM_DELAY="cuMemAlloc:nth=3:ms=200,cuMemFree:nth=2:ms=200"))
    assert page.locator(".phase").all_text_contents() == ["step", "forward", "forward", "zurück"]
    page.locator(".phase", has_text="forward").first.click()
    assert footprint(page) == CONTEXT + 22 * MIB
    assert page.locator(".marker.slow[title^='cuMemAlloc of 20 MiB took']").count() == 1

    page = show(lab.run("demo", status=1))
    page.click(".marker.failed[title*='recovered']")
    assert re.search(r"cuMemAlloc of \S+ GiB failed", page.inner_text("#instant"))


def test_the_table_sorts_searches_and_opens_a_stack(lab, show):
    page = show(lab.run("demo", status=1), "--at", "peak")
    page.click("th:has-text('Times') button")
    assert column(page, 8)[0] == "200"
    page.click("th:has-text('Times') button")
    assert column(page, 8)[-1] == "200"
    page.type("#search", "LOAD_model")
    assert [line.split(" in ")[1] for line in column(page, 4)] == ["load_model"] * 2
    assert page.locator(".frame.faded[title*=search_algorithms]").count() == 1
    page.locator(".site").first.click()
    assert [frame.split(" in ")[1][:4] for frame in page.locator(".stack li").all_inner_texts()] == [
        "load",
        "main",
    ]


def test_library_frames_can_be_shown_and_a_frame_zooms(lab, show):
    page = show(lab.run("demo", status=1), "--at", "peak")
    assert page.locator(".frame.library").count() == 0
    page.uncheck("#hide-library")
    assert page.locator(".frame.library").count() > 0
    frame = page.locator(".frame", has_text="in load_model").first
    frame.click()
    assert frame.bounding_box()["width"] == page.locator(".frame.root").bounding_box()["width"]
    assert page.locator(".frame", has_text="search_algorithms").count() == 0
    page.click(".frame.root")
    assert page.locator(".frame", has_text="search_algorithms").count() == 1


def test_the_theme_follows_the_system_until_it_is_switched(lab, show):
    page = show(lab.run("phases", "domains"), color_scheme="dark")
    scheme = "getComputedStyle(document.body).colorScheme"
    assert page.evaluate(scheme) == "dark"
    page.click("#theme")
    assert page.evaluate(scheme) == "light"


def test_each_device_has_its_own_curve(lab, show):
    trace = lab.run(*script("shapes.py"), "two_devices", SIM_DEVICES=2)
    page = show(trace)
    assert_shows(page, ledger_at(trace, "--device", "1"))
    page.select_option("#device", label="GPU 0")
    assert_shows(page, ledger_at(trace, "--device", "0"))


def test_a_large_job_keeps_its_fullest_processes_and_says_so(lab, show):
    loop = 'for rank in $(seq 0 33); do RANK=$rank WORLD_SIZE=34 "$@"; done'
    trace = lab.run("/bin/sh", "-c", loop, "sh", *script("shapes.py"), "by_rank")
    page = show(trace)
    assert footprint(page) == CONTEXT + 68 * MIB
    assert "32 of 34 curves" in page.inner_text("#omissions")
    page.select_option(
        "#process", label=only(page.locator("option", has_text="(rank 5)").all_text_contents())
    )
    assert_shows(page, ledger_at(trace, "--rank", "5"))


def test_folded_lines_are_summed_and_listed_lines_stay_exact(lab, show):
    trace = lab.run(*script("shapes.py"), "many_lines")
    page = show(trace)
    assert "of 6,001 source lines" in page.inner_text("#omissions")
    page.click("#all-sites")
    lines = dict(held(page))
    holders = {holder["label"]: holder["bytes"] for holder in trace.summary["ledger"]["holders"]}
    assert sum(lines.values()) == sum(holders.values())
    assert lines.pop("other lines") > 0
    assert lines == {label: holders.get(label, 0) for label in lines}


def test_a_phase_that_repeats_very_often_is_drawn_in_few_bars(lab, show):
    trace = lab.run("phases", "repeated")
    bars = show(trace).locator(".phase")
    assert only(trace.summary["phases"])["count"] == 5000
    assert 1 <= bars.count() <= 256
    assert "close repeats drawn as one" in bars.first.get_attribute("title")


def test_the_end_is_before_the_contexts_were_destroyed(lab, show):
    page = show(lab.run(*script("shapes.py"), "with_teardown"))
    page.click("#landmarks >> text=End")
    assert footprint(page) == CONTEXT + 100 * MIB
    page.click("#earlier")
    assert footprint(page) == CONTEXT + 100 * MIB


def test_a_program_that_never_got_a_context_still_has_its_finding(lab, show):
    trace = lab.run("demo", status=1, SIM_CAPACITY=GIB // 4)
    page = show(trace)
    page.click("[data-kind=context-failure] button")
    assert footprint(page) == 0
    assert "failed" in page.inner_text("#instant")


def test_names_from_the_program_stay_text(lab, show):
    name = "<!--<script><b id=made>\"'&amp;"
    page = show(lab.run(*script("shapes.py"), "named_by_test", FILE=name + "\x1b.py"))
    page.select_option("#grouping", "line")
    page.locator(".site", has_text="made").click()
    for part in ["#legend", "#flame", ".site >> nth=1", ".stack"]:
        assert name + r"\x1b.py:3" in page.text_content(part)
    assert page.locator("#made").count() == 0

    page = show(lab.run("phases", "named_by_test", PHASE="</script><b id=made>"))
    assert page.text_content(".phase") == "</script><b id=made>"
    assert page.locator("#made").count() == 0


def test_the_policy_forbids_any_script_but_the_pages_own(lab, browser):
    html = lab.run("phases", "domains").report("--format", "html").stdout
    with browser.new_page(offline=True) as page:
        page.set_content(html.replace("</body>", "<script>window.ran = true</script></body>"))
        assert page.title().startswith("vramtrace: Peak")
        assert page.evaluate("[document.scripts.length, window.ran]") == [4, None]
