"""The scenarios of programs/, and what each report must say beside the figures that the program prints."""

import json
from dataclasses import dataclass, field
from pathlib import Path

PROGRAMS = Path(__file__).resolve().parent / "programs"
MIB = 1 << 20


@dataclass(frozen=True)
class Case:
    library: str
    scenario: str
    # The program exits with 1, and this finding leads, at the marked line.
    fails_with: str | None = None
    words: tuple = ()  # They are in the text report.
    holder: dict = field(default_factory=dict)  # At the end, the marked line has a holder with these figures.
    limit: str = "4GiB"
    environment: dict = field(default_factory=dict)
    beside: str | None = None  # Another library that it needs.
    variant: str = ""
    fate: str = "fatal"
    mark: str | None = None  # It is the scenario's name unless it is given.
    script: str | None = None  # It is the library's name unless it is given.
    options: tuple = ()
    needs_gpu: bool = False  # The simulated driver runs no kernel, and has no NCCL.

    @property
    def name(self):
        return f"{self.library}-{self.scenario}{self.variant}" + "".join(
            f"-{option}" for option in self.options
        )

    @property
    def program(self):
        return PROGRAMS / f"in_{self.script or self.library}.py"

    def line(self, mark):
        lines = self.program.read_text().splitlines()
        return next(
            f"{self.program.name}:{at} " for at, line in enumerate(lines, 1) if line.endswith(f"# {mark}")
        )


EXPANDABLE = {
    "environment": {"PYTORCH_CUDA_ALLOC_CONF": "expandable_segments:True"},
    "variant": "-expandable",
}
GROWING = {"environment": {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}, "variant": "-growing"}
OWN_LIMIT = "own limit ran out, not the card's memory"
SIDE_STREAMS = {"use": "idle_cache", "bytes": 2048 * MIB, "partitions": 8}


def training(scenario, *options, **more):
    return Case("torch", scenario, script="training", options=options, limit="12GiB", **more)


CASES = [
    Case("torch", "mixed"),
    Case("torch", "mixed", **EXPANDABLE),
    Case("torch", "streams", holder=SIDE_STREAMS),
    Case("torch", "delayed", holder={"use": "delayed_free", "bytes": 128 * MIB}),
    Case("torch", "graphs", "stranded-cache", ("6 graph pools",), {"use": "private_cache", "partitions": 6}),
    Case("torch", "graphs", "stranded-cache", ("6 graph pools",), {"use": "private_cache"}, **EXPANDABLE),
    Case("torch", "graphs-repaired", words=("1 graph pool",)),
    Case("torch", "pinned", words=("rounded up from 99 MiB",), holder={"use": "pinned", "bytes": 192 * MIB}),
    Case("torch", "workspaces", holder={"use": "tensor", "owner": "cuBLAS"}),
    Case("torch", "capped", "out-of-memory", (OWN_LIMIT, "set_per_process_memory_fraction")),
    training("stack", words=("layers.*.mlp.0",)),
    training("stack", "autocast", "frozen"),
    training("stack", "checkpoint"),
    training("stack", "checkpoint", "reentrant"),
    training("stack", "fused"),
    training("stack", "sgd"),
    *(training("stack", option, needs_gpu=True) for option in ("compile", "ddp", "fsdp")),
    *(
        training(*words.split(), beside="transformers", needs_gpu=True)
        for words in ("causal", "causal lora autocast", "causal checkpoint", "generate", "t5")
    ),
    *(training(scenario, beside="torchvision", needs_gpu=True) for scenario in ("resnet", "vit")),
    training("lstm", needs_gpu=True),
    Case("cupy", "mixed"),
    Case("cupy", "leak", words=("[growth]",), holder={"use": "tensor", "bytes": 60 * 32 * MIB}),
    Case("cupy", "streams", holder=SIDE_STREAMS),
    Case("cupy", "full", "out-of-memory", ("CuPy could not get 100 MiB", "under --limit")),
    Case("cupy", "capped", "out-of-memory", (OWN_LIMIT, "CUPY_GPU_MEMORY_LIMIT")),
    Case("cupy", "on-itself"),
    Case("cupy", "on-rmm", "out-of-memory", (f"RMM's {OWN_LIMIT}",), {"pool": "CuPy"}, beside="rmm"),
    Case("cupy", "beside-torch", beside="torch"),
    Case("rmm", "mixed"),
    Case("rmm", "capped", "out-of-memory", (OWN_LIMIT, "maximum_pool_size"), {"owner": "RMM", "pool": "RMM"}),
    Case("rmm", "full", "out-of-memory", ("RMM could not get 100 MiB", "under --limit")),
    Case("rmm", "on-itself"),
    Case("jax", "mixed", holder={"kernel": "jit_train_step", "bytes": 8 * MIB}),
    Case("jax", "mixed", holder={"kernel": "jit_train_step", "bytes": 8 * MIB}, **GROWING),
    Case("jax", "capped", "out-of-memory", (OWN_LIMIT, "for jit_widen", "Raise XLA_PYTHON"), limit="5GiB"),
    Case("jax", "deferred", "out-of-memory", limit="5GiB"),
    Case("jax", "caught", "out-of-memory", limit="5GiB", fate="unknown", mark="deferred"),
    Case("jax", "too-large", "out-of-memory", ("Raising its limit would not have helped",)),
    Case("tensorflow", "mixed", holder={"owner": "TensorFlow"}),
    Case("tensorflow", "capped", "out-of-memory", (OWN_LIMIT, "memory_limit")),
]


def own_figures(output):
    return json.loads(output.splitlines()[-1])


def problems(case, own, summary, text):
    """`summary` and `text` are reports at the end of the run."""
    if not summary["complete"]:
        yield from summary["problems"]
    yield from (hint for hint in summary["hints"] if "not known" in hint)

    pools = {pool["name"]: pool for pool in summary["pools"]}
    for name, figures in own["pools"].items():
        # PyTorch does not count the pages that it gave back when it failed halfway through growing.
        if case.fails_with and case.variant == "-expandable":
            del figures["peak_reserved_bytes"]
        found = {key: pools.get(name, {}).get(key) for key in figures}
        if found != figures:
            yield f"{name} has {found}, and not {figures}"

    ledger = summary["ledger"]
    cache = dict.fromkeys(("idle_cache", "split_cache", "private_cache", "delayed_free"), 0)
    for holder in ledger["holders"]:
        if holder["use"] in cache:
            cache[holder["use"]] += holder["bytes"]
    if sum(cache.values()) != ledger["rows"]["cache"]:
        yield f"the holders of unused cache have {cache}, and its row {ledger['rows']['cache']}"
    # PyTorch lists a run of pages as one segment, although it gives them back one by one.
    if cache != own.get("cache", cache) and case.variant != "-expandable":
        yield f"unused cache is {cache}, and not {own['cache']}"

    if "roles" in own:
        yield from role_problems(own["roles"], ledger["roles"])
        if abs((steps := summary["processes"][0]["steps"]["count"]) - own["steps"]) > 1:
            yield f"it has {steps} steps, and not {own['steps']}"

    if case.holder and not any(
        holder["label"].startswith(case.line(case.scenario)) and case.holder.items() <= holder.items()
        for holder in ledger["holders"] + ledger["managed_and_pinned"] + ledger["tensors_at_their_peak"]
    ):
        yield f"{case.line(case.scenario)}has no holder with {case.holder}"
    yield from (f"the report lacks {words!r}" for words in case.words if words not in " ".join(text.split()))
    yield from failure_problems(case, summary["findings"])


def role_problems(own, found):
    for role, expected in own.items():
        if abs(found[role] - expected) > expected * (0.02 if role == "activations" else 0.01):
            yield f"{role} are {found[role]} bytes, and not {expected}"
    if found["other"] > 0.05 * sum(found.values()):
        yield f"{found['other']} of {sum(found.values())} bytes have no role"


def failure_problems(case, findings):
    errors = [finding for finding in findings if finding["severity"] == "error"]
    if not case.fails_with:
        yield from (f"it has an error: {error['title']}" for error in errors)
        return
    found = [(error["kind"], error["fate"], error["location"].split("in ")[0]) for error in errors]
    expected = [(case.fails_with, case.fate, case.line(case.mark or case.scenario))]
    if case.fails_with != "out-of-memory":
        expected.append(("out-of-memory", "fatal", case.line(f"{case.scenario} fail")))
    if found != expected:
        yield f"its errors are {found}, and not {expected}"
