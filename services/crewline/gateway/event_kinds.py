"""The groups of events that the console, A2A and MCP all tell apart."""

from crewline.protocol.states import EventType

ASKED = (EventType.APPROVAL_REQUESTED, EventType.QUESTION_ASKED)
ANSWERED = (EventType.APPROVAL_RESOLVED, EventType.QUESTION_ANSWERED)
STATUS_EVENTS = (EventType.RUN_STATE, *ASKED, *ANSWERED)
"""The events that change a run's state, or whether it waits for a person."""
SKILL_EVENTS = (
    EventType.SKILL_STARTED,
    EventType.SKILL_PROGRESS,
    EventType.SKILL_WAITING,
    EventType.SKILL_COMPLETED,
    EventType.SKILL_FAILED,
)
"""The events that are shown to a caller as progress."""
