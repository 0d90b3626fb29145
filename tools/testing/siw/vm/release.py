# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Build the released driver and provider, from the project's own history."""

import subprocess
from pathlib import Path

from .build import MAKE, follow_config
from .common import CACHE, SRC, Failure, call, locked, say
from .kernels import Kernel

# The first to have ring ABI 1 and wire 1, which all later releases serve.
COMMIT = "34b24c3356845590e262655b665b791c0b50ca58"
FOLDER = CACHE / "release" / COMMIT[:12]
PARTS = ("Kbuild", "drivers", "include", "tools/siw/provider")


def module_path(kernel: Kernel) -> Path:
    """Return where driver() leaves the module."""
    return FOLDER / kernel.release / "drivers/infiniband/sw/siw/siw.ko"


def provider_path() -> Path:
    """Return what RDMAV_DRIVERS calls the library that provider() builds."""
    return FOLDER / "provider/build/provider/libsiw"


def check_out(folder: Path) -> None:
    """Put the release's source in a folder."""
    archive = subprocess.run(
        ["git", "-c", f"safe.directory={SRC}", "-C", SRC, "archive", COMMIT,
         *PARTS], check=False, stdout=subprocess.PIPE)
    if archive.returncode:
        raise Failure(f"this checkout lacks the release, {COMMIT[:7]}: "
                      "fetch the whole history")
    folder.mkdir(parents=True, exist_ok=True)
    subprocess.run(["tar", "-xC", folder], check=True, input=archive.stdout)


def driver(kernel: Kernel) -> None:
    """Build the module for a kernel, unless it is newer than the kernel."""
    module = module_path(kernel)
    with locked(FOLDER / f"{kernel.release}.lock"):
        if (module.exists() and
                module.stat().st_mtime > kernel.image.stat().st_mtime):
            return
        say(f"Building the released siw.ko for {kernel.release}")
        follow_config(kernel, FOLDER / kernel.release)
        check_out(FOLDER / kernel.release)
        call(*MAKE, "-s", "-C", kernel.headers, f"M={FOLDER / kernel.release}",
             *kernel.make_options.split(), "modules")
        module.touch()


def provider() -> None:
    """Build the provider, once."""
    with locked(FOLDER / "provider.lock"):
        if not (provider_path().parent / "built").exists():
            say("Building the released provider")
            check_out(FOLDER / "provider")
            call(*MAKE, "-s", "-C", FOLDER / "provider/tools/siw/provider")
