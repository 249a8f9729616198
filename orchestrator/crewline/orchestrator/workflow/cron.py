"""The times that a schedule's cron line stands for."""

from __future__ import annotations

import re
from datetime import datetime
from zoneinfo import ZoneInfo, available_timezones

from croniter import CroniterBadDateError, croniter

from crewline.orchestrator.workflow.definition import Schedule
from crewline.protocol.errors import suggest

_HOW_TO_WRITE = 'write minute, hour, day of the month, month and day of the week, such as "30 2 * * *"'
# croniter reads R as a new random value each time, which would tick more than once in a period.
_RANDOM = re.compile(r"\br\b", re.IGNORECASE)


def fault(schedule: Schedule) -> list[tuple[str, str]]:
    """What is wrong with it, each with the key that is at fault."""
    found = {"cron": _line_fault(schedule.cron), "timezone": _zone_fault(schedule.timezone)}
    return [(key, text) for key, text in found.items() if text]


def next_tick(line: str, timezone: str, after: float) -> float:
    """The first tick later than `after`.

    A line that names its hours ticks once on the nights when the clocks change: at the end of an hour that is left
    out, and in the first of an hour that comes twice. A line for every hour follows the time that really passes.
    """
    zone = ZoneInfo(timezone)
    ticks = croniter(line, datetime.fromtimestamp(after, zone), second_at_beginning=True)
    hours = ticks.expanded[1]
    is_for_every_hour = hours == ["*"] or len(hours) == 24
    while True:
        tick: float = ticks.get_next(float)
        if tick > after and (is_for_every_hour or not datetime.fromtimestamp(tick, zone).fold):
            return tick


def _line_fault(line: str) -> str:
    if len(line.split()) <= 6 and not _RANDOM.search(line):
        try:
            next_tick(line, "UTC", 0)
        except CroniterBadDateError:
            return f"{line!r} names a day that never comes"
        except ValueError:
            pass
        else:
            return ""
    return f"{line!r} is not a cron line; {_HOW_TO_WRITE}"


def _zone_fault(timezone: str) -> str:
    try:
        ZoneInfo(timezone)
    except (KeyError, ValueError, OSError):
        hint = suggest(timezone, available_timezones()) or "; write one such as Europe/Berlin"
        return f"unknown time zone {timezone!r}{hint}"
    return ""
