# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Build the debug kernel, from the newest stock kernel's source."""

import shutil

from . import kernels, setup
from .build import MAKE
from .common import TOOLS, call, locked, say

CONFIG = TOOLS / "debug.config"


def build() -> None:
    """Build it, unless this very configuration has been built."""
    kernel = kernels.load(kernels.DEBUG)
    source, stamp = kernels.DEBUG_DIR / "src", kernels.DEBUG_DIR / "built"
    with locked(kernels.DEBUG_DIR / "lock"):
        if stamp.exists() and stamp.read_text() == CONFIG.read_text():
            return
        say("Building the debug kernel: over half an hour on two cores")
        setup.install_slow_packages()
        setup.unpack_source(kernel.stock, source)
        make = (*MAKE, "-s", "-C", source, f"O={kernel.headers}")
        # Kbuild rebuilds only what an option has changed for.
        call(*make, "tinyconfig")
        call(source / "scripts/kconfig/merge_config.sh", "-Q", "-m",
             "-O", kernel.headers, kernel.headers / ".config", CONFIG)
        call(*make, "olddefconfig")
        call(*make, "bzImage", "modules")
        shutil.rmtree(kernel.modules, ignore_errors=True)
        call(*make, f"MODLIB={kernel.modules / kernel.release}",
             f"INSTALL_MOD_PATH={kernel.modules.parents[1]}",
             "modules_install")
        stamp.write_text(CONFIG.read_text())
