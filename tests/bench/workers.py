"""Long-lived processes that each time one short batch on request.

A worker prints its pid and the device's name, answers each line on stdin with the nanoseconds per operation
of one batch, and ends when stdin does. Since all stay alive, traced and untraced batches can alternate within
milliseconds, and drift in the machine's speed falls on both alike.
"""

import os
import select
import signal
import subprocess
import time

PATIENCE_SECONDS = 300


class Worker:
    def __init__(self, folder, launcher, command, environment):
        self.folder = folder
        # Named pipes, because a profiler may keep its child's stdin and stdout for itself.
        pipes = [folder / "requests", folder / "replies"]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.requests, self.replies = (pipe.open("r+b", buffering=0) for pipe in pipes)
        redirect = ["sh", "-c", 'exec "$@" <"$0/requests" >"$0/replies"', folder]
        with (folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [*launcher, *redirect, *command],
                env=os.environ | environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    def wait_until_ready(self):
        pid, self.device = self.receive().split(maxsplit=1)
        self.pid = int(pid)

    def pin(self):
        """Puts the timed thread on the core that all workers use. A profiler's own threads stay free."""
        os.sched_setaffinity(self.pid, {max(os.sched_getaffinity(0))})

    def send(self, request):
        self.requests.write(f"{request}\n".encode())

    def receive(self):
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not select.select([self.replies], [], [], 0.2)[0]:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self.failure("gave no answer")
        return self.replies.readline().decode().strip()

    def failure(self, what):
        return RuntimeError(f"{self.folder.name} {what}:\n{(self.folder / 'log').read_text()[-2000:]}")

    def kill(self):
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()


def finish(workers):
    """Lets the workers end together, so that their tools write out what they recorded."""
    for worker in workers:
        worker.requests.close()
    for worker in workers:
        worker.process.wait(PATIENCE_SECONDS)
