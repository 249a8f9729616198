"""The schedules that the workflow files declare."""

from __future__ import annotations

import asyncio
import re
from contextlib import suppress
from pathlib import Path

from crewline.files import textfiles
from crewline.orchestrator.workflow import checks, cron
from crewline.orchestrator.workflow.definition import Schedule
from crewline.orchestrator.workflow.registry import WorkflowRegistry, read_workflow
from crewline.protocol import limits
from crewline.protocol.errors import CrewlineError

# Only the files that match are parsed. It also tells whether a file that cannot be parsed was meant to have a schedule.
_HAS_THE_KEY = re.compile(r"""(^|[{,])[ \t]*["']?schedule["']?[ \t]*:""", re.MULTILINE)


class ScheduledWorkflows:
    """It is asked every few seconds, so a file is parsed again only when its text has changed."""

    def __init__(self, registry: WorkflowRegistry) -> None:
        self._registry = registry
        self._parsed: dict[tuple[str, str], Schedule | str | None] = {}

    async def read(self) -> dict[str, Schedule | str]:
        """By the workflow's name: its schedule, or else what is wrong with its file."""
        return await asyncio.to_thread(self._read)

    def _read(self) -> dict[str, Schedule | str]:
        earlier, self._parsed, found = self._parsed, {}, {}
        # The folder may be in the middle of being replaced.
        with suppress(OSError):
            for name, path in self._registry.files().items():
                if name.isprintable() and _may_have_a_schedule(text := _text_of(path)):
                    key = (path, text)
                    self._parsed[key] = earlier[key] if key in earlier else _parse(text, Path(path).name)
                    if schedule := self._parsed[key]:
                        found[name] = schedule
        return found


def _may_have_a_schedule(text: str) -> bool:
    return "schedule" in text and _HAS_THE_KEY.search(text) is not None


def _text_of(path: str) -> str:
    try:
        return textfiles.read(Path(path), limits.YAML_BYTES)
    except (CrewlineError, OSError):
        return ""


def _parse(text: str, source: str) -> Schedule | str | None:
    try:
        file = read_workflow(text, source)
        if (schedule := file.checked().schedule) and (faults := cron.fault(schedule)):
            raise file.document.refuse(checks.worded([(("schedule", key), fault) for key, fault in faults]))
    # No file may stop the orchestrator, which reads them all in the background.
    except Exception as error:
        return str(error) or type(error).__name__
    return schedule
