"""The programs to trace, and what is checked on each beyond what checks.chosen_for adds."""

from dataclasses import dataclass, field

import checks
from native import HOST_ONLY, PROGRAMS, Binary


@dataclass(frozen=True)
class Workload:
    name: str
    program: Binary | str  # A string names a Python script in programs/.
    arguments: str = ""
    environment: dict = field(default_factory=dict)
    checks: tuple = ()
    status: int = 0
    with_cupti: bool = True  # CUPTI takes one subscriber, and sees calls that go behind the hooks.
    compared: bool = True  # With the output of an untraced run.
    limit: str | None = None
    launcher: tuple = ()  # Between `vramtrace run` and the program.
    alone: bool = False  # For what other processes on the GPU would disturb.


def host_program(name, source, *flags):
    return Binary(name, PROGRAMS / source, (*HOST_ONLY, "-g", *flags))


def torch(name, arguments, allocator="backend:native", more=(checks.tensor_peak, checks.no_alarm), **options):
    environment = {
        "PYTORCH_CUDA_ALLOC_CONF": allocator,
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # cuBLAS repeats its results only with this.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    return Workload(
        f"torch-{name}", "torch_train.py", arguments, environment, (checks.explained, *more), **options
    )


THRUST = Binary("thrust_sort", PROGRAMS / "thrust_sort.cu")
THRUST_DEBUG = Binary("thrust_sort_g", THRUST.source, ("-g",))
FFT_SWEEP = host_program("fft_sweep", "fft_sweep.cpp", "-lcufft")
MANAGED_HINT = host_program("managed_hint", "managed_hint.cpp", "-lcuda")
PLANTED = Binary("planted", PROGRAMS / "planted.cu", ("-g", "-lcuda"))
NEIGHBOUR = host_program("neighbour", "neighbour.cpp", "-lcuda")
EVERY_CALL = host_program("every_call", "every_call.cpp", "-lcuda")
EVERY_CALL_PTSZ = host_program(
    "every_call_ptsz", "every_call.cpp", "-lcuda", "-DCUDA_API_PER_THREAD_DEFAULT_STREAM"
)

# By default JAX takes 75% of the card, which would starve the other workloads, and picks kernels by timing.
JAX_ENVIRONMENT = {
    "JAX_PLATFORMS": "cuda",
    "XLA_PYTHON_CLIENT_MEM_FRACTION": "0.05",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0",
}

EXPANDABLE = "expandable_segments:True"
MALLOC_ASYNC = "backend:cudaMallocAsync"
EXPLAINED = (checks.explained,)

# The slowest come first, so that they start first.
WORKLOADS = [
    torch("compile", "--mode compiled"),
    torch(
        "resnet50",
        "--model resnet50",
        more=(checks.tensor_peak, checks.no_alarm, checks.backward_pass, checks.step_phase),
    ),
    torch("resnet50-expandable", "--model resnet50", EXPANDABLE),
    torch("resnet50-malloc-async", "--model resnet50", MALLOC_ASYNC),
    torch("resnet50-autotuned", "--model resnet50 --mode autotuned --steps 20", compared=False),
    torch("transformer", "--model transformer"),
    torch("transformer-expandable", "--model transformer", EXPANDABLE),
    torch("transformer-malloc-async", "--model transformer", MALLOC_ASYNC),
    torch("graphs", "--model transformer --mode graphs"),
    torch("nccl", "--model transformer --mode nccl"),
    torch("profiler", "--model transformer --mode profiled", with_cupti=False),
    torch("out-of-memory", "--model transformer --mode overflowing", more=(checks.post_mortem,), status=1),
    Workload("cupy", "cupy_filter.py", checks=(checks.explained, checks.no_alarm)),
    Workload("jax", "jax_fit.py", environment=JAX_ENVIRONMENT, checks=(checks.explained, checks.no_alarm)),
    Workload(
        "jax-defaults", "jax_fit.py", checks=(checks.explained, checks.no_alarm), compared=False, alone=True
    ),
    Workload("thrust", THRUST, checks=EXPLAINED),
    Workload("thrust-g", THRUST_DEBUG, checks=EXPLAINED),
    Workload("fft-sweep", FFT_SWEEP, "380 390", checks=(checks.explained, checks.printed_plans)),
    Workload("every-call", EVERY_CALL, checks=(checks.explained, checks.printed_calls)),
    Workload("every-call-ptsz", EVERY_CALL_PTSZ, checks=(checks.explained, checks.printed_calls)),
    Workload("planted", PLANTED, checks=(checks.planted_rows,), with_cupti=False, alone=True),
    *(
        Workload(f"managed-{hint}", MANAGED_HINT, hint, checks=EXPLAINED)
        for hint in ("accessed-by", "prefetched", "preferred-location", "none")
    ),
]
