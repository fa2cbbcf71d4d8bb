"""Replays what tests/gpu/check.py kept on an H100, through the same checks."""

import sys

from harness import BUILD, REPOSITORY


def test_every_recorded_workload_still_passes_its_checks(lab):
    lab.execute("tar", "-xf", REPOSITORY / "tests/traces/h100.tar.xz")
    check = REPOSITORY / "tests/gpu/check.py"
    result = lab.start(sys.executable, check, "--prefix", BUILD, "--replay", lab.folder / "h100")
    output = result.communicate()[0].decode()
    assert result.returncode == 0, output
    assert len(list((lab.folder / "h100").iterdir())) == int(output.splitlines()[-1].split()[0])
