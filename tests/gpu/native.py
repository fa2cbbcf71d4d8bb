"""Builds native programs with nvcc, and reuses a build for as long as its inputs are the same."""

import hashlib
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE / "programs"
HOST_ONLY = ("-std=c++17", "-cudart=none", "-Xcompiler=-Wall,-Wextra,-Werror")


@dataclass(frozen=True)
class Binary:
    name: str
    source: Path
    flags: tuple[str, ...] = ()

    def build(self, work):
        output = work / self.name
        stamp = work / f"{self.name}.inputs"
        # By content and not by date, so that the folder can be built on one machine and used on another.
        inputs = self.source.read_bytes() + (PROGRAMS / "driver.h").read_bytes() + repr(self.flags).encode()
        digest = hashlib.sha256(inputs).hexdigest()
        if not (output.exists() and stamp.exists() and stamp.read_text() == digest):
            work.mkdir(parents=True, exist_ok=True)
            if subprocess.run([*nvcc(), self.source, "-o", output, *self.flags], check=False).returncode:
                sys.exit(f"could not compile {self.source}")
            stamp.write_text(digest)
        return output


def nvcc():
    compiler = shutil.which("nvcc") or sys.exit("nvcc is not on the PATH")
    toolkit = Path(compiler).resolve().parents[1]
    cupti = toolkit / "extras/CUPTI"
    command = [compiler, f"-I{cupti}/include"]
    for libraries in (toolkit / "lib64", cupti / "lib64"):
        command += [f"-L{libraries}", f"-Xlinker=-rpath={libraries}"]
    return command
