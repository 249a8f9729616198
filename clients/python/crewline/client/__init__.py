"""The Python client.

async with Client() as client:
    run = await client.run(Job("create", {"request": "Create a CRM"}))

SyncClient has the same methods, for code that is not async.
"""

from crewline.client import errors
from crewline.client._client import Client
from crewline.client._files import check_destination
from crewline.client._git import repository_of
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
