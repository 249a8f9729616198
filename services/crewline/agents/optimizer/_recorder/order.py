"""What the agent tells the recorder."""

from __future__ import annotations

from typing import NamedTuple

RATE = 100


class Order(NamedTuple):
    command: list[str]
    seconds: float
    # The path of py-spy, if it is installed.
    sampler: str | None
    # Whether the process is stopped for each sample. Before Python 3.11 nothing else tells which threads run.
    pause: bool
    workspace: str
    project: str
    site_packages: str
    scratch: str
