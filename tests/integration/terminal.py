"""Runs vramtrace on a pseudo-terminal."""

import fcntl
import os
import pty
import re
import select
import struct
import subprocess
import termios

from harness import DRIVERS, TIMEOUT_SECONDS, VRAMTRACE

ESCAPE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")


class Terminal:
    def __init__(self, *arguments, rows=50, **environment):
        self._keyboard, self._device = pty.openpty()
        fcntl.ioctl(self._device, termios.TIOCSWINSZ, struct.pack("4H", rows, 120, 0, 0))
        self.first_settings = self.settings
        self._output = b""
        self.process = subprocess.Popen(
            [VRAMTRACE, *arguments],
            env={"TERM": "xterm", "LD_LIBRARY_PATH": str(DRIVERS)} | environment,
            stdin=self._device,
            stdout=self._device,
            stderr=self._device,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        os.close(self._keyboard)
        os.close(self._device)

    @property
    def settings(self):
        return termios.tcgetattr(self._device)

    @property
    def output(self):
        return self._output.decode(errors="replace").replace("\r\n", "\n")

    def _read(self, seconds):
        ready = select.select([self._keyboard], [], [], seconds)[0]
        if ready:
            self._output += os.read(self._keyboard, 1 << 16)
        return bool(ready)

    def type(self, keys):
        os.write(self._keyboard, keys.encode())

    def wait_for_frame(self, pattern):
        """The text of the first whole frame, from the latest on, that matches."""
        for _ in range(TIMEOUT_SECONDS * 100):
            frames = self._output.split(b"\x1b[H")[-2:]
            frame = ESCAPE.sub("", frames[0].decode(errors="replace")).replace("\r", "")
            if len(frames) == 2 and re.search(pattern, frame):
                return frame
            assert self._read(TIMEOUT_SECONDS), frame
        raise AssertionError(frame)

    def finish(self, status=0):
        for _ in range(TIMEOUT_SECONDS * 100):
            has_ended = self.process.poll() is not None
            if not self._read(0.01) and has_ended:
                break
        assert self.process.returncode == status, self.output
        return self.output


def on_terminal(*arguments, status=0, **environment):
    with Terminal(*arguments, **environment) as terminal:
        return terminal.finish(status)
