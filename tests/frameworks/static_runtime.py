"""Sends the calls of a CUDA runtime that is linked into a library, as in CuPy and RMM, to the stand-in.

The start of each of that runtime's public functions is overwritten, in the installed file, with a jump
through a table that the preloaded stand-in keeps at a fixed address. The framework's own code is untouched.
"""

import bisect
import mmap
import re
import struct
import subprocess
from pathlib import Path

# This lies above the simulated device's addresses, and below anything that Linux maps by itself.
TABLE = 0x2000_0000_0000
LOAD_OF_ADDRESS = re.compile(rb"[\x48\x4c]\x8d[\x05\x0d\x15\x1d\x25\x2d\x35\x3d]")
STORE_OF_120 = re.compile(rb"\xc7(\x45.|\x85....|\x44\x24.|\x84\x24....)\x78\0\0\0", re.DOTALL)


def table(functions: list[str]) -> str:
    """Returns C code for the stand-in that fills the table when it is loaded."""
    return f"""
        #include <string.h>
        #include <sys/mman.h>
        __attribute__((constructor)) static void fill_table(void) {{
          void* functions[] = {{{", ".join(functions)}}};
          int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
          void* table = mmap((void*){TABLE}, sizeof functions, PROT_READ | PROT_WRITE, flags, -1, 0);
          memcpy(table, functions, sizeof functions);
        }}"""


def function_starts(library: Path, image) -> list[int]:
    """Reads the unwinder's sorted index, which even a stripped library has."""
    segments = subprocess.check_output(["readelf", "--segments", "--wide", library], text=True)
    index = int(re.search(r"GNU_EH_FRAME +(\S+)", segments)[1], 16)
    (count,) = struct.unpack_from("<I", image, index + 8)
    return [
        index + start for start, _ in struct.iter_unpack("<ii", image[index + 12 : index + 12 + 8 * count])
    ]


def public_functions(library: Path, image) -> dict[int, str]:
    """Each of them describes itself to profilers, with its own name in a record of 120 bytes."""
    names = {found.start(): found[0].decode() for found in re.finditer(rb"cuda[A-Z]\w+(?=\0)", image)}
    starts = function_starts(library, image)
    functions = {}
    for load in LOAD_OF_ADDRESS.finditer(image, starts[0], starts[-1]):
        name = names.get(load.end() + 4 + struct.unpack_from("<i", image, load.end())[0])
        after = bisect.bisect(starts, load.start())
        if name and STORE_OF_120.search(image, starts[after - 1], starts[after]):
            functions[starts[after - 1]] = re.sub("_pt(sz|ds)$", "", name)
    return functions


def redirect(library: Path, functions: list[str]):
    with library.open("r+b") as file, mmap.mmap(file.fileno(), 0) as image:
        if image.find(b"cudaErrorStubLibrary") < 0 or image.find(b"libcuda.so.1") < 0:
            return
        for start, name in public_functions(library, image).items():
            if name in functions:
                slot = TABLE + 8 * functions.index(name)
                # movabs $slot, %rax; jmp *(%rax)
                image[start : start + 12] = b"\x48\xb8" + struct.pack("<Q", slot) + b"\xff\x20"
