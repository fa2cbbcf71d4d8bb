"""Settings that the tests of Level Zero share."""

import shutil

import pytest
from harness import BUILD, DRIVERS

# A card of 64 GiB on which a failure blocks, in either of the two calls that a SYCL allocation makes.
MAX_GPU = {"SIM_CAPACITY": "64GiB", "SIM_ZE_BLOCK_MS": 150, "SIM_ZE_USABLE_SIZE": 1}
BLOCKING_CALLS = {
    "zeMemAllocDevice": MAX_GPU,
    "zeContextMakeMemoryResident": MAX_GPU | {"SIM_ZE_LATE_RESIDENCY": 1},
}


def runtime(version):
    """Settings that choose a SYCL runtime, and the newer loader that comes with it."""
    folder = BUILD / "sycl" / version / "lib"
    if not folder.is_dir():
        assert not shutil.which("micromamba"), "run tools/setup.sh --tests"
        pytest.skip("the SYCL runtimes need micromamba")
    return {"LD_LIBRARY_PATH": f"{folder}:{DRIVERS}"}
