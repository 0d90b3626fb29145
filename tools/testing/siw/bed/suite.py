# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Run the selftests in guests, and sum them up."""

import os
import re
import sys
import time
from multiprocessing.pool import ThreadPool
from typing import Sequence

from . import job, tap
from .common import SELFTESTS, Failure, output
from .qemu import Machine

END = re.compile(r"(.*)siw-test-exit (\d+)")
RUN_EACH = f"""
cd {SELFTESTS}
for test; do
    echo "selftest: $test" >/dev/kmsg
    "./$test.sh"
    echo "siw-test-exit $?"
done
"""


def select(wanted: Sequence[str]) -> list[str]:
    """Return the tests that were asked for, or else all."""
    known = [name.removesuffix(".sh") for name in
             output("make", "-s", "-C", SELFTESTS, "list").split()]
    names = [name.removesuffix(".sh") for name in wanted]
    for name in names:
        if name not in known:
            raise Failure(f"no test {name}; there are: {' '.join(known)}")
    return names or known


def deadline() -> int:
    """Return the seconds that one test may take, as kselftest would."""
    found = re.search(r"^timeout=(\d+)", (SELFTESTS / "settings").read_text(),
                      re.MULTILINE)
    if not found:
        raise Failure("the selftests' settings file has no timeout")
    return int(found[1])


class Session:
    """Some tests on one kernel."""

    def __init__(self, machine: Machine, driver: str,
                 names: Sequence[str]) -> None:
        self.machine = machine
        self.tally = tap.Tally()
        self._driver = driver
        self._left = list(names)
        self._lines: list[str] = []
        self._start = time.monotonic()

    def _show(self, text: str) -> None:
        """Print in one write, as other sessions print too."""
        sys.stdout.write(f"[{self.machine.kernel.name}] {text}\n")
        sys.stdout.flush()

    def _end_test(self, tally: tap.Tally) -> None:
        """Record the running test, and move on to the next."""
        name, now = self._left.pop(0), time.monotonic()
        self._show(f"{name}: {tally} in {now - self._start:.0f} s")
        self.tally.add(tally, name)
        self._lines, self._start = [], now

    def _read(self, line: str) -> bool:
        """Take a line of output; return whether it ended a test."""
        end = END.fullmatch(line)
        if text := end[1] if end else line:
            self._lines.append(text)
            self._show(f"{self._left[0]}: {text}")
        if end:
            self._end_test(tap.judge(self._lines, int(end[2])))
        return bool(end)

    def run(self) -> "Session":
        """Run the tests in one boot, and boot again only after a crash."""
        self._start = time.monotonic()
        while self._left:
            result = job.run(self.machine, self._driver,
                             ["bash", "-c", RUN_EACH, "tests", *self._left],
                             deadline(), self._read)
            if result.problem:
                self._show(result.report())
                self.tally.failures.append(result.problem)
            if self._left:
                self._end_test(tap.judge(self._lines, None))
        return self


def run(machines: Sequence[Machine], driver: str,
        names: list[str]) -> tap.Tally:
    """Run tests on each machine, and count their cases."""
    sessions = [Session(machine, driver, names) for machine in machines]
    total = tap.Tally()
    # Programs that poll crawl when a guest's processors share a core.
    at_once = max(1, len(os.sched_getaffinity(0)) // machines[0].cpus)
    with ThreadPool(at_once) as pool:
        for session in pool.imap(Session.run, sessions):
            total.add(session.tally, session.machine.kernel.name)
    return total


def conclude(total: tap.Tally) -> int:
    """Print the failures and the closing line, and return the exit status."""
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(total)
    return 1 if total.failures else 0
