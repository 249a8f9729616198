"""Keeps an attempt that kills or blocks its agent from failing the other attempts there.

When attempts that shared an agent are lost together, nobody knows which is to blame. So each is repeated without
using a retry, and then apart from the others: in a process of its own where this orchestrator starts the agent, and
otherwise one at a time. Only an attempt that is lost on its own has failed.
"""

from __future__ import annotations

import asyncio
import weakref
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from crewline.orchestrator.attempts import health
from crewline.orchestrator.attempts.processes import Fault
from crewline.orchestrator.attempts.registry import UNBLOCK, Connection, Target
from crewline.orchestrator.attempts.stream import StreamLost, StreamTimedOut
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.workflow.definition import agent_of
from crewline.protocol import errors

# A remote agent is usually lost to its network or its host, and going one at a time is slow. So its attempts are
# first repeated together.
_LOSSES_BEFORE_TAKING_TURNS = 2


class Lost(errors.CrewlineError):
    """The agent died or was blocked under an attempt. If it is `blameless`, that may be another attempt's fault."""

    def __init__(self, cause: errors.CrewlineError, *, blameless: bool) -> None:
        super().__init__(cause.message)
        self.code, self.cause, self.blameless = cause.code, cause, blameless


@dataclass(eq=False)
class _OpenAttempt:
    had_company: bool = False


class Isolation:
    """Knows which attempts have shared an agent's process."""

    def __init__(self) -> None:
        self._open = weakref.WeakKeyDictionary[Connection, set[_OpenAttempt]]()
        self._turns = defaultdict[str, asyncio.Lock](asyncio.Lock)
        self._in_turn: set[str] = set()
        self._lost_remotely: set[str] = set()

    def needs_turn(self, run: RunState, step: Step) -> bool:
        # A call that waited for a turn while its caller had one could wait for ever.
        return (
            step.losses >= _LOSSES_BEFORE_TAKING_TURNS
            and agent_of(step.skill) in self._lost_remotely
            and not any(attempt_name(run, x) in self._in_turn for x in (step, *run.ancestors(step)))
        )

    @asynccontextmanager
    async def turn(self, run: RunState, step: Step) -> AsyncIterator[None]:
        async with self._turns[agent_of(step.skill)]:
            self._in_turn.add(attempt_name(run, step))
            try:
                yield
            finally:
                self._in_turn.remove(attempt_name(run, step))

    @asynccontextmanager
    async def watching(self, target: Target, run: RunState, step: Step) -> AsyncIterator[None]:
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
                raise _local_failure(error, fault, attempt_name(run, step), attempt.had_company) from None
            raise
        finally:
            others.remove(attempt)

    async def _remote_failure(
        self, error: errors.CrewlineError, target: Target, step: Step, had_company: bool
    ) -> errors.CrewlineError:
        if isinstance(error, StreamTimedOut):
            if cause := await health.silence(target):
                return errors.SkillTimeout(
                    f"{error.message}; {cause.message}", suggested_fix=cause.suggested_fix
                )
            return error
        self._lost_remotely.add(target.name)
        if not had_company or step.losses >= _LOSSES_BEFORE_TAKING_TURNS:
            return error
        return Lost(error, blameless=True)


def attempt_name(run: RunState, step: Step) -> str:
    return f"{run.record.id}/{step.id}"


def _local_failure(error: errors.CrewlineError, fault: Fault, attempt: str, had_company: bool) -> Lost:
    if fault.attempt != attempt if fault.attempt else had_company:
        return Lost(errors.AgentUnavailable(fault.description), blameless=True)
    if not isinstance(error, StreamTimedOut):
        error = errors.AgentUnavailable(
            fault.description, suggested_fix="The agent's log has its last output."
        )
    elif not fault.ended:
        error = errors.SkillTimeout(f"{error.message}: {fault.description}", suggested_fix=UNBLOCK)
    return Lost(error, blameless=False)
