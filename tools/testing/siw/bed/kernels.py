# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""The kernels that a guest can boot."""

import json
from dataclasses import dataclass
from pathlib import Path

from .common import CACHE, SUITE

# Each kernel's name, and the Debian suite that it comes from.
SUITES = {"lts": SUITE, "new": f"{SUITE}-backports"}
# Set-up writes one file here for each kernel that it has installed.
RECORDS = Path("/var/lib/siw/kernels")


@dataclass(frozen=True)
class Kernel:
    """An installed kernel."""

    name: str
    release: str  # as in uname -r
    version: str  # of its Debian packages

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


def load(name: str) -> Kernel:
    """Return the installed kernel of that name."""
    return Kernel(**json.loads((RECORDS / name).read_text()))
