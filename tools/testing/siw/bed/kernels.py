# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""The kernels that a guest can boot."""

import json
from dataclasses import dataclass
from pathlib import Path

from .common import CACHE, SUITE

# Each kernel's name, and the Debian suite that it comes from.
SUITES = {"lts": SUITE, "new": f"{SUITE}-backports"}
DEBUG = "debug"
DEBUG_DIR = CACHE / "debug"
# Set-up writes one file here for each kernel that it has installed.
RECORDS = Path("/var/lib/siw/kernels")


@dataclass(frozen=True)
class Kernel:
    """An installed kernel."""

    name: str
    release: str  # as in uname -r
    version: str  # of its Debian packages

    # More words for its command line, and for building the driver.
    arguments = ""
    make_options = ""
    slowdown = 1  # stretches the tests' deadlines

    @property
    def stock(self) -> "Kernel":
        """Debian's build of the same source."""
        return self

    @property
    def modules(self) -> Path:
        """What a guest has as /usr/lib/modules."""
        return Path("/usr/lib/modules")

    @property
    def image(self) -> Path:
        """The file to boot."""
        return Path(f"/boot/vmlinuz-{self.release}")

    @property
    def headers(self) -> Path:
        """The folder to build modules against."""
        return Path(f"/usr/lib/modules/{self.release}/build")

    @property
    def source(self) -> Path:
        """The few parts of its source tree that set-up unpacks."""
        return CACHE / "source" / self.release

    @property
    def peer(self) -> Path:
        """Linux's own siw, built for this kernel."""
        return self.source / "drivers/infiniband/sw/siw/siw.ko"


class DebugKernel(Kernel):
    """The newest kernel with debug.config; its files stay in the cache."""

    arguments = "kmemleak=on debug_objects kunit.autorun=0"
    make_options = "GCOV_PROFILE=y CONFIG_RDMA_SIW_KUNIT_TEST=y"
    slowdown = 6

    @property
    def stock(self) -> Kernel:
        return load("new")

    @property
    def modules(self) -> Path:
        return DEBUG_DIR / "lib/modules"

    @property
    def image(self) -> Path:
        return self.headers / "arch/x86/boot/bzImage"

    @property
    def headers(self) -> Path:
        return DEBUG_DIR / "obj"


def load(name: str) -> Kernel:
    """Return the kernel of that name."""
    if name == DEBUG:
        new = load("new")
        return DebugKernel(DEBUG, new.release.partition("+")[0], new.version)
    return Kernel(**json.loads((RECORDS / name).read_text()))
