"""A check takes a runner.Run and yields one sentence for each thing that is wrong."""

import re
from collections import defaultdict
from pathlib import Path

from cupti import ALLOCATING, RELEASING
from native import PROGRAMS, Binary
from vramtrace import Tally, successes

MIB = 1 << 20


def ends_as_expected(run):
    if run.traced.status != run.workload.status:
        yield f"the program ended with {run.traced.status}: {run.traced.stderr.strip()[-600:]}"


def same_output(run):
    if run.untraced.status != run.workload.status:
        yield f"the untraced program ended with {run.untraced.status}: {run.untraced.stderr.strip()[-600:]}"
    if not run.untraced.stdout:
        yield "the program printed nothing"
    if run.traced.stdout != run.untraced.stdout:
        yield f"printed {run.traced.stdout[-200:]!r} instead of {run.untraced.stdout[-200:]!r}"


def cupti_is_a_witness(run):
    """Without this, the comparison with CUPTI could pass on nothing."""
    if not any(tally.bytes for tally in run.cupti.allocations.values()):
        yield "CUPTI saw no allocation"
    if run.cupti.unclaimed:
        yield f"CUPTI saw memory from calls that are not compared: {run.cupti.unclaimed[:3]}"


def complete(run):
    if not run.summary["complete"]:
        yield "the trace is incomplete"


def differences(run, witness, expected, names):
    recorded = successes(run.summary)
    for name in sorted(names):
        ours, theirs = recorded[name], expected.get(name, Tally())
        if ours.count != theirs.count:
            yield f"{name}: {ours.count} calls, but {witness} has {theirs.count}"
        if ALLOCATING.match(name) and ours.bytes != theirs.bytes:
            yield f"{name}: {ours.bytes} bytes, but {witness} has {theirs.bytes}"


def equals_cupti(run):
    names = run.cupti.calls.keys() | successes(run.summary).keys()
    compared = [name for name in names if ALLOCATING.match(name) or RELEASING.match(name)]
    yield from differences(run, "CUPTI", run.cupti.calls, compared)


def is_own_frame(frame, program):
    file = Path(frame.get("file") or "").name
    if not isinstance(program, Binary):
        return file.endswith(".py") and (PROGRAMS / file).exists() and frame["line"] > 0
    if "-g" in program.flags:
        return file in (program.source.name, "driver.h") and frame["line"] > 0
    return Path(frame["module"]).name == program.name and not re.search(
        "thrust::|cub::|^cuda", frame["function"]
    )


def top_site_is_own_code(run):
    # The autograd threads run none of the script's code.
    sites = [site for site in run.summary["sites"] if "backward" not in site["label"].lower()]
    top = max(sites, key=lambda site: (site["bytes_at_peak"], site["allocations"]))
    frame = next((frame for frame in top["frames"] if frame["user"]), None)
    if not (frame and is_own_frame(frame, run.workload.program)):
        yield f"the top site is {top['label']}, at {frame}"


def printed_calls(run):
    printed = defaultdict(Tally)
    for name, size in re.findall(r"^call (\w+) ?(\d*)$", run.untraced.stdout, re.MULTILINE):
        printed[name].add(size or 0)
    if not printed:
        yield "the program printed no call"
    yield from differences(run, "the program", printed, printed)


def printed_plans(run):
    lines = re.findall(r"^plan (.*) work (\d+)$", run.untraced.stdout, re.MULTILINE)
    printed = sorted((shape.split(), int(work)) for shape, work in lines)
    plans = run.summary["fft_plans"]
    reported = sorted((re.findall(r"\d+", str(plan["shape"])), plan["work_bytes"]) for plan in plans)
    if not printed or reported != printed:
        yield f"the plans and work areas are {reported}, but cuFFT told the program {printed}"
    for plan in plans:
        if plan["bytes"] < plan["work_bytes"]:
            yield f"plan {plan['shape']} is charged {plan['bytes']} bytes, less than its work area"


def devices(run):
    return [device for process in run.summary["processes"] for device in process["devices"]]


def explained(run):
    for device in devices(run):
        peak = device["peak"]
        if peak["footprint_bytes"] and (peak["estimate"] or not peak["measured"]):
            yield "NVML did not find the process"
        if abs(device["largest_unexplained_bytes"]) > max(16 * MIB, peak["footprint_bytes"] * 0.005):
            yield f"{device['largest_unexplained_bytes'] / MIB:.1f} MiB was unexplained"


def planted_rows(run):
    planted = dict(re.findall(r"^planted (\w+) (\d+)$", run.traced.stderr, re.MULTILINE))
    for row, size in devices(run)[0]["end"]["rows"].items():
        # Code, graphs and streams each take a page or two that the program cannot foresee.
        if abs(size - int(planted.get(row, 0))) > 4 * MIB:
            yield f"{row} is {size / MIB:.1f} MiB, but {int(planted.get(row, 0)) / MIB:.1f} MiB was planted"


def tensor_peak(run):
    theirs = int(re.search(r"max_memory_allocated (\d+)", run.traced.stderr)[1])
    if run.summary["totals"]["peak_tensor_bytes"] != theirs:
        yield f"the tensor peak is {run.summary['totals']['peak_tensor_bytes']}, but PyTorch says {theirs}"


def backward_pass(run):
    labels = {line["label"] for site in run.summary["sites"] for line in site["lines"]}
    # Version 0.1.0 did not record who called the backward pass, nor any module.
    expected = (
        "models.py:38 in" if run.summary["ledger"]["modules"] else "backward pass: ConvolutionBackward0"
    )
    if not any(label.startswith(expected) for label in labels):
        yield f"no line of the backward pass begins with {expected!r}"


def step_phase(run):
    phases = [(phase["name"], phase["count"], phase["peak_tensor_bytes"]) for phase in run.summary["phases"]]
    if phases != [("step", 3, run.summary["totals"]["peak_tensor_bytes"])]:
        yield f"the phases are {phases}"


def post_mortem(run):
    if not re.search(
        r"for (a tensor|float32\[).*\n  at torch_train.py:\d+ in overflowing(.*\n)+Held by", run.traced.stderr
    ):
        yield "run did not print the failure's line and the holders"


def no_finding(run):
    yield from (f"{finding['severity']}: {finding['title']}" for finding in run.summary["findings"])


def no_alarm(run):
    yield from (line for line in no_finding(run) if not line.startswith("note"))


def chosen_for(run):
    workload = run.workload
    chosen = [ends_as_expected]
    chosen += [same_output] if workload.compared else []
    chosen += [cupti_is_a_witness] if workload.with_cupti else []
    if run.vramtrace:
        chosen += [complete, *workload.checks]
        chosen += [top_site_is_own_code] if workload.compared else []
        chosen += [equals_cupti] if workload.with_cupti else []
    return chosen
