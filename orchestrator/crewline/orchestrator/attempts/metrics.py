"""What the orchestrator measures of each agent, whatever language that is written in.

Every label is bounded: an agent is one that is configured, a skill one that its agent has described, and an
error code one of Crewline's or one of the first few of the agent's own. Anything else is counted as OTHER.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Literal, get_args

from prometheus_client import Counter, Gauge, Histogram

from crewline.protocol import errors
from crewline.transport.telemetry import SECONDS_BUCKETS

Ending = Literal["completed", "failed", "held", "cancelled", "handed_back"]
Verdict = Literal["retry", "roll_back", "failed"]

OTHER = "OTHER"
MAX_OWN_CODES = 50
MAX_SKILLS = 200

_CODE = re.compile(r"[A-Z][A-Z0-9_]{0,63}")
_USUAL_CODES = (errors.AgentUnavailable.code, errors.SkillTimeout.code, errors.SkillExecutionFailed.code)

_MESSAGES = Counter(
    "crewline_agent_messages",
    "Messages that the orchestrator sent to an agent or received from it.",
    ["agent", "direction"],
)
_ACTIVE = Gauge("crewline_agent_attempts_active", "Attempts under way.", ["agent"])
_ATTEMPTS = Counter("crewline_agent_attempts", "Attempts, by how they ended.", ["agent", "skill", "outcome"])
_RESPONSE = Histogram(
    "crewline_agent_response_seconds",
    "Time from an attempt's request to its result, its error or its deadline.",
    ["agent", "skill"],
    buckets=SECONDS_BUCKETS,
)
_ERRORS = Counter("crewline_agent_errors", "Failed attempts, by their error code.", ["agent", "code"])
_FAILED = Gauge("crewline_agent_failed", "1 while the last contact could not reach the agent.", ["agent"])
_QUEUED = Gauge("crewline_queue_depth", "Steps waiting for an agent.", ["agent"])
_QUEUE_WAIT = Histogram(
    "crewline_queue_wait_seconds",
    "Time that an attempt waited for its agent to have a free slot.",
    ["agent"],
    buckets=SECONDS_BUCKETS,
)
_RETRIES = Counter("crewline_retries", "Failed attempts that another one follows.", ["agent"])
_RECOVERIES = Counter(
    "crewline_recoveries",
    "`recover` calls, by the agent whose step failed and by their verdict.",
    ["agent", "outcome"],
)
_TOKENS = Counter("crewline_tokens", "Model tokens charged to runs.", ["agent"])


class AgentMetrics:
    """One agent's series. They start at zero, so that `rate()` sees the first event."""

    def __init__(self, agent: str) -> None:
        self.sent = _MESSAGES.labels(agent, "sent")
        self.received = _MESSAGES.labels(agent, "received")
        self.active = 0
        """The attempts under way."""
        _ACTIVE.labels(agent).set_function(lambda: self.active)
        self.failed = False
        """The last contact could not reach it."""
        _FAILED.labels(agent).set_function(lambda: self.failed)
        self.queue_wait = _QUEUE_WAIT.labels(agent)
        self._counters = {"retries": _RETRIES.labels(agent), "tokens": _TOKENS.labels(agent)}
        self._counters |= {verdict: _RECOVERIES.labels(agent, verdict) for verdict in get_args(Verdict)}
        self._agent = agent
        self._skills: set[str] = set()
        self._own_codes: set[str] = set()
        _ATTEMPTS.labels(agent, OTHER, "failed")
        for code in (*_USUAL_CODES, OTHER):
            _ERRORS.labels(agent, code)

    def described(self, skills: Iterable[str]) -> None:
        """The agent has answered, and has these skills, each as "agent/skill"."""
        self.failed = False
        for skill in skills:
            if skill not in self._skills and len(self._skills) < MAX_SKILLS:
                self._skills.add(skill)
                _RESPONSE.labels(self._agent, self._label(skill))
                for ending in get_args(Ending):
                    _ATTEMPTS.labels(self._agent, self._label(skill), ending)

    @contextmanager
    def attempting(self) -> Iterator[None]:
        self.active += 1
        try:
            yield
        finally:
            self.active -= 1

    def count(self, metric: str, amount: int) -> None:
        self._counters[metric].inc(amount)

    def responded(self, skill: str, seconds: float) -> None:
        _RESPONSE.labels(self._agent, self._label(skill)).observe(seconds)

    def ended(self, skill: str, ending: Ending) -> None:
        _ATTEMPTS.labels(self._agent, self._label(skill), ending).inc()

    def erred(self, code: str) -> None:
        if not (errors.is_built_in(code) or code in self._own_codes):
            if _CODE.fullmatch(code) and len(self._own_codes) < MAX_OWN_CODES:
                self._own_codes.add(code)
            else:
                code = OTHER
        _ERRORS.labels(self._agent, code).inc()

    def _label(self, skill: str) -> str:
        return skill.partition("/")[2] if skill in self._skills else OTHER


_agents: dict[str, AgentMetrics] = {}


def register(agent: str, queue_depth: Callable[[], int]) -> None:
    _agents[agent] = AgentMetrics(agent)
    _QUEUED.labels(agent).set_function(queue_depth)


def of(agent: str) -> AgentMetrics:
    """A stored run may name an agent that is no longer configured."""
    if agent not in _agents and OTHER not in _agents:
        _agents[OTHER] = AgentMetrics(OTHER)
    return _agents.get(agent) or _agents[OTHER]
