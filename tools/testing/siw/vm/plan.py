# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Decide which tests run on which kernel. The patterns are as for T=."""

import os
from dataclasses import dataclass
from typing import Optional, Sequence

from . import catalog
from .catalog import Test
from .kernels import DEBUG, NATIVE, SUITES

# The stock kernel for what user-mode Linux cannot run.
QEMU = "new"
# A quick test of every topic, for each stock kernel.
STOCK = (
    "verbs/cq@iwarp@ours", "verbs/cq@roce@stock", "verbs/rping@iwarp@stock",
    "iwarp/bad_handshake", "roce/datagram@rxe", "admin/link@iwarp",
    "ulp/srp@iwarp", "stress/churn_connect@iwarp",
    "programs/ext_old_driver")
# On user-mode Linux, a process with this much scattered memory can fault for
# ever.
QEMU_ONLY = ("verbs/huge",)
# User-mode Linux never runs two threads of a process at once, and cannot
# unplug a processor or trace functions. A full run repeats these in QEMU.
ALSO_IN_QEMU = (
    "verbs/race@stock", "verbs/ext_doorbell", "verbs/ext_atomic",
    "verbs/odp_change@ours", "roce/queueing",
    "stress/churn_connect", "stress/churn_removal", "stress/churn_roce",
    "stress/churn_scale")
# A quick run leaves these out.
SLOW_ONLY = ("ulp/nvme_swap", "ulp/rds", "verbs/huge@ours",
             "programs/exporter", "programs/linux_selftests", "programs/mpi",
             "iwarp/close@ours", "programs/perftest@ours",
             "programs/interop@ours", "programs/middleware@ours",
             "programs/pyverbs@iwarp", "verbs/inject@ours", "verbs/rping@ours")
# On the type siw_roce, it also leaves out these, which it runs on type rxe.
# A full run leaves out their slow cases, if they use the stock provider.
SLOW_ON_ROCE = ("admin/net_exclusive", "admin/pods*", "programs/*", "ulp",
                "stress/churn_removal", "verbs/huge", "verbs/rdmacm")
# With the stock provider on siw_roce, a quick run has only these of the tests
# that it also runs on type rxe.
QUICK_ON_STOCK_ROCE = ("admin/link", "admin/port", "verbs/cq", "verbs/device",
                       "verbs/transfer")
# A full run leaves these out: each takes minutes, and the test's other two
# variants cover both transports and both of their providers.
BY_NAME_ONLY = ("verbs/huge@iwarp@ours", "verbs/huge@roce@stock",
                "verbs/huge@rxe")
# On the debug kernel, swapping over the network stalls, even with nvme-tcp.
# Linux's selftests are all slow, and would get a guest just to be skipped.
NOT_ON_DEBUG = ("ulp/nvme_swap", "programs/linux_selftests")
# The debug kernel runs the slow cases of these alone.
SLOW_ON_DEBUG = ("admin/[ln]*", "admin/port*", "admin/pods_changes", "iwarp",
                 "roce", "ulp/rds", "verbs/device")
# With the released provider, or for "interop" with the release as the peer.
WITH_RELEASE = ("verbs/ext_immediate@iwarp@released", "interop@iwarp@released",
                "verbs/rping@roce@released")
WITH_RELEASE_SLOW = tuple(f"{name}@released" for name in (
    "direct_programs@iwarp", "ext_atomic", "ext_doorbell", "ext_immediate",
    "ext_memory", "ext_programs@iwarp", "interop", "roce/datagram", "rping",
    "verbs/cq", "verbs/srq", "verbs/transfer"))


@dataclass(frozen=True)
class Run:
    """Some tests for one kernel."""

    kernel: str
    tests: list[Test]
    slow: bool = False


def repeats_rxe(test: Test, tests: list[Test]) -> bool:
    """Tell whether a test is for siw_roce, and runs on the type rxe too."""
    return test.link_type == "siw_roce" and any(
        other.path == test.path and other.link_type == "rxe"
        for other in tests)


def is_quick(test: Test, tests: list[Test]) -> bool:
    """Tell whether one of the tests belongs in a quick run."""
    if test.matches(*SLOW_ONLY):
        return False
    if not repeats_rxe(test, tests):
        return True
    if test.provider == "stock":
        return test.matches(*QUICK_ON_STOCK_ROCE)
    return not test.matches(*SLOW_ON_ROCE)


def default_tests(slow: bool) -> list[Test]:
    """Return the tests of a run that names none."""
    tests = catalog.select(["*", *(WITH_RELEASE_SLOW if slow
                                   else WITH_RELEASE)])
    if slow:
        return [test for test in tests if not test.matches(*BY_NAME_ONLY)]
    return [test for test in tests if is_quick(test, tests)]


def on_debug(tests: list[Test], slow: bool) -> list[Run]:
    """Give the debug kernel the slow cases that it can afford."""
    # The stock provider on siw_roce reaches no code that the others do not.
    tests = [test for test in tests if not test.matches(*NOT_ON_DEBUG)
             and not (test.provider == "stock" and repeats_rxe(test, tests))]
    in_full = [test for test in tests if slow and test.matches(*SLOW_ON_DEBUG)]
    return [Run(DEBUG, in_full, slow),
            Run(DEBUG, [test for test in tests if test not in in_full])]


def make(names: Sequence[str], kernel: Optional[str], full: bool) -> list[Run]:
    """Plan "make test", or "make test-all" if full is set."""
    slow = full or os.environ.get("SIW_SLOW") == "1"
    tests = catalog.select(names) if names else default_tests(slow)
    in_qemu = [test for test in tests if test.is_among(*QEMU_ONLY)]
    in_uml = [test for test in tests if test not in in_qemu]
    if kernel in SUITES or kernel and names and not full:
        return [Run(str(kernel), tests, slow)]
    if kernel == DEBUG:
        return on_debug(in_uml, slow)
    if kernel:
        return [Run(kernel, in_uml, slow)]

    brief = [test for test in in_uml if slow and not names
             and test.provider == "stock" and test.matches(*SLOW_ON_ROCE)
             and not test.matches(*SLOW_ONLY) and repeats_rxe(test, in_uml)]
    runs = [Run(NATIVE, [test for test in in_uml if test not in brief], slow),
            Run(NATIVE, brief), Run(QEMU, in_qemu, slow)]
    if not names:
        sample = [test for test in in_uml if test.matches(*STOCK)]
        runs += [Run(name, sample) for name in SUITES]
    if full:
        runs += on_debug(in_uml, slow)
        runs.append(Run(QEMU, [
            test for test in in_uml if test.matches(*ALSO_IN_QEMU)
            and (names or not test.matches(*STOCK))]))
    return [run for run in runs if run.tests]
