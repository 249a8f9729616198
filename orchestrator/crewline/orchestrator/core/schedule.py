"""The scheduler's bookkeeping, with which an input costs what it changes and not the size of the run."""

from __future__ import annotations

from collections import OrderedDict
from dataclasses import dataclass, field

from crewline.protocol.payloads import JsonObject


@dataclass
class Schedule:
    """It holds ids of steps. `scheduler.rebuild` works it out from the stored steps."""

    due: OrderedDict[str, None] = field(default_factory=OrderedDict)
    """The steps to look at, in order."""
    working: set[str] = field(default_factory=set)
    """The units that count against the workflow's `concurrency`."""
    queued: OrderedDict[str, None] = field(default_factory=OrderedDict)
    """The units that could start if fewer were working."""
    unmet_needs: dict[str, int] = field(default_factory=dict)
    """For each planned step that has not passed, how many of its needs have not."""
    dependents: dict[str, list[str]] = field(default_factory=dict)
    open_items: dict[str, set[str]] = field(default_factory=dict)
    """For each expanded step, its items that have not passed."""
    open_approvals: set[str] = field(default_factory=set)
    """The questions that a retry asks again. No other step starts before they are answered."""
    merging: OrderedDict[str, JsonObject] = field(default_factory=OrderedDict)
    """The steps that take turns to merge their files, each with the data of its completion event."""
    listeners: dict[str, OrderedDict[str, None]] = field(default_factory=dict)
    """The steps that wait for each signal, in order."""
    listening: dict[str, str] = field(default_factory=dict)
    """The signal that each of those waits for."""
    may_start: bool = True
    """False while the run waits for its place under a limit."""
    is_waiting: bool = False
    """No step is at work, and the run has yet to end."""
    undos: list[str] | None = None
    """Once an ending run has nothing else at work, the steps that are still to be undone, last first."""
