# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Build the debug kernel, from the newest stock kernel's source."""

import shutil
from pathlib import Path

from . import kernels, setup
from .build import MAKE
from .common import TOOLS, call, locked, say

CONFIG = TOOLS / "debug.config"
PATCH = TOOLS / "debug.patch"


def apply_patch(source: Path) -> None:
    """Leave the source with this very patch, and no earlier one."""
    applied = source / "applied.patch"
    patch = ("patch", "--batch", "--strip=1", "--directory", source, "--input")
    if applied.exists():
        if applied.read_text() == PATCH.read_text():
            return
        call(*patch, applied, "--reverse")
        applied.unlink()
    # With fuzz, a fix that Linux has gained since would be made twice.
    call(*patch, PATCH, "--forward", "--fuzz=0")
    shutil.copy(PATCH, applied)


def build() -> None:
    """Build it, unless this very configuration has been built."""
    kernel = kernels.load(kernels.DEBUG)
    source, stamp = kernels.DEBUG_DIR / "src", kernels.DEBUG_DIR / "built"
    recipe = CONFIG.read_text() + PATCH.read_text()
    with locked(kernels.DEBUG_DIR / "lock"):
        if stamp.exists() and stamp.read_text() == recipe:
            return
        say("Building the debug kernel: over half an hour on two cores")
        setup.install_slow_packages()
        setup.unpack_source(kernel.stock, source)
        apply_patch(source)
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
        stamp.write_text(recipe)
