# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Build, boot and test the driver in a throwaway guest."""

import argparse
import os
import random
import shlex
import signal
import subprocess
import sys
from functools import partial

from . import (build, catalog, coverage, host, job, kernels, kvm, lint,
               packaging, pair, plan, release, setup, suite, uml_build)
from .common import SOAK, TOOLS, Failure, say
from .machine import Machine
from .session import Settings

PACKAGING_SECONDS = 60
DAY = 24 * 60 * 60
SHELL = "setsid --wait --ctty bash <>$SIW_TERMINAL >&0 2>&0; true"


def parse() -> argparse.Namespace:
    """Read the command line."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(icount=False, timeout=600, build=True, pair=False,
                        profile=False)
    add = parser.add_subparsers(dest="action", required=True).add_parser
    guest = argparse.ArgumentParser(add_help=False)
    guest.add_argument("--kernel", choices=kernels.NAMES,
                       help="default: new, but native for most tests")
    guest.add_argument("--icount", action="store_true",
                       help="make the guest's clock count instructions")
    guest.add_argument("--driver", choices=job.DRIVERS, default="ours",
                       help="what 'modprobe siw' loads (default: ours)")
    guest.add_argument("--cpus", type=int, metavar="N",
                       help="default: 2 in QEMU without --icount, else 1")

    add("setup", help="fill the cache, as every other action does first")
    chroot = add("chroot", help="run a command in the Debian root, no guest")
    chroot.add_argument("--slow-packages", action="store_true",
                        help="first install those in packages-slow")
    chroot.add_argument("command", nargs="+")
    run = add("run", parents=[guest], help="run a command in a guest")
    run.add_argument("--timeout", type=float, default=600, metavar="S",
                     help="seconds until it counts as hung (default: 600)")
    run.add_argument("--no-build", dest="build", action="store_false",
                     help="build neither the driver nor the selftests")
    run.add_argument("--pair", action="store_true",
                     help="in two guests on one cable; show the client's")
    run.add_argument("--profile", action="store_true",
                     help="load the benchmark's profiler into QEMU")
    run.add_argument("command", nargs="+")
    add("shell", parents=[guest], help="open a shell in a guest")
    add("demo", parents=[guest], help="show the driver at work")
    test = add("test", parents=[guest], help="run the selftests")
    test.add_argument("--all", action="store_true",
                      help="add the slow cases and the debug kernel")
    test.add_argument("--coverage", action="store_true",
                      help="on the debug kernel, and report line coverage")
    test.add_argument("--case", help="only this case; a script stops after it")
    test.add_argument("names", nargs="*", metavar="NAME[@TAG]...",
                      help="a test, a topic or a shell pattern; the tags are "
                      "iwarp, roce, stock, ours and released")
    add("lint", help="run the linters")
    return parser.parse_args()


def prepare(options: argparse.Namespace, name: str) -> Machine:
    """Build what a guest needs on the named kernel, and describe it."""
    kernel = kernels.load(name)
    if isinstance(kernel, kernels.NativeKernel):
        uml_build.build(kernel)
    if options.build and options.driver != "linux":
        say(f"Building siw.ko for {kernel.release}")
        build.driver(kernel)
    if options.driver == "release":
        release.driver(kernel)
        release.provider()
    if options.build:
        build.programs()
    qemu = name in kernels.SUITES
    if options.icount and not qemu:
        raise Failure("only QEMU counts instructions: choose lts or new")
    cpus = 2 if qemu and not options.icount else 1
    return Machine(kernel, cpus=options.cpus or cpus,
                   kvm=qemu and not options.icount and kvm.works(),
                   icount=options.icount, profile=options.profile,
                   terminal=options.action == "shell")


def run_in_guest(options: argparse.Namespace, command: list[str],
                 timeout: float) -> int:
    """Show a command's output, and return its status."""
    machine = prepare(options, options.kernel or "new")
    say(f"Booting Linux {machine.kernel.release}")
    run = pair.run_on_both if options.pair else job.run
    result = run(machine, options.driver, command, timeout,
                 lambda line: print(line, flush=True))
    if result.problem:
        print(result.report(), file=sys.stderr)
        return 1
    return result.status or 0


def guest_tasks(options: argparse.Namespace,
                runs: list[plan.Run]) -> list[suite.Task]:
    """Build what the runs need, and divide them among guests."""
    if any(run.slow for run in runs):
        setup.install_slow_packages()
        os.environ["SIW_LINUX_SELFTESTS"] = str(uml_build.selftests())
    if any(test.provider == catalog.RELEASED
           for run in runs for test in run.tests):
        release.provider()
    machines = {name: prepare(options, name)
                for name in dict.fromkeys(run.kernel for run in runs)}
    tasks: list[suite.Task] = []
    for run in runs:
        settings = Settings(machines[run.kernel], options.driver, run.slow,
                            options.case)
        tasks += suite.tasks_for(settings, run.tests, len(tasks) + 1)
    return tasks


def run_tests(options: argparse.Namespace) -> int:
    """Run the chosen tests on the chosen kernels, and return the status."""
    names = [name for name in options.names if name not in packaging.NAMES]
    packages = [name for name in options.names if name in packaging.NAMES]
    if not (options.names or options.coverage) and options.driver == "ours":
        packages = list(packaging.QUICK)
    if SOAK:
        os.environ.setdefault("SIW_SEED", str(random.randrange(1, 1 << 31)))
    kernel = kernels.DEBUG if options.coverage else options.kernel
    runs = (plan.make(names, kernel, options.all or options.coverage)
            if names or not options.names else [])
    if not (packages or any(run.tests for run in runs)):
        raise Failure("SIW_TYPE and SIW_PROVIDER leave no test to run")
    measure = options.coverage or (
        options.all and not names
        and any(run.kernel == kernels.DEBUG for run in runs))
    if measure:
        coverage.forget()

    tasks = guest_tasks(options, runs)
    if packages:
        stock = [kernel] if kernel else list(kernels.SUITES)
        tasks.append(suite.Task(partial(packaging.run, packages, stock),
                                PACKAGING_SECONDS, suite.SLOTS_PER_CORE))
    total = suite.run_tasks(tasks)
    if measure and not coverage.report():
        total.fail(f"line coverage is below {coverage.GOAL}%")
    return suite.conclude(total)


def act(options: argparse.Namespace) -> int:
    """Do what was asked, inside the Debian root."""
    setup.complete()
    if options.action == "chroot":
        if options.slow_packages:
            setup.install_slow_packages()
        return subprocess.call(options.command)
    if options.action == "run":
        return run_in_guest(options, options.command, options.timeout)
    if options.action == "demo":
        return run_in_guest(options, [f"{TOOLS}/demo"], options.timeout)
    if options.action == "shell":
        return run_in_guest(options, ["sh", "-c", SHELL], DAY)
    if options.action == "test":
        return run_tests(options)
    if options.action == "lint":
        return lint.run()
    return 0


def main() -> int:
    """Enter the Debian root, then act."""
    options = parse()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if "SIW_INSIDE" in os.environ:
            return act(options)
        return host.enter(sys.argv[1:])
    except subprocess.CalledProcessError as error:
        sys.exit(f"guest: failed: {shlex.join(map(str, error.cmd))}")
    except (Failure, FileNotFoundError) as error:
        sys.exit(f"guest: {error}")
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
