"""Builds what a release needs in place of NVIDIA's libraries: runtime.cpp, and empty stubs of the rest."""

import re
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import static_runtime

HERE = Path(__file__).parent
# The driver and NVML are simulated, and so need no stub.
NVIDIA_LIBRARY = re.compile(r"lib(?!cuda\.|nvidia-ml)(cu|nv|nccl)")
NVIDIA_FUNCTION = re.compile(r"cu[A-Za-z]|nccl|nv[a-z]")


def output(*command, text=None) -> str:
    return subprocess.run(command, input=text, stdout=subprocess.PIPE, text=True, check=True).stdout


def missing_libraries(binaries: list[Path]) -> dict[str, dict[str, set[str]]]:
    """Maps each NVIDIA library that the binaries link to its symbol versions, and those to functions."""
    shipped = {binary.name for binary in binaries}
    libraries = defaultdict(lambda: defaultdict(set))
    for binary in binaries:
        linked = re.findall(r"Shared library: \[(.*)\]", output("readelf", "--dynamic", binary))
        missing = [name for name in linked if NVIDIA_LIBRARY.match(name) and name not in shipped]
        if not missing:
            continue
        provider = {}
        for name, versions in re.findall(
            r"required from (.*):\n((?:    .*\n)+)", output("objdump", "-p", binary)
        ):
            provider.update({line.split()[-1]: name for line in versions.splitlines()})
        for symbol in output("nm", "--dynamic", "--undefined-only", "--just-symbols", binary).split():
            function, _, version = symbol.partition("@")
            if provider.get(version) in missing:
                libraries[provider[version]][version].add(function)
            elif not version and NVIDIA_FUNCTION.match(function):
                # Nothing says which library has such a function, but any that the binary links will do.
                libraries[missing[-1]][""].add(function)
        for name in missing:
            libraries[name].setdefault("", set())
    return libraries


def cublas_names(binary: Path) -> set[str]:
    """Returns every string that the binary might pass to dlsym for a function of cuBLAS."""
    return {name.decode() for name in re.findall(rb"cublas[A-Z]\w+(?=\0)", binary.read_bytes())}


def link(library: Path, versions: dict[str, set[str]], *more, code=""):
    stubs = sorted(set().union(*versions.values()))
    source = library.with_name(f"{library.name}.c")
    source.write_text(
        "".join(f"__attribute__((weak)) long {name}() {{ return 0; }}\n" for name in stubs) + code
    )
    script = library.with_name(f"{library.name}.map")
    nodes = [f"{version} {{ {'; '.join(names)}; }};\n" for version, names in versions.items() if version]
    script.write_text("".join(nodes) or "{ *; };")
    flags = f"-Wl,-soname={library.name},--version-script={script},--exclude-libs=ALL,-Bsymbolic"
    output("cc", "-shared", "-fPIC", flags, "-o", library, source, *more)


def build(packages: Path, headers: Path, cuda: int) -> Path:
    """Returns the folder of a release's stand-ins, which are rebuilt whenever their sources have changed."""
    folder = packages / "stand-ins"
    stamp = folder / "built"
    sources = [HERE / name for name in ("answers.cpp", "runtime.cpp", "stand_ins.py", "static_runtime.py")]
    wanted = "".join(source.read_text() for source in sources)
    if stamp.exists() and stamp.read_text() == wanted:
        return folder
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    binaries = [path for path in packages.rglob("*.so*") if re.search(r"\.so[.\d]*$", path.name)]
    libraries = missing_libraries(binaries)

    runtime = f"libcudart.so.{cuda}"
    includes = [f"-I{path}" for path in headers.glob("nvidia/*/include")]
    declarations = output("cc", "-E", *includes, "-", text="#include <cuda_runtime_api.h>")
    functions = sorted(set(re.findall(r"\b(cuda[A-Z]\w+)\(", declarations)))
    compiled = folder / "runtime.o"
    output("c++", "-std=c++20", "-fPIC", "-g1", *includes, "-c", HERE / "runtime.cpp", "-o", compiled)
    versions = libraries.pop(runtime, defaultdict(set))
    versions[runtime].update(functions)
    link(folder / runtime, versions, compiled, "-l:libstdc++.a", "-ldl", code=static_runtime.table(functions))
    # XLA and TensorFlow open these by name, and must not find the real ones.
    looked_up = set().union(*(cublas_names(binary) for binary in binaries))
    opened = {
        "cublas": cuda,
        "cublasLt": cuda,
        "cudnn": 9,
        "cufft": cuda - 1,
        "cusolver": cuda - 1,
        "cusparse": 12,
    }
    for name, major in opened.items():
        libraries.setdefault(f"lib{name}.so.{major}", {"": looked_up if "cublas" in name else set()})
    for name, versions in libraries.items():
        link(folder / name, versions, HERE / "answers.cpp")
    for binary in binaries:
        static_runtime.redirect(binary, functions)
    stamp.write_text(wanted)
    return folder
