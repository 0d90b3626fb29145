# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Share out the selftests among guests, and sum them up."""

import os
from dataclasses import replace
from fnmatch import filter as matching
from multiprocessing.pool import ThreadPool
from typing import Sequence

from . import interop, kernels, tap
from .common import SELFTESTS, Failure, output
from .qemu import Machine
from .session import Session

# These poll at both ends, or race, so each processor needs a core of its own.
BUSY = ("perftest", "programs", "verbs_race")
# This one judges all that ran before it in the same guest.
LAST = "leaks"


def select(wanted: Sequence[str]) -> list[str]:
    """Return the tests that were asked for, or else all."""
    known = [name.removesuffix(".sh") for name in
             output("make", "-s", "-C", SELFTESTS, "list").split()]
    names = []
    for pattern in wanted:
        if not (found := matching(known, pattern.removesuffix(".sh"))):
            raise Failure(f"no test {pattern}; there are: {' '.join(known)}")
        names += found
    return sorted(names or known, key=lambda name: name == LAST)


def run_side_by_side(machines: list[Machine], driver: str, names: list[str],
                     cores_each: int) -> list[Session]:
    """Run tests on each machine, on as many at once as there are cores for."""
    sessions = [Session(machine, driver, names) for machine in machines]
    at_once = max(1, len(os.sched_getaffinity(0)) // cores_each)
    with ThreadPool(at_once) as pool:
        return pool.map(Session.run, sessions)


def run_shared_out(machine: Machine, driver: str,
                   names: list[str]) -> list[Session]:
    """Run tests in as many guests as there are cores, each ending in LAST."""
    # Those that can share their links come first: see run-tests.
    names = sorted((name for name in names if name != LAST), key=lambda name:
                   "lib_verbs" not in (SELFTESTS / f"{name}.sh").read_text())
    count = max(1, min(len(os.sched_getaffinity(0)), len(names)))
    sessions = [Session(replace(machine, suffix=f"-{number + 1}"), driver,
                        [*names[number::count], LAST])
                for number in range(count)]
    with ThreadPool(count) as pool:
        return pool.map(Session.run, sessions)


def run(machines: list[Machine], driver: str, names: list[str]) -> tap.Tally:
    """Run tests on each machine, and count their cases."""
    single = [name for name in names if name != interop.TEST]
    stock = [each for each in machines if each.kernel.name != kernels.DEBUG]
    # Setting tests apart costs a boot, which one kernel alone need not pay.
    busy = [name for name in single if name in BUSY and len(stock) > 1]
    light = [name for name in single if name not in busy]
    sessions = run_side_by_side(stock, driver, light, 1)
    sessions += run_side_by_side(interop.choose(stock), driver, busy,
                                 machines[0].cpus)
    for machine in machines:
        if single and machine not in stock:
            sessions += run_shared_out(machine, driver, single)
    if interop.TEST in names:
        sessions += [interop.run(machine, driver)
                     for machine in interop.choose(machines)]

    total = tap.Tally()
    for session in sessions:
        total.add(session.tally, session.machine.name)
    return total


def conclude(total: tap.Tally) -> int:
    """Print the failures and the closing line, and return the exit status."""
    for failure in total.failures:
        print(f"FAILED {failure}")
    print(total)
    return 1 if total.failures else 0
