# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""What is measured: the table of rows, and the record of one measurement."""

from typing import NamedTuple, Optional, TypedDict

KIB = 1024
DRIVERS = {"ours": "ours", "provider": "our provider", "linux": "Linux's siw",
           "roce": "ours on RoCE", "rxe": "rxe", "tcp": "TCP"}
# This driver: with the stock provider, with its own, and on RoCE.
OURS = ("ours", "provider", "roce")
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
    qps: int = 0  # if not the plan's
    window: int = 0  # likewise
    crc: bool = False
    skew: int = 0  # bytes by which the sink is out of line with the source
    beside: str = ""  # a row that runs meanwhile; the figure is then a tail


ROWS = {row.name: row for row in (
    Row("send-64", "send", 64, 1, "us"),
    Row("read-64", "read", 64, 1, "us"),
    Row("write-64", "write", 64, 64, "kop/s"),
    Row("write-64-single", "write", 64, 1, "kop/s", window=128),
    Row("write-64-calls", "write", 64, 1, "calls", window=128),
    Row("write-512", "write", 512, 64, "kop/s"),
    Row("write-4k", "write", 4 * KIB, 64, "MB/s"),
    Row("write-64k", "write", 64 * KIB, 8, "MB/s"),
    Row("read-64k", "read", 64 * KIB, 8, "MB/s"),
    Row("write-1m", "write", KIB * KIB, 1, "MB/s"),
    Row("write-64k-skew", "write", 64 * KIB, 8, "MB/s", skew=8),
    Row("write-64k-qp1", "write", 64 * KIB, 1, "MB/s", qps=1),
    Row("write-64k-qp32", "write", 64 * KIB, 1, "MB/s", qps=32),
    Row("write-64k-qp1000", "write", 64 * KIB, 1, "MB/s", qps=1000),
    Row("send-64-p99", "send", 64, 1, "us", beside="write-64k"),
    Row("write-64k-crc", "write", 64 * KIB, 8, "MB/s", crc=True),
    Row("read-64k-crc", "read", 64 * KIB, 8, "MB/s", crc=True),
    Row("write-64k-jumbo", "write", 64 * KIB, 8, "MB/s", mtu=9000),
    Row("read-64k-jumbo", "read", 64 * KIB, 8, "MB/s", mtu=9000),
    Row("nvme-read-4k-qd1", "read", 4 * KIB, 1, "IOPS", nvme=True),
    Row("nvme-read-4k-qd32", "read", 4 * KIB, 32, "IOPS", nvme=True),
    Row("nvme-write-128k-qd8", "write", 128 * KIB, 8, "IOPS", nvme=True),
)}


def drivers_of(row: Row, drivers: list[str]) -> list[str]:
    """Leave out those that cannot do what the row asks."""
    unfit = {"linux": row.crc, "roce": row.crc, "provider": row.nvme,
             "tcp": row.unit == "calls"}
    return [name for name in drivers if not unfit.get(name)]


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
    profile: bool
    rps: bool
    offloads: bool


class Sample(TypedDict):
    """One measurement, or why there is none."""

    row: str
    driver: str
    ns: Optional[float]  # for one operation
    error: str
