"""A folded trace must say what the whole one did. These fold finished traces, so both can be compared."""

import json
import shutil

import pytest
from harness import PROGRAMS, REPOSITORY, Trace, only

GROUPS = 4


def fold(lab, trace, folds, parts):
    copy = shutil.copytree(trace.path, lab.folder / "folded" / f"{trace.path.parent.name}-{folds}-{parts}")
    folded = Trace(lab, copy)
    for file in folded.files:
        lab.execute(PROGRAMS / "fold_file", file, str(folds), str(parts))
    return folded


def without_what_a_fold_thins(summary):
    summary = json.loads(json.dumps(summary))
    summary["hints"] = [hint for hint in summary["hints"] if "--max-size" not in hint]
    summary["job"] = None
    if len(summary["processes"]) > 1:
        whole = summary["gate"]["parts"][0]
        del whole["peak_card_bytes"]
        whole.setdefault("ceilings", {}).pop("peak_card_bytes", None)
    if summary["ledger"]:
        del summary["ledger"]["timeline"]
    for process in summary["processes"]:
        del process["folded_until"]
        for device in process["devices"]:
            del device["largest_unexplained_bytes"]
    return summary


def assert_same_when_folded(lab, trace):
    # Often and almost to the end, once in the middle, and wholly.
    for folds, parts in [(12, 13), (1, 2), (1, 1)]:
        folded = fold(lab, trace, folds, parts)
        assert any(process["folded_until"] for process in folded.summary["processes"])
        assert without_what_a_fold_thins(folded.summary) == without_what_a_fold_thins(trace.summary), (
            folded.path
        )


@pytest.mark.parametrize("group", range(GROUPS))
def test_runs_from_a_real_gpu(lab, group):
    lab.execute("tar", "-xf", REPOSITORY / "tests/traces/h100.tar.xz")
    folders = sorted({file.parent for file in (lab.folder / "h100").rglob("*.vtr")})
    assert len(folders) > 70
    for folder in folders[group::GROUPS]:
        assert_same_when_folded(lab, Trace(lab, folder))


@pytest.mark.parametrize(
    "scenario", ["pools", "virtual_memory", "pinned", "managed", "arrays", "ipc", "contexts"]
)
def test_every_kind_of_call(lab, scenario):
    assert_same_when_folded(lab, lab.run("every_call", scenario))


def test_memory_that_fails_to_become_resident_just_after_a_fold(lab):
    trace = lab.run(
        "level_zero",
        "resident_at_second_attempt",
        SIM_CAPACITY="4GiB",
        SIM_ZE_LATE_RESIDENCY=1,
        SIM_ZE_MAX_ALLOC="8GiB",
    )
    assert trace.totals("failures") == (1,)
    calls = sum(call["count"] for call in trace.summary["calls"])
    folded = fold(lab, trace, 2 * calls, 2 * calls)
    assert only(folded.summary["processes"])["folded_until"]
    assert without_what_a_fold_thins(folded.summary) == without_what_a_fold_thins(trace.summary)


def within_format_1_0(summary):
    """Its checkpoints lack ceilings, holders of unused cache, steps, single tensors and some peaks."""
    summary = without_what_a_fold_thins(summary)
    summary["ledger"]["holders"] = [
        line for line in summary["ledger"]["holders"] if "cache" not in line["use"]
    ]
    del summary["ledger"]["largest"]
    for finding in summary["findings"]:
        if "unused cache" in finding["evidence"]:
            finding["evidence"] = [
                line for line in finding["evidence"].splitlines() if not line.startswith(" ")
            ]
    for entry in [*summary["owners"], *(line for site in summary["sites"] for line in site["lines"])]:
        del entry["at_most_bytes"], entry["at_most_tensor_bytes"]
    for process in summary["processes"]:
        del process["steps"]
    for part in summary["gate"]["parts"]:
        part.pop("ceilings", None)
        part.pop("peak_unexplained_bytes", None)
    return summary


def test_checkpoints_of_format_1_0_still_read(lab):
    """The archive has some of the real runs, folded near their ends. It is never renewed."""
    lab.execute("tar", "-xf", REPOSITORY / "tests/traces/folded-1.0.tar.xz")
    folders = sorted((lab.folder / "folded-1.0").iterdir())
    assert len(folders) >= 5
    for folder in folders:
        whole, folded = (Trace(lab, folder / name).summary for name in ("whole", "folded"))
        assert any(process["folded_until"] for process in folded["processes"])
        assert within_format_1_0(folded) == within_format_1_0(whole), folder


def test_a_folded_jobs_total_on_a_shared_card_is_a_range_around_the_true_one(lab):
    program = f"{PROGRAMS / 'long_run'} history 4000"
    trace = lab.run("/bin/sh", "-c", f"RANK=0 {program} & RANK=1 {program}; wait")
    whole, folded = (only(each.summary["job"]["devices"]) for each in (trace, fold(lab, trace, 1, 2)))
    assert folded["at_least_bytes"] <= whole["at_least_bytes"]
    assert whole["at_most_bytes"] <= folded["at_most_bytes"]
    assert folded["at_least_bytes"] > 3 << 30
