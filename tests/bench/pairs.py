"""Time and bytes for each allocate-and-free pair.

The peers work inside the driver and cannot be bypassed as the launch benchmark bypasses the hooks, so every
tool is compared with separate untraced processes.
"""

import cupti
from bench import CUPTI, NSIGHT, UNTRACED, VRAMTRACE
from measure import WARM_UP_BATCHES, Arm, compare
from vramtrace import successes
from workers import finish

ROUNDS = 20
SHAPE = {"depth": 16, "stacks": 64, "live": 64, "threads": 1, "pairs": 5000, "size-doublings": 12}


def add_arguments(parser):
    group = parser.add_argument_group("pairs", "handed to the pairs program, whose --help explains them")
    for name, default in SHAPE.items():
        group.add_argument(f"--{name}", dest=name, type=int, default=default, metavar=str(default))
    group.add_argument("--plain", action="store_true")


def vramtrace_bytes(bench, worker, events):
    summary = bench.complete_summary(worker)
    calls = successes(summary)
    recorded = sum(
        tally.count for name, tally in calls.items() if name.startswith(("cuMemAlloc", "cuMemFree"))
    )
    stacks = {
        tuple(frame["function"] for frame in site["frames"] if "level_" in (frame["function"] or ""))
        for site in summary["sites"]
    }
    whole = sum(len(stack) == bench.options.depth for stack in stacks)
    if (recorded, whole) != (events, bench.options.stacks):
        raise worker.failure(
            f"recorded {recorded} of {events} events, {whole} of {bench.options.stacks} stacks"
        )
    return sum(file.stat().st_size for file in (worker.folder / "output").glob("*.vtr"))


def cupti_bytes(_, worker, events):
    records = cupti.Log(worker.folder / "output").records
    if records.count < events:
        raise worker.failure(f"recorded {records.count} of {events} events")
    return records.bytes


def nsight_bytes(_, worker, events):
    size = sum(file.stat().st_size for file in worker.folder.glob("output.*"))
    if size < events:
        raise worker.failure(f"wrote {size} bytes for {events} events")
    return size


def run(bench):
    options = bench.options
    command = [options.programs / "pairs", *(f"--{name}={vars(options)[name]}" for name in SHAPE)]
    command += ["--plain"] if options.plain else []
    tools = [UNTRACED, VRAMTRACE]
    if not options.simulated:
        tools += [CUPTI, NSIGHT] if options.nsys else [CUPTI]
    workers = bench.start(dict.fromkeys(tools, command), options.processes or 4)

    title = "cuMemAlloc pair" if options.plain else "cuMemAllocAsync pair"
    arms = [Arm(tool, workers[tool], "batch") for tool in tools]
    rows = compare(title, arms, ROUNDS, peer=CUPTI, pin=options.threads == 1)
    finish([worker for arm in arms for worker in arm.workers])

    events = options.threads * (options.live + 2 * options.pairs * (WARM_UP_BATCHES + ROUNDS))
    sizes = {CUPTI: cupti_bytes, NSIGHT: nsight_bytes} | (
        {VRAMTRACE: vramtrace_bytes} if bench.vramtrace else {}
    )
    for tool in sizes.keys() & workers.keys():
        rows[tool].bytes_per_event = (
            max(sizes[tool](bench, worker, events) for worker in workers[tool]) / events
        )
    return rows.values()
