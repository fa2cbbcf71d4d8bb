import pytest

pytest.register_assert_rewrite("faults", "harness")

from harness import Lab  # noqa: E402


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path)
    yield lab
    lab.stop_processes()
