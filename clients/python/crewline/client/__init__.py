"""The Python client.

async with Client() as client:
    run = await client.run(Job("create", {"request": "Create a CRM"}))

SyncClient has the same methods, for code that is not async.
"""

import importlib
from typing import TYPE_CHECKING

from crewline.client import errors
from crewline.client._client import Client
from crewline.client._job import Job
from crewline.client._logs import LogLine
from crewline.client._models import (
    AgentInfo,
    Candidate,
    Event,
    Match,
    OpenWait,
    Plan,
    PlannedStep,
    Pruned,
    Run,
    SkillInfo,
    Step,
    Upload,
    Wait,
    WorkflowInfo,
)
from crewline.client._schedules import Schedule
from crewline.client._sessions import ContextChange, ContextVersion, DeletedSession, PrunedSessions, Session
from crewline.client._sync import SyncClient
from crewline.protocol.errors import CrewlineError, SkillError
from crewline.protocol.states import EventType, Priority, RunView, State

if TYPE_CHECKING:
    from crewline.client._files import check_destination
    from crewline.client._git import repository_of
else:

    def __getattr__(name):
        """The code for folders is loaded at its first use, since it is slow to import and most programs send none."""
        if module := {"check_destination": "_files", "repository_of": "_git"}.get(name):
            return getattr(importlib.import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


__all__ = [
    "AgentInfo",
    "Candidate",
    "Client",
    "ContextChange",
    "ContextVersion",
    "CrewlineError",
    "DeletedSession",
    "Event",
    "EventType",
    "Job",
    "LogLine",
    "Match",
    "OpenWait",
    "Plan",
    "PlannedStep",
    "Priority",
    "Pruned",
    "PrunedSessions",
    "Run",
    "RunView",
    "Schedule",
    "Session",
    "SkillError",
    "SkillInfo",
    "State",
    "Step",
    "SyncClient",
    "Upload",
    "Wait",
    "WorkflowInfo",
    "check_destination",
    "errors",
    "repository_of",
]
