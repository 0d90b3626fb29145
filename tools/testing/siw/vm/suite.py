# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Spread the tests over guests that run side by side, and sum them up."""

import json
import os
import queue
from dataclasses import dataclass, replace
from functools import partial
from multiprocessing.pool import ThreadPool
from typing import Callable, Sequence

from . import catalog, kernels, pair, tap
from .catalog import Test
from .common import CACHE, SOAK, locked
from .session import Session, Settings

# A user-mode guest often waits, and takes one slot. QEMU takes a whole core.
SLOTS_PER_CORE = 3
# How much work is worth a boot, on user-mode Linux and in QEMU.
NATIVE_BATCH_SECONDS = 60
QEMU_BATCH_SECONDS = 300
# How long each test took when it last ran, and guesses for one that never has.
TIMES = CACHE / "test-times.json"
GUESSED_SECONDS = {"ulp": 20, "programs": 20, "stress": 15}
DEFAULT_SECONDS = 5
QEMU_SLOWDOWN = 5
SLOWEST_SHOWN = 10
# These wait for all namespaces to go, and a closing socket keeps its own.
ALONE = ("admin/net_exclusive", "programs/linux_selftests")
# This judges all that ran before it in the same guest of the debug kernel.
LAST = "stress/leaks"


@dataclass(frozen=True)
class Task:
    """Work that can run beside other work."""

    run: Callable[[], tap.Tally]
    seconds: float
    slots: int


def recorded_times() -> dict[str, float]:
    """Return the seconds that tests took in earlier runs."""
    with locked(TIMES.with_suffix(".lock")):
        return dict(json.loads(TIMES.read_text())) if TIMES.exists() else {}


def record_times(seconds: dict[str, float]) -> None:
    """Keep the times of this run, to plan the next."""
    text = json.dumps(recorded_times() | seconds)
    with locked(TIMES.with_suffix(".lock")):
        pending = TIMES.with_suffix(".new")
        pending.write_text(text)
        pending.replace(TIMES)


def batches(seconds: dict[Test, float], length: float) -> list[list[Test]]:
    """Group tests, longest first, into guests that run for about so long."""
    groups: list[list[Test]] = []
    for test in sorted(seconds, key=lambda each: -seconds[each]):
        if not groups or sum(seconds[each] for each in groups[-1]) >= length:
            groups.append([])
        groups[-1].append(test)
    return groups


def tasks_for(settings: Settings, tests: list[Test], first: int) -> list[Task]:
    """Divide one kernel's tests among guests, numbered from first on."""
    machine, known = settings.machine, recorded_times()
    kernel = machine.kernel
    last = [test for test in catalog.everything() if test.path == LAST
            and kernel.name == kernels.DEBUG and not settings.case]
    seconds = {test: known.get(
        settings.title(test),
        GUESSED_SECONDS.get(test.source.parent.name, DEFAULT_SECONDS)
        * (kernel.slowdown if machine.native else QEMU_SLOWDOWN))
        for test in tests if test not in last or tests == last}
    apart = [test for test in seconds
             if SOAK or pair.needs_peer(test) or test.path in ALONE]
    # The search for leaks makes a guest of the debug kernel dearer.
    length = (NATIVE_BATCH_SECONDS * kernel.slowdown ** 2 if machine.native
              else QEMU_BATCH_SECONDS)
    groups = [[test] for test in apart] + batches(
        {test: seconds[test] for test in seconds if test not in apart}, length)

    tasks = []
    for number, group in enumerate(groups, first):
        own = replace(settings, machine=replace(machine, suffix=f"-{number}"))
        slots = 1 if machine.native and machine.cpus == 1 else SLOTS_PER_CORE
        run: Callable[[], tap.Tally]
        if pair.needs_peer(group[0]):
            run, slots = partial(pair.run_test, own, group[0]), 2 * slots
        else:
            run = Session(own, group if group == last else group + last).run
        tasks.append(Task(run, sum(seconds[test] for test in group), slots))
    return tasks


def run_tasks(tasks: Sequence[Task]) -> tap.Tally:
    """Run as many tasks at once as there are slots for.

    Those that need the most slots start first, since gathering slots for one
    later would leave them idle. Among equals, the longest start first.
    """
    free = capacity = SLOTS_PER_CORE * len(os.sched_getaffinity(0))
    freed: "queue.SimpleQueue[int]" = queue.SimpleQueue()

    def run(task: Task, slots: int) -> tap.Tally:
        try:
            return task.run()
        finally:
            freed.put(slots)

    total, results = tap.Tally(), []
    with ThreadPool(capacity) as pool:
        for task in sorted(tasks,
                           key=lambda each: (-each.slots, -each.seconds)):
            slots = min(task.slots, capacity)
            while free < slots:
                free += freed.get()
            free -= slots
            results.append(pool.apply_async(run, (task, slots)))
        for result in results:
            total.add(result.get())
    # A soak's tests take minutes each, whatever they take in other runs.
    if not SOAK:
        record_times(total.seconds)
    return total


def conclude(total: tap.Tally) -> int:
    """Print the slowest tests, the failures and the count; return a status."""
    print("The slowest tests:")
    for name, seconds in sorted(total.seconds.items(),
                                key=lambda item: -item[1])[:SLOWEST_SHOWN]:
        print(f"{seconds:6.0f} s  {name}")
    for failed in total.failures:
        print(f"FAILED {failed.text}")
        if failed.repeat:
            print(f"    To repeat it: {failed.repeat}")
    print(total)
    return 1 if total.failures else 0
