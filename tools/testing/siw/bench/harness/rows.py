# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""What is measured: the table of rows, and the record of one measurement."""

from typing import NamedTuple, Optional, TypedDict

KIB = 1024
DRIVERS = {"ours": "ours", "linux": "Linux's siw", "rxe": "rxe", "tcp": "TCP"}
MODES = ("icount", "timed")
# These start the lines of a session's output that are more than messages.
MACHINE = "machine: "
MARK = "sample: "


class Row(NamedTuple):
    """One workload."""

    name: str
    op: str
    size: int
    batch: int  # operations in a list, or a disk's queue depth
    unit: str  # of its timed figure
    mtu: int = 1500
    nvme: bool = False


ROWS = {row.name: row for row in (
    Row("send-64", "send", 64, 1, "us"),
    Row("read-64", "read", 64, 1, "us"),
    Row("write-64", "write", 64, 64, "kop/s"),
    Row("write-4k", "write", 4 * KIB, 64, "MB/s"),
    Row("write-64k", "write", 64 * KIB, 8, "MB/s"),
    Row("read-64k", "read", 64 * KIB, 8, "MB/s"),
    Row("write-64k-jumbo", "write", 64 * KIB, 8, "MB/s", mtu=9000),
    Row("read-64k-jumbo", "read", 64 * KIB, 8, "MB/s", mtu=9000),
    Row("nvme-read-4k-qd1", "read", 4 * KIB, 1, "IOPS", nvme=True),
    Row("nvme-read-4k-qd32", "read", 4 * KIB, 32, "IOPS", nvme=True),
    Row("nvme-write-128k-qd8", "write", 128 * KIB, 8, "IOPS", nvme=True),
)}


class Plan(TypedDict):
    """All that one boot measures."""

    mode: str
    paths: dict[str, str]  # the rows by name, each with its path
    drivers: list[str]
    repeats: int
    milliseconds: int
    qps: int
    window: int
    deadline: int


class Sample(TypedDict):
    """One measurement, or why there is none."""

    row: str
    driver: str
    ns: Optional[float]  # for one operation
    error: str
