"""Keeps an attempt that kills or blocks its agent from failing the other attempts there.

When attempts that shared an agent are lost together, nobody knows which is to blame. So each is repeated without
using a retry, and then apart from the others: in a process of its own where this orchestrator starts the agent, and
otherwise one at a time. Only an attempt that is lost on its own has failed.
"""

from __future__ import annotations

import asyncio
import time
import weakref
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from crewline.orchestrator.attempts.processes import Fault
from crewline.orchestrator.attempts.registry import UNBLOCK, Connection, Target
from crewline.orchestrator.engine import contact
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.engine.stream import StreamLost, StreamTimedOut
from crewline.orchestrator.records import Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors

# A remote agent is usually lost to its network or its host, and going one at a time is slow. So its attempts are
# first repeated together.
_LOSSES_BEFORE_TAKING_TURNS = 2


class Interrupted(errors.AgentUnavailable):
    """The attempt may have been lost through another's fault."""


@dataclass(eq=False)
class _OpenAttempt:
    had_company: bool = False


class Isolation:
    def __init__(self) -> None:
        self._open = weakref.WeakKeyDictionary[Connection, set[_OpenAttempt]]()
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._in_turn: set[str] = set()
        self._lost_at: dict[str, float] = {}

    def seconds_since_loss(self, step: Step) -> float | None:
        """How long ago the remote agent of an interrupted step last lost an attempt."""
        lost_at = self._lost_at.get(agent_of(step.skill))
        return time.monotonic() - lost_at if step.losses and lost_at else None

    def needs_turn(self, live: LiveRun, step: Step) -> bool:
        # A call that waited for a turn while its caller had one could wait for ever.
        return (
            step.losses >= _LOSSES_BEFORE_TAKING_TURNS
            and agent_of(step.skill) in self._lost_at
            and not any(attempt_name(live, x) in self._in_turn for x in (step, *live.ancestors(step)))
        )

    @asynccontextmanager
    async def turn(self, live: LiveRun, step: Step) -> AsyncIterator[None]:
        async with self._turns[agent_of(step.skill)]:
            self._in_turn.add(attempt_name(live, step))
            try:
                yield
            finally:
                self._in_turn.remove(attempt_name(live, step))

    @asynccontextmanager
    async def watching(self, target: Target, live: LiveRun, step: Step) -> AsyncIterator[None]:
        """Around an attempt. If its stream breaks or runs out of time, this finds the cause."""
        attempt, others = _OpenAttempt(), self._open.setdefault(target.connection, set())
        if others:
            attempt.had_company = next(iter(others)).had_company = True
        others.add(attempt)
        try:
            yield
        except (StreamLost, StreamTimedOut) as error:
            if target.process is None:
                raise await self._remote_failure(error, target, step, attempt.had_company) from None
            if fault := await target.process.fault():
                step.losses += 1
                raise _local_failure(error, fault, attempt_name(live, step), attempt.had_company) from None
            raise
        finally:
            others.remove(attempt)

    async def _remote_failure(
        self, error: errors.CrewlineError, target: Target, step: Step, had_company: bool
    ) -> errors.CrewlineError:
        if isinstance(error, StreamTimedOut):
            if cause := await contact.silence(target):
                return errors.SkillTimeout(
                    f"{error.message}; {cause.message}", suggested_fix=cause.suggested_fix
                )
            return error
        self._lost_at[target.name] = time.monotonic()
        if not had_company or step.losses >= _LOSSES_BEFORE_TAKING_TURNS:
            return error
        step.losses += 1
        return Interrupted(error.message)


def attempt_name(live: LiveRun, step: Step) -> str:
    return f"{live.run.id}/{step.id}"


def _local_failure(
    error: errors.CrewlineError, fault: Fault, attempt: str, had_company: bool
) -> errors.CrewlineError:
    if fault.attempt != attempt if fault.attempt else had_company:
        return Interrupted(fault.description)
    if isinstance(error, StreamTimedOut) and not fault.ended:
        return errors.SkillTimeout(f"{error.message}: {fault.description}", suggested_fix=UNBLOCK)
    if isinstance(error, StreamTimedOut):
        return error
    return errors.AgentUnavailable(fault.description, suggested_fix="The agent's log has its last output.")
