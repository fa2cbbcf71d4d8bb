"""Makes each test a phase of the trace, for `vramtrace check`. Untraced, it only checks its markers.

Once installed, it is loaded by every run of pytest, so it keeps to what pytest 6 has.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Generator

import pytest

_USAGE = "vramtrace(peak=SIZE, failures=N)"


class _Library:
    """The preloaded libvramtrace.so. Raises AttributeError if there is none."""

    def __init__(self) -> None:
        process = ctypes.CDLL(None)
        self.begin_test = process.vramtrace_begin_test
        self.begin_test.argtypes = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_uint64]
        self.end_test = process.vramtrace_end_test
        self.end_test.restype = None


@functools.lru_cache
def _library() -> _Library | None:
    try:
        return _Library()
    except AttributeError:
        return None


def _expectations(item: pytest.Item) -> tuple[str | None, int]:
    """The test's budget and expected failures. For each, the marker nearest to the test wins."""
    given: dict[str, object] = {}
    for marker in item.iter_markers("vramtrace"):
        if marker.args or marker.kwargs.keys() - {"peak", "failures"}:
            pytest.fail(f"the marker is written {_USAGE}", pytrace=False)
        given = {**marker.kwargs, **given}
    peak, failures = given.get("peak"), given.get("failures", 0)
    if type(failures) is not int or failures < 0:
        pytest.fail(f"vramtrace: failures must be a count, not {failures!r}", pytrace=False)
    return None if peak is None else str(peak), failures


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", f"{_USAGE}: the most GPU memory that the test may hold, and how many requests may fail"
    )


# Fixtures stay outside the phase: a shared one is set up for whichever test happens to come first.
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, None, None]:
    peak, failures = _expectations(item)
    library = _library()
    if library is None:
        yield
        return
    name = item.nodeid.encode(errors="backslashreplace")
    if library.begin_test(name, None if peak is None else peak.encode(), failures) != 0:
        pytest.fail(f"vramtrace: peak must be a size such as '512 MiB', not {peak!r}", pytrace=False)
    try:
        yield
    finally:
        library.end_test()
