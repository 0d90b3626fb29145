# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Build the driver, its provider and the selftests, outside the source."""

import os
import shutil
from pathlib import Path

from .common import SELFTESTS, SRC, TOOLS, Word, build_dir, call, locked
from .kernels import Kernel

MAKE = ("make", f"-j{os.cpu_count()}")
TEST_MODULES = (SELFTESTS / "ulp/kmod", TOOLS / "bench/floor")


def link_sources(folder: Path) -> None:
    """Mirror the modules' sources as links: 6.12 builds only in place."""
    for link in list(folder.rglob("*")):
        if link.is_symlink() and not link.exists():
            link.unlink()
    tops = (SRC / "drivers", SRC / "include", *TEST_MODULES)
    for source in (file for top in tops for file in top.rglob("*")):
        link = folder / source.relative_to(SRC)
        if not link.is_symlink() and (source.suffixes in ([".c"], [".h"]) or
                                      source.name in ("Kbuild", "Makefile")):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.symlink_to(source)


def follow_config(kernel: Kernel, folder: Path) -> None:
    """Start afresh if the kernel's options have changed: kbuild may not."""
    config, copy = (kernel.headers / ".config").read_text(), folder / "config"
    if not copy.exists() or copy.read_text() != config:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        copy.write_text(config)


def kbuild(kernel: Kernel, folder: Path) -> list[Word]:
    """Prepare a folder, and return the command that builds the modules."""
    follow_config(kernel, folder)
    link_sources(folder)
    # One run of kbuild makes the driver and the tests' modules.
    (folder / "Kbuild").unlink(missing_ok=True)
    (folder / "Kbuild").write_text(f"include {SRC}/Kbuild\n" + "".join(
        f"obj-m += {each.relative_to(SRC)}/\n" for each in TEST_MODULES))
    return [*MAKE, "-C", kernel.headers, f"M={folder}",
            *kernel.make_options.split(), "modules"]


def module_path(kernel: Kernel) -> Path:
    """Return where driver() leaves the module."""
    return build_dir() / kernel.release / "drivers/infiniband/sw/siw/siw.ko"


def driver(kernel: Kernel) -> None:
    """Bring the driver, and the tests' modules, up to date."""
    with locked(build_dir() / f"{kernel.release}.lock"):
        call(*kbuild(kernel, build_dir() / kernel.release), "-s")


def provider_path() -> Path:
    """Return what RDMAV_DRIVERS calls the provider that programs() builds."""
    return build_dir() / "provider/libsiw"


def selftests_path() -> Path:
    """Return the folder that programs() builds the C tests in."""
    return build_dir() / "selftests"


def programs() -> None:
    """Bring the provider and the compiled tests up to date."""
    with locked(build_dir() / "selftests.lock"):
        call(*MAKE, "-s", "-C", SRC / "tools/siw/provider",
             f"O={provider_path().parent}", "CFLAGS=-O2 -g -Werror")
        call(*MAKE, "-s", "-C", SELFTESTS, f"OUTPUT={selftests_path()}",
             "TEST_GEN_MODS_DIR=", "USERCFLAGS=-Werror", "msg=")
        call(*MAKE, "-s", "-C", TOOLS / "programs", f"O={selftests_path()}")
