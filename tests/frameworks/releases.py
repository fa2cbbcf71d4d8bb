"""The releases of each framework that run on the simulated driver, and the environment for each."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import stand_ins


class Release(NamedTuple):
    cuda: int
    # These are installed without their dependencies, which would bring gigabytes of NVIDIA's libraries.
    alone: str
    # These are the dependencies that they do need, and are installed with their own.
    needs: str


def torch(version, cuda):
    return Release(cuda, f"torch=={version}", "numpy filelock typing-extensions sympy networkx jinja2 fsspec")


def cupy(version, needs):
    return Release(13, f"cupy-cuda13x=={version}", needs)


def rmm(version, logger):
    needs = f"numpy cuda-bindings==13.* rapids-logger=={logger}"
    return Release(13, f"rmm-cu13=={version} librmm-cu13=={version}", needs)


def jax(version, cuda):
    return Release(
        cuda, f"jax-cuda{cuda}-pjrt=={version} jax-cuda{cuda}-plugin=={version}", f"jax=={version}"
    )


RELEASES = {
    "torch-2.8": torch("2.8.0", 12),
    "torch-2.11": torch("2.11.0", 13),
    "torch-2.16": torch("2.16.0", 13),
    "cupy-13.6": cupy("13.6.0", "numpy<2.4 fastrlock"),
    "cupy-14.2": cupy("14.2.0", "numpy<2.6 cuda-pathfinder"),
    "cupy-14.3": cupy("14.3.0", "numpy<2.7 cuda-bindings==13.* cuda-core"),
    "rmm-25.10": rmm("25.10.0", "0.1.*"),
    "rmm-26.10": rmm("26.10.0", "0.3.*"),
    "jax-0.4": jax("0.4.34", 12),
    "jax-0.11": jax("0.11.2", 13),
    "jax-0.12": jax("0.12.2", 13),
    "tensorflow-2.22": Release(12, "", "tensorflow==2.22.1 numpy<2.4"),
}

# The stand-in runtime is compiled against the headers in these.
HEADERS = {
    12: "nvidia-cuda-runtime-cu12==12.8.90 nvidia-cuda-nvcc-cu12==12.8.93",
    13: "nvidia-cuda-runtime==13.0.96 nvidia-cuda-crt==13.0.88",
}

# JAX must not ask the stubs for their versions, time kernels, or build graphs node by node.
JAX_SETTINGS = {
    "JAX_SKIP_CUDA_CONSTRAINTS_CHECK": "1",
    "XLA_FLAGS": "--xla_gpu_autotune_level=0 --xla_gpu_enable_command_buffer=",
}


def install(target: Path, alone: str, needs: str = "") -> Path:
    if not target.exists():
        print(f"installing into {target}", file=sys.stderr)
        # An interrupted installation must not pass for a whole one.
        partial = target.with_name(f"{target.name}.partial")
        shutil.rmtree(partial, ignore_errors=True)
        pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", "--target", partial]
        if needs:
            subprocess.run([*pip, *needs.split()], check=True)
        if alone:
            subprocess.run([*pip, "--no-deps", *alone.split()], check=True)
        partial.rename(target)
    return target


def environment(name: str, build: Path, folder: Path) -> dict[str, str]:
    """Installs a release if need be, and returns the variables under which `python` runs it."""
    release = RELEASES[name]
    # vramtrace knows an installed package by this name of its folder.
    packages = install(folder / name / "site-packages", release.alone, release.needs)
    headers = install(folder / f"headers-{release.cuda}", HEADERS[release.cuda])
    libraries = stand_ins.build(packages, headers, release.cuda)
    first = {
        "PATH": Path(sys.executable).parent,
        "PYTHONPATH": f"{Path(__file__).resolve().parent / 'site'}:{packages}",
        "LD_LIBRARY_PATH": f"{libraries}:{build / 'drivers'}",
        "LD_PRELOAD": libraries / f"libcudart.so.{release.cuda}",
    }
    variables = {key: f"{value}:{os.environ.get(key, '')}".rstrip(":") for key, value in first.items()}
    return {**JAX_SETTINGS, **os.environ, **variables}
