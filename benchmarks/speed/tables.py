"""Figures as Markdown."""

import os
import platform
import re
import sqlite3
import statistics
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import psutil

Row = Sequence[str]


@dataclass(frozen=True)
class Table:
    title: str
    method: str
    rows: Sequence[Row]
    header: Row = ("Measure", "Figure", "Target", "Met")

    def __str__(self) -> str:
        lines = [f"| {' | '.join(row)} |" for row in (self.header, *self.rows)]
        lines.insert(1, "|---" * len(self.header) + "|")
        return "\n\n".join([f"## {self.title}", textwrap.fill(self.method, 120), "\n".join(lines)]) + "\n"


def number(value: float) -> str:
    return f"{value:,.{0 if abs(value) >= 100 else 1 if abs(value) >= 10 else 2}f}"


def spread(values: Sequence[float], unit: str = "") -> str:
    """The median, and the range."""
    return f"{number(statistics.median(values))}{unit} ({number(min(values))} to {number(max(values))})"


def at_most(measure: str, value: float, target: float, unit: str, detail: str = "") -> Row:
    figure = f"{number(value)}{unit}" + (f" ({detail})" if detail else "")
    return measure, figure, f"at most {target}{unit}", "yes" if value <= target else "no"


def at_least(measure: str, value: float, target: float, unit: str) -> Row:
    return measure, f"{number(value)}{unit}", f"at least {target}{unit}", "yes" if value >= target else "no"


def untargeted(measure: str, value: float, unit: str) -> Row:
    return measure, f"{number(value)}{unit}", "", ""


def growth(measure: str, tenth: float, whole: float) -> Row:
    """A cost in seconds, against the same at a tenth the size."""
    return at_most(
        measure, whole / tenth, 1.5, "x", f"{number(1000 * whole)} ms against {number(1000 * tenth)}"
    )


def machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("crewline", "dbos", "grpcio"))
    return textwrap.fill(
        f"Measured on {len(os.sched_getaffinity(0))} cores ({model[1] if model else platform.machine()}) with "
        f"{psutil.virtual_memory().total / 2**30:.0f} GiB, Linux {platform.release()}, "
        f"Python {platform.python_version()}, SQLite {sqlite3.sqlite_version}, {libraries}. "
        f"The load average at the start was {os.getloadavg()[0]:.2f}.",
        120,
    )
