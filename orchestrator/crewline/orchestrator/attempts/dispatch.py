"""Carries out one `Dispatch` effect: the wait for the agent, the attempt, and the report of how it ended."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Mapping
from contextlib import AsyncExitStack
from typing import TYPE_CHECKING

from crewline.orchestrator.attempts import health, metrics, observing, operator_approvals, request
from crewline.orchestrator.attempts.conversation import Conversation, SystemSkill
from crewline.orchestrator.attempts.environments import Environments, current_environment, way_out
from crewline.orchestrator.attempts.host import Host
from crewline.orchestrator.attempts.isolation import Isolation, Lost, attempt_name
from crewline.orchestrator.attempts.queues import AgentQueue, Slot
from crewline.orchestrator.attempts.registry import AgentRegistry, Target
from crewline.orchestrator.attempts.stream import Stream
from crewline.orchestrator.core import effects, inputs, outcomes
from crewline.orchestrator.core.open_attempt import StopReason
from crewline.orchestrator.core.payload import value_of
from crewline.orchestrator.core.records import Failure, Unreadable
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.workflow.definition import agent_of
from crewline.orchestrator.workflow.schemas import Schema
from crewline.orchestrator.workflow.secrets import find, has_secrets
from crewline.orchestrator.workflow.skills import AgentInfo
from crewline.protocol import errors, status
from crewline.protocol.secret_texts import SecretTexts

if TYPE_CHECKING:
    from crewline.orchestrator.attempts.shared_limits import RateQueue


class Agents:
    """All that the attempts of different runs share."""

    def __init__(
        self,
        registry: AgentRegistry,
        environments: Environments,
        system_skills: dict[str, SystemSkill],
        queues: Mapping[str, AgentQueue],
        rates: Mapping[str, RateQueue],
    ) -> None:
        self.registry = registry
        self.environments = environments
        self.system_skills = system_skills
        self.isolation = Isolation()
        self.absences = health.Absences(registry)
        self.queues = queues
        self.rates = rates
        for name, queue in self.queues.items():
            metrics.register(name, lambda queue=queue: queue.waiting)  # type: ignore[misc]

    def dispatch(self, host: Host, effect: effects.Dispatch, caller: Dispatch | None) -> Dispatch:
        return Dispatch(self, host, effect, caller)


class _Away(errors.AgentUnavailable):
    """The agent could not be reached or started."""


class Dispatch:
    """The runtime's side of one open attempt."""

    def __init__(self, agents: Agents, host: Host, effect: effects.Dispatch, caller: Dispatch | None) -> None:
        self.conversation: Conversation | None = None
        self._agents, self._host, self._caller = agents, host, caller
        self._step = host.run.steps[effect.step_id]
        self._agent = agent_of(self._step.skill)
        self._away_until = effect.away_until
        self._deadline = math.inf
        self._stopped = False
        self._waiting: asyncio.Timeout | None = None
        self._cleaned_up = True
        self._described: AgentInfo | None = None

    def stop(self) -> None:
        self._stopped = True
        if self.conversation:
            self.conversation.stop()
        elif self._waiting:
            self._waiting.reschedule(0)

    async def run(self) -> inputs.Ended:
        outcome = await self._outcome()
        if (conversation := self.conversation) is None:
            return inputs.Ended(self._step.id, outcome)
        return inputs.Ended(
            self._step.id,
            outcome,
            conversation.late_result,
            self._cleaned_up,
            conversation.gaps_of_failure,
            conversation.stated_tokens,
        )

    async def _outcome(self) -> inputs.Outcome:
        try:
            async with AsyncExitStack() as held:
                return await self._attempt(held)
        except Unreadable:
            raise
        except errors.CrewlineError as error:
            # Its frames hold the agent's messages in a cycle, which would stay until a full garbage collection.
            error.__traceback__ = None
            failure = Failure.of(status.masked(error))
            if isinstance(error, _Away):
                return inputs.AgentAway(failure)
            lost = error if isinstance(error, Lost) else None
            return inputs.Failed(
                Failure.of(status.masked(lost.cause)) if lost else failure,
                sent=self.conversation is not None,
                lost=lost is not None,
                blameless=lost is not None and lost.blameless,
                outdated=self._is_outdated(error),
                kept_snapshot=self.conversation.kept_snapshot if self.conversation else "",
                start_over=self.conversation is not None and self.conversation.start_over,
            )

    async def _attempt(self, held: AsyncExitStack) -> inputs.Outcome:
        host, step = self._host, self._step
        if self._stopped or not self._enter_environment():
            return inputs.Stopped()
        entry = self._agents.registry.entry(self._agent)
        if operator_approvals.is_lacking(entry, step):
            return await self._ask_first(held)
        try:
            async with asyncio.timeout(None) as self._waiting:
                slot = await self._take_slot(held)
                observed = held.enter_context(observing.attempt(host.run.record, step))
                target, described = await self._reach(held)
        except _Away:
            observed.is_attempt = not outcomes.waits_for_agent(host.run, step)
            raise
        except TimeoutError:
            return inputs.Stopped()
        finally:
            self._waiting = None
        self._described = described
        skill = described.skill(step.skill)
        operator_approvals.check_patterns(entry, step, described)
        if self._stopped:
            return inputs.Stopped()
        host.feed(inputs.AgentReached(step.id, skill.all_context_keys))
        attempt = host.run.attempts[step.id]
        seconds = attempt.deadline - host.run.now
        message, working = await request.prepare(host, step, skill)
        secrets = await self._secrets(skill.input)
        # The attempt is on record before it can have an effect.
        await host.flush()
        if self._stopped:
            return inputs.Stopped()
        self._deadline = self._caller._deadline if self._caller else time.monotonic() + seconds
        system_skills = self._agents.system_skills
        conversation = self.conversation = Conversation(
            host, step, working, entry, slot, system_skills, secrets
        )
        stream = Stream(target.connection, host.run.record, step, self._deadline, described.confirms_stop)
        try:
            async with self._agents.isolation.watching(target, host.run, step):
                outcome = await conversation.hold(stream, message)
            observed.note(outcome, suspended=attempt.stop is StopReason.SUSPEND)
        except errors.CrewlineError:
            self._cleaned_up = await conversation.clean_up()
            raise
        else:
            self._cleaned_up = await conversation.clean_up()
            return outcome
        finally:
            tokens = max(attempt.tokens, conversation.stated_tokens)
            observed.note_tokens(tokens, conversation.input_tokens, conversation.output_tokens)
            await conversation.close()

    async def _ask_first(self, held: AsyncExitStack) -> inputs.Outcome:
        """It takes no slot. The agent is needed only for its schema, which says what to mask."""
        try:
            async with asyncio.timeout(None) as self._waiting:
                await self._wait_if_away()
                _, self._described = await self._reach(held)
        except TimeoutError:
            return inputs.Stopped()
        finally:
            self._waiting = None
        skill = self._described.skill(self._step.skill)
        return inputs.Unapproved(await operator_approvals.question(self._host, self._step, skill))

    async def _secrets(self, schema: Schema) -> SecretTexts:
        """What to mask in the attempt's log lines and its error."""
        calling = self._caller and self._caller.conversation
        known = calling.secrets if calling else self._host.run.secrets
        if not has_secrets(schema):
            return known
        parameters = value_of(self._step.parameters)
        return await self._host.compute(lambda: SecretTexts(find(schema, parameters), known))

    def _is_outdated(self, error: errors.CrewlineError) -> bool:
        """Whether the step could not be sent because its skill is no longer what it was when the run was planned."""
        planned = self._host.run.plan.schemas.get(self._step.skill)
        if (
            self.conversation
            or not planned
            or not isinstance(error, errors.ParameterError | errors.SkillNotFound)
        ):
            return False
        skill = self._described.skills.get(self._step.skill) if self._described else None
        return skill is None or skill.schema_digest != planned

    def _enter_environment(self) -> bool:
        """Make the run's environment this task's. If that is not to be had, the run pauses."""
        run = self._host.run
        # A preview has the environment of the call that waits for it.
        if self._agents.registry.entry(self._agent).is_launched and not run.is_preview:
            known, wanted = self._agents.environments, run.record.environment
            try:
                current_environment.set(known.load(wanted) if wanted else None)
            except errors.IllegalTransition as error:
                self._host.feed(
                    inputs.EnvironmentMissing(f"{error.message}. {way_out('resume', run.record.id)}")
                )
                return False
        return True

    async def _wait_if_away(self) -> None:
        if self._away_until:
            with self._agents.queues[self._agent].absent(self._host.run.record.priority):
                await self._agents.absences.wait(self._agent, self._away_until - time.time())

    async def _take_slot(self, held: AsyncExitStack) -> Slot:
        run, step, queue = self._host.run, self._step, self._agents.queues[self._agent]
        await self._wait_if_away()
        if self._agents.isolation.needs_turn(run, step):
            await held.enter_async_context(self._agents.isolation.turn(run, step))
        entered, nested = time.monotonic(), step.kind is Kind.CALL
        slot = held.enter_context(queue.enter(run.record.priority, step.queued_at or 0, nested=nested))
        await slot.admitted
        if rate := self._agents.rates.get(self._agent):
            # Turns that passed while the agent was starting, or away, would reach it all at once.
            async with AsyncExitStack() as reached:
                await self._reach(reached)
            with queue.absent(run.record.priority):
                await rate.wait(run.record.priority, step.queued_at or 0)
        metrics.of(self._agent).queue_wait.observe(time.monotonic() - entered)
        return slot

    async def _reach(self, held: AsyncExitStack) -> tuple[Target, AgentInfo]:
        registry, name = self._agents.registry, attempt_name(self._host.run, self._step)
        try:
            target = await held.enter_async_context(
                registry.connect(self._agent, name, alone=self._step.losses > 0)
            )
        except errors.ConfigurationError as error:
            # Its source may have been saved with a typo, which is soon mended.
            raise _Away(error.message, suggested_fix=error.suggested_fix) from None
        except errors.AgentUnavailable as error:
            if not registry.entry(self._agent).stands_for_a_server:
                raise
            # Its process starts only if its server answers.
            raise _Away(error.message, suggested_fix=error.suggested_fix) from None
        observing.note_address(target.connection.address)
        try:
            return target, await health.describe(registry, target)
        except errors.AgentUnavailable as error:
            raise _Away(error.message, suggested_fix=error.suggested_fix) from None
