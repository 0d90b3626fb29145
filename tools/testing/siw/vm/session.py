# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Run some tests in one guest, and count their cases."""

import os
import re
import shlex
import sys
import time
from dataclasses import dataclass
from typing import Optional, Sequence

from . import coverage, job, kernels, release, tap
from .catalog import RELEASED, Test
from .common import SELFTESTS, SOAK, TOOLS, Failure
from .machine import Machine

END = re.compile(r"(.*)siw-test-exit (\d+)")
SOAK_SECONDS = 2 * 60 * 60
# These change what a test does, so the command that repeats one has them too.
REPEATED_VARIABLES = ("SIW_SOAK", "SIW_SEED", "SIW_MTU")


@dataclass(frozen=True)
class Settings:
    """How the tests of a guest are run."""

    machine: Machine
    driver: str
    slow: bool
    case: Optional[str] = None

    @property
    def deadline(self) -> int:
        """The seconds that one test may take, as in kselftest."""
        if SOAK:
            return SOAK_SECONDS
        found = re.search(r"^timeout=(\d+)",
                          (SELFTESTS / "settings").read_text(), re.MULTILINE)
        if not found:
            raise Failure("the selftests' settings file has no timeout")
        return int(found[1]) * self.machine.kernel.slowdown

    def title(self, test: Test) -> str:
        """Return the name under which a test's time is shown and kept."""
        return (f"[{self.machine.kernel.name}] {test}"
                + (f" {self.case}" if self.case else "")
                + (" (slow)" if self.slow else ""))

    def command(self, test: Test, *variables: str) -> list[str]:
        """Return the guest's command for a test, with further variables."""
        provider = [f"SIW_PROVIDER={test.provider}"]
        if test.provider == RELEASED:
            provider = ["SIW_PROVIDER=ours",
                        f"SIW_PROVIDER_PATH={release.provider_path()}"]
        return ["env", f"SIW_SLOW={int(self.slow)}", *provider,
                f"SIW_TYPE={test.link_type}", *variables, str(test.program),
                *([self.case] if self.case else [])]

    def repeat(self, tests: Sequence[Test], case: Optional[str] = None) -> str:
        """Return the user's command that runs some tests in this way."""
        words = [f"{name}={os.environ[name]}" for name in REPEATED_VARIABLES
                 if name in os.environ]
        words += ["SIW_SLOW=1"] if self.slow else []
        words += [str(TOOLS.relative_to("/src") / "guest"), "test",
                  f"--kernel={self.machine.kernel.name}"]
        words += [f"--driver={self.driver}"] if self.driver != "ours" else []
        words += ["--icount"] if self.machine.icount else []
        if self.machine.cpus != (1 if self.machine.native else 2):
            words.append(f"--cpus={self.machine.cpus}")
        words += ["--case", case] if case else []
        return shlex.join([*words, *map(str, tests)])


class Session:
    """Some tests in one guest."""

    def __init__(self, settings: Settings, tests: Sequence[Test],
                 wrapper: Sequence[str] = ()) -> None:
        """The wrapper is a command that runs its further arguments."""
        self.tally = tap.Tally()
        self._settings = settings
        self._wrapper = list(wrapper)
        if settings.machine.kernel.name == kernels.DEBUG:
            self._wrapper[:0] = coverage.RECORD
        self._tests = list(tests)
        self._left = list(tests)
        self._lines: list[str] = []
        self._start = time.monotonic()

    def command(self, test: Test) -> list[str]:
        """Return the guest's command for one of the tests."""
        return self._settings.command(test)

    def show(self, text: str) -> None:
        """Print in one write, as other sessions print too."""
        sys.stdout.write(f"[{self._settings.machine.name}] {text}\n")
        sys.stdout.flush()

    def fail(self, problem: str, tests: Sequence[Test]) -> None:
        """Record a failure of the guest, which one of the tests caused."""
        self.tally.failures.append(tap.Failed(
            f"[{self._settings.machine.name}] {problem}",
            repeat=self._settings.repeat(tests)))

    def _end_test(self, status: Optional[int]) -> None:
        """Record the running test, and move on to the next."""
        test, now = self._left.pop(0), time.monotonic()
        tally = tap.judge(self._lines, status)
        self.show(f"{test}: {tally} in {now - self._start:.0f} s")
        label = f"[{self._settings.machine.kernel.name}] {test}"
        tally.seconds[self._settings.title(test)] = now - self._start
        for failed in tally.failures:
            failed.repeat = self._settings.repeat([test], failed.case)
        self.tally.add(tally, label)
        self._lines, self._start = [], now

    def _read(self, line: str) -> bool:
        """Take a line of output; return whether it ended a test."""
        end = END.fullmatch(line)
        if text := end[1] if end else line:
            self._lines.append(text)
            self.show(f"{(self._left or self._tests[-1:])[0]}: {text}")
        if end:
            self._end_test(int(end[2]))
        return bool(end)

    def _script(self) -> str:
        """Return the script that runs the remaining tests."""
        return "".join(
            f"echo selftest: {test} >/dev/kmsg\n"
            f"{shlex.join(self.command(test))}\n"
            "echo siw-test-exit $?\n" for test in self._left)

    def _suspects(self, result: job.Result) -> list[Test]:
        """Return the test that ran when the kernel's trouble began."""
        running = self._left[:1] or self._tests
        for line in result.log:
            if job.TROUBLE.search(line):
                break
            running = [test for test in self._tests
                       if line.endswith(f"selftest: {test}")] or running
        return running

    def run(self) -> tap.Tally:
        """Run the tests in one boot, and boot again only after a crash."""
        self._start = time.monotonic()
        while self._left:
            result = job.run(self._settings.machine, self._settings.driver,
                             [*self._wrapper, "bash", "-c", self._script()],
                             self._settings.deadline, self._read)
            if result.problem:
                self.show(result.report())
                self.fail(result.problem, self._suspects(result))
            if self._left:
                self._end_test(None)
        return self.tally
