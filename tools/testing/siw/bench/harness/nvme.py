# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""A disk in memory, exported and connected over NVMe-oF."""

import contextlib
import re
import time
import uuid
from pathlib import Path
from typing import Iterator

from .system import System

CONFIGFS = Path("/sys/kernel/config")
TARGET = CONFIGFS / "nvmet"
DISK = "siwbench"
DISK_MIB = 16
PORT_ID = 4421
SERVICE = 4421
POLL_SECONDS = 0.01


def make(stack: contextlib.ExitStack, folder: Path,
         **attributes: object) -> Path:
    """Create a configfs item, and set its attributes in order."""
    folder.mkdir()
    stack.callback(folder.rmdir)
    for name, value in attributes.items():
        (folder / name).write_text(str(value))
    return folder


def opens(device: Path) -> bool:
    """Tell whether a disk is ready, which is a moment after sysfs shows it."""
    try:
        device.open("rb").close()
    except OSError:
        time.sleep(POLL_SECONDS)
        return False
    return True


class Target:
    """An NVMe subsystem, which lasts as long as the stack given to it."""

    def __init__(self, system: System, stack: contextlib.ExitStack) -> None:
        self._system = system
        self._host_id = uuid.uuid4()
        self._host = f"nqn.2014-08.org.nvmexpress:uuid:{self._host_id}"
        self._nqn = f"nqn.2014-08.org.nvmexpress:uuid:{uuid.uuid4()}"
        system.run("modprobe", "nvmet")
        system.run("modprobe", "null_blk", "nr_devices=0")
        if not CONFIGFS.is_mount():
            stack.enter_context(system.change(
                f"mount -t configfs configfs {CONFIGFS}",
                f"umount {CONFIGFS}"))
        make(stack, CONFIGFS / "nullb" / DISK, size=DISK_MIB, blocksize=4096,
             memory_backed=1, irqmode=0, power=1)
        host = make(stack, TARGET / "hosts" / self._host)
        self._subsystem = make(stack, TARGET / "subsystems" / self._nqn)
        allowed = self._subsystem / "allowed_hosts" / self._host
        allowed.symlink_to(host)
        stack.callback(allowed.unlink)
        make(stack, self._subsystem / "namespaces/1",
             device_path=f"/dev/{DISK}", enable=1)

    def _find(self, folder: str, name: str, nqn_file: str) -> Path:
        """Wait for this subsystem's entry, by a regular expression."""
        found: list[Path] = []

        def appeared() -> bool:
            found.extend(
                entry for entry in Path(folder).iterdir()
                if re.fullmatch(name, entry.name)
                and (entry / nqn_file).read_text().strip() == self._nqn)
            if not found:
                time.sleep(POLL_SECONDS)
            return bool(found)

        self._system.wait(appeared, f"waiting for {folder}/{name}")
        return found[0]

    @contextlib.contextmanager
    def connected(self, transport: str, address: str,
                  digests: bool) -> Iterator[Path]:
        """Export the disk and connect to it; yield the initiator's device."""
        system = self._system
        system.run("modprobe", "-a", f"nvmet-{transport}", f"nvme-{transport}")
        with contextlib.ExitStack() as stack:
            port = make(stack, TARGET / f"ports/{PORT_ID}",
                        addr_trtype=transport, addr_adrfam="ipv4",
                        addr_traddr=address, addr_trsvcid=SERVICE)
            export = port / "subsystems" / self._nqn
            stack.enter_context(system.change(
                f"ln -s {self._subsystem} {export}", f"rm {export}"))
            # Keep-alives are off, for a clock that leaps, and so is
            # reconnecting, so that a lost connection fails its I/O.
            system.store(
                Path("/dev/nvme-fabrics"),
                f"transport={transport},traddr={address},trsvcid={SERVICE},"
                f"nqn={self._nqn},hostnqn={self._host},hostid={self._host_id},"
                "keep_alive_tmo=0,ctrl_loss_tmo=0"
                + ",hdr_digest,data_digest" * digests)
            controller = self._find("/sys/class/nvme", r"nvme\d+", "subsysnqn")
            stack.callback(system.store, controller / "delete_controller", "1")
            disk = self._find("/sys/block", r"nvme\d+n1", "device/subsysnqn")
            device = Path("/dev", disk.name)
            system.wait(lambda: opens(device), f"waiting for {device}")
            yield device
