# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""Turn one boot's samples into figures, a table and JSON."""

from statistics import median
from typing import Optional, TypedDict

from .rows import DRIVERS, ROWS, Plan, Row, Sample, drivers_of

TITLES = {
    "native": "Timed on the real processor, both ends on one core. "
              "Ratios are of time per operation: less is better.",
    "icount": "Instructions per operation, both ends together. "
              "Ratios are of instructions: less is better.",
    "timed": "Timed. Ratios are of time per operation: less is better.",
}
# The ratios that a table shows.
RATIOS = (("ours", "linux"), ("ours", "tcp"), ("ours", "floor"),
          ("ours", "bare"), ("provider", "ours"), ("roce", "rxe"),
          ("roce", "floor"), ("roce", "bare"), ("ourrxe", "roce"))
BASES = [base for _, base in RATIOS]


class Cell(TypedDict):
    """One driver in one row; with an error, it has no figures."""

    samples: list[float]  # nanoseconds, or instructions, per operation
    error: str
    median: Optional[float]  # of the samples
    value: Optional[float]  # the figure, in the row's unit
    spread: Optional[float]  # the samples' range, over their median
    ratios: dict[str, float]  # the figure, over that of each base


class Line(TypedDict):
    """One row's results."""

    row: str
    path: str
    mtu: int
    unit: str
    cells: dict[str, Cell]


class Table(TypedDict):
    """One boot's results."""

    plan: Plan
    machine: str
    lines: list[Line]


def unit_of(row: Row, mode: str) -> str:
    """Return the unit that a row is shown in."""
    return "instr" if mode == "icount" and row.unit != "calls" else row.unit


def convert(ns: float, row: Row, mode: str) -> float:
    """Express nanoseconds per operation in the row's unit."""
    return {"instr": ns, "us": ns / 1e3, "kop/s": 1e6 / ns, "IOPS": 1e9 / ns,
            "MB/s": 1e3 * row.size / ns, "calls": ns}[unit_of(row, mode)]


def figure(value: float) -> str:
    """Round to three digits, which is all that the samples agree on."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else f"{rounded:#.3g}"


def summary(times: list[float], mode: str) -> float:
    """Return the sample that stands for all."""
    # Other work on the host only ever slows the native kernel down.
    return min(times) if mode == "native" else median(times)


def make_cell(plan: Plan, row: Row, samples: list[Sample]) -> Cell:
    """Sum up one driver's samples; one failure spoils them all."""
    times = [sample["ns"] for sample in samples if sample["ns"] is not None]
    error = next((sample["error"] for sample in samples if sample["error"]),
                 "" if len(times) == plan["repeats"]
                 else "missing: the run ended early")
    if error:
        return Cell(samples=times, error=error, median=None, value=None,
                    spread=None, ratios={})
    middle, mode = median(times), plan["mode"]
    return Cell(samples=times, error="", median=middle,
                value=convert(summary(times, mode), row, mode),
                spread=(max(times) - min(times)) / middle, ratios={})


def make_line(plan: Plan, row: Row, samples: list[Sample]) -> Line:
    """Sum up one row."""
    cells = {driver: make_cell(plan, row, [
        sample for sample in samples
        if (sample["row"], sample["driver"]) == (row.name, driver)])
        for driver in drivers_of(row, plan["drivers"])}
    costs = {driver: summary(cell["samples"], plan["mode"])
             for driver, cell in cells.items() if cell["median"]}
    for driver, cost in costs.items():
        cells[driver]["ratios"] = {base: cost / costs[base]
                                   for base in BASES if base in costs}
    return Line(row=row.name, path=plan["paths"][row.name], mtu=row.mtu,
                unit=unit_of(row, plan["mode"]), cells=cells)


def make_table(plan: Plan, machine: str, samples: list[Sample]) -> Table:
    """Sum up one boot."""
    return Table(plan=plan, machine=machine, lines=[
        make_line(plan, ROWS[name], samples) for name in plan["paths"]])


def show_cell(cell: Cell) -> str:
    """Return a figure and its spread, or one word for what went wrong."""
    if cell["value"] is None:
        return cell["error"].partition(":")[0]
    spread = f" ({cell['spread']:.0%})" if len(cell["samples"]) > 1 else ""
    return figure(cell["value"]) + spread


def show(table: Table) -> str:
    """Lay out a table as text, with each failure's reason below it."""
    plan = table["plan"]
    drivers = plan["drivers"]
    pairs = [pair for pair in RATIOS if set(pair) <= set(drivers)]
    grid = [["row", "path", "MTU", "unit", *map(DRIVERS.__getitem__, drivers),
             *(f"{DRIVERS[one]}/{DRIVERS[base]}" for one, base in pairs)]]
    notes = []
    for line in table["lines"]:
        cells = line["cells"]
        ratios = [cells[one]["ratios"].get(base) if one in cells else None
                  for one, base in pairs]
        grid.append([line["row"], line["path"], str(line["mtu"]), line["unit"],
                     *(show_cell(cells[driver]) if driver in cells else "-"
                       for driver in drivers),
                     *(figure(ratio) if ratio else "-" for ratio in ratios)])
        notes += [f"{line['row']}, {DRIVERS[driver]}: {cell['error']}"
                  for driver, cell in cells.items() if cell["error"]]
    widths = [max(map(len, column)) for column in zip(*grid)]
    body = ["  ".join([name.ljust(widths[0]),
                       *map(str.rjust, rest, widths[1:])])
            for name, *rest in grid]
    kind = "Best" if plan["mode"] == "native" else "Median"
    return "\n".join([
        "", TITLES[plan["mode"]],
        f"{table['machine']}. {kind} of {plan['repeats']} (spread).", "",
        *body, *([""] if notes else []), *notes])
