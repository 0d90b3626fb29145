# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Paths inside the Debian root, and helpers that every part uses."""

import contextlib
import fcntl
import os
import subprocess
import sys
from pathlib import Path
from typing import Iterator, Union

SUITE = "trixie"

SRC = Path("/src")
CACHE = Path("/cache")
# The root without /proc and /dev: what a guest sees.
VIEW = Path("/mnt")
TOOLS = SRC / "tools/testing/siw"
SELFTESTS = SRC / "tools/testing/selftests/rdma/siw"

SOAK = os.environ.get("SIW_SOAK") == "1"

Word = Union[str, Path]


class Failure(Exception):
    """An error that the user is told of in one line."""


def build_dir() -> Path:
    """Return this checkout's own folder in the cache."""
    return Path(os.environ["SIW_BUILD"])


def say(message: str) -> None:
    """Show progress, apart from the output of the user's command."""
    print(f"==> {message}", file=sys.stderr, flush=True)


def call(*command: Word) -> None:
    """Run a command that must succeed; its output is progress."""
    subprocess.run(command, check=True, stdin=subprocess.DEVNULL,
                   stdout=sys.stderr)


def output(*command: Word) -> str:
    """Return the output of a command that must succeed."""
    return subprocess.check_output(command, text=True).strip()


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold a lock that other commands using the cache respect."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield
