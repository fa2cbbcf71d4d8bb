"""The programs to trace, and what is checked on each beyond checks.ALWAYS."""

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


def host_program(name, source, *flags):
    return Binary(name, PROGRAMS / source, (*HOST_ONLY, "-g", *flags))


def torch(name, arguments, allocator="backend:native"):
    environment = {
        "PYTORCH_CUDA_ALLOC_CONF": allocator,
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # cuBLAS repeats its results only with this.
        "TORCHINDUCTOR_COMPILE_THREADS": "1",
        "NCCL_SOCKET_IFNAME": "lo",
    }
    return Workload(f"torch-{name}", "torch_train.py", arguments, environment)


THRUST = Binary("thrust_sort", PROGRAMS / "thrust_sort.cu")
THRUST_DEBUG = Binary("thrust_sort_g", THRUST.source, ("-g",))
FFT_SWEEP = host_program("fft_sweep", "fft_sweep.cpp", "-lcufft")
MANAGED_HINT = host_program("managed_hint", "managed_hint.cpp", "-lcuda")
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

# The slowest come first, so that they start first.
WORKLOADS = [
    torch("compile", "--mode compiled"),
    torch("resnet50", "--model resnet50"),
    torch("expandable", "--model resnet50", "expandable_segments:True"),
    torch("malloc-async", "--model resnet50", "backend:cudaMallocAsync"),
    torch("transformer", "--model transformer"),
    torch("graphs", "--model transformer --mode graphs"),
    torch("nccl", "--model transformer --mode nccl"),
    Workload("cupy", "cupy_filter.py"),
    Workload("jax", "jax_fit.py", environment=JAX_ENVIRONMENT),
    Workload("thrust", THRUST),
    Workload("thrust-g", THRUST_DEBUG),
    Workload("fft-sweep", FFT_SWEEP, "380 390", checks=(checks.printed_plans,)),
    Workload("every-call", EVERY_CALL, checks=(checks.printed_calls,)),
    Workload("every-call-ptsz", EVERY_CALL_PTSZ, checks=(checks.printed_calls,)),
    *(
        Workload(f"managed-{hint}", MANAGED_HINT, hint)
        for hint in ("accessed-by", "prefetched", "preferred-location", "none")
    ),
]
