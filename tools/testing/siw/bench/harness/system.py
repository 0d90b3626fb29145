# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Commands with a deadline, and changes that undo themselves."""

import contextlib
import select
import signal
import subprocess
import time
from pathlib import Path
from typing import Callable, Iterator, Union

Word = Union[str, int, Path]
KILL_SECONDS = 5


class Failure(Exception):
    """A step that did not work, in one line."""


class Hang(Failure):
    """A step that passed its deadline."""


def rtc_seconds() -> float:
    """Read real time where the kernel's clock counts instructions.

    That clock leaps ahead whenever the guest waits for one of the host's
    files, so it cannot hold a deadline.
    """
    return float(Path("/sys/class/rtc/rtc0/since_epoch").read_text())


class System:
    """The machine that is measured."""

    def __init__(self, icount: bool, deadline: int) -> None:
        self._now = rtc_seconds if icount else time.monotonic
        self._deadline = deadline

    def wait(self, done: Callable[[], bool], what: str,
             limit: int = 0) -> None:
        """Repeat a test, which itself waits a little, until it holds."""
        limit = limit or self._deadline
        end = self._now() + limit
        while not done():
            if self._now() > end:
                raise Hang(f"{what}: no end after {limit} s")

    def run(self, *words: Word) -> str:
        """Return the output of a command that must succeed in time."""
        process = subprocess.Popen(
            [str(word) for word in words], stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        name = Path(str(words[0])).name
        output = ""

        def ended() -> bool:
            nonlocal output
            with contextlib.suppress(subprocess.TimeoutExpired):
                output = process.communicate(timeout=1)[0].strip()
            return process.returncode is not None

        try:
            self.wait(ended, name)
        finally:
            if process.returncode is None:
                process.kill()
                # One that is stuck in the kernel is left behind.
                with contextlib.suppress(Hang):
                    self.wait(ended, name, KILL_SECONDS)
        if process.returncode == -signal.SIGALRM:
            raise Hang(f"{name}: stalled")
        if process.returncode:
            raise Failure(output.rpartition("\n")[2]
                          or f"{name}: status {process.returncode}")
        return output

    @contextlib.contextmanager
    def meanwhile(self, *words: str) -> Iterator[None]:
        """Keep a command running, from its first line of output on."""
        with subprocess.Popen(words, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE) as process:
            try:
                self.wait(lambda: any(select.select(
                    [process.stdout], [], [], 1)), "the background load")
                if process.poll() is not None:
                    raise Failure("the background load did not start")
                yield
            finally:
                process.kill()

    def store(self, path: Path, text: str) -> None:
        """Write to a kernel file that may block, within the deadline."""
        self.run("sh", "-c", 'printf %s "$1" >"$2"', path.name, text, path)

    @contextlib.contextmanager
    def change(self, command: str, undo: str) -> Iterator[None]:
        """Run one command now and another on leaving; spaces split words."""
        self.run(*command.split())
        try:
            yield
        finally:
            self.run(*undo.split())
