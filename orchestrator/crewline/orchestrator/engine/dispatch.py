"""Attempt after attempt of one step, until it succeeds, fails for good, or must wait."""

from __future__ import annotations

import asyncio
import math
import random
import time
from collections.abc import Sequence
from dataclasses import dataclass

from crewline.orchestrator.attempts.environments import Environments
from crewline.orchestrator.attempts.registry import AgentRegistry, Target
from crewline.orchestrator.engine import (
    contact,
    hand_back,
    lifecycle,
    metrics,
    observing,
    retry,
    run_environment,
)
from crewline.orchestrator.engine.assignment import Assignment
from crewline.orchestrator.engine.attempt import Attempt
from crewline.orchestrator.engine.gates import Gate, Place
from crewline.orchestrator.engine.isolation import Interrupted, Isolation, attempt_name
from crewline.orchestrator.engine.lifecycle import Held, Outcome, Success
from crewline.orchestrator.engine.live import LiveRun
from crewline.orchestrator.engine.working import WorkingFiles
from crewline.orchestrator.records import Failure, Kind, Step
from crewline.orchestrator.service.system_skills import SystemSkills
from crewline.orchestrator.store.files import FileStore
from crewline.orchestrator.workflow.definition import RetryRule, agent_of
from crewline.protocol import errors
from crewline.protocol.masking import mask, mask_values
from crewline.protocol.snapshots import Files
from crewline.protocol.states import EventType, State

_SECONDS_BETWEEN_PROBES = 0.5


@dataclass(frozen=True)
class Terms:
    """The time and the retries that a step has."""

    timeout: float = math.inf
    retry: Sequence[RetryRule] = ()
    deadline: float = math.inf
    """A nested call ends with its caller, at this time on the monotonic clock."""
    files: tuple[Files, str] | None = None
    """What it starts from, with their snapshot's id, if not the run's files."""
    has_fallback: bool = False


class _Interruption(Failure):
    """A failure that may be another attempt's fault, and so is not counted."""


class Dispatcher:
    def __init__(
        self,
        directory: AgentRegistry,
        store: FileStore,
        system_skills: SystemSkills,
        environments: Environments,
    ) -> None:
        self._directory = directory
        self._environments = environments
        self._isolation = Isolation()
        self._system_skills = system_skills
        self._store = store
        self.gates = {name: Gate(entry.concurrency) for name, entry in directory.entries.items()}
        for name, gate in self.gates.items():
            metrics.register(name, lambda gate=gate: gate.waiting)  # type: ignore[misc]

    async def run(self, live: LiveRun, step: Step, terms: Terms) -> Outcome:
        """The step's parameters are set. Its end is the caller's to record."""
        hand_backs = 0
        while self._may_go_on(live, step):
            live.move(step, State.PENDING)
            if self._isolation.needs_turn(live, step):
                async with self._isolation.turn(live, step):
                    return await self.run(live, step, terms)
            signal = live.signal
            if (wait := await self._seconds_to_wait(step, terms)) > 0:
                await asyncio.wait([signal], timeout=wait)
                continue
            outcome = await self._take_turn(live, step, terms)
            if isinstance(outcome, _Interruption):
                lifecycle.note_failure(
                    live, step, outcome, "it shared the agent; this uses no retry", retry_in=0
                )
                continue
            if isinstance(outcome, Failure) and hand_back.is_one(outcome):
                too_many = hand_back.accept(live, step, outcome, hand_backs)
                hand_backs += 1
                if too_many is None:
                    continue
                outcome = too_many
            if isinstance(outcome, Success):
                return outcome
            if isinstance(outcome, Failure) and not self._will_retry(live, step, terms, outcome):
                return outcome
        if step.rejection:
            return Failure.of(errors.ApprovalRejected(step.rejection))
        lifecycle.hold(live, step)
        return Held()

    def _may_go_on(self, live: LiveRun, step: Step) -> bool:
        if step.waiting or step.rejection or live.is_held(step):
            return False
        # A preview is not stored, and has the environment of the call that waits for it.
        if live.is_stored and (entry := self._directory.entries.get(agent_of(step.skill))) and entry.module:
            run_environment.enter(live, self._environments)
        return not live.is_paused

    def _expects_agent_back(self, step: Step, terms: Terms) -> bool:
        since = None if terms.retry or terms.has_fallback else self._isolation.seconds_since_loss(step)
        restarting = since is not None and since < min(terms.timeout, hand_back.MAX_ABSENCE_SECONDS)
        return restarting or hand_back.is_awaiting_agent(step, terms.timeout)

    async def _seconds_to_wait(self, step: Step, terms: Terms) -> float:
        wait = step.retry_at - time.time()
        if wait <= 0 and self._expects_agent_back(step, terms):
            away = await contact.is_away(self._directory, agent_of(step.skill))
            return _SECONDS_BETWEEN_PROBES if away else 0
        return wait

    def _will_retry(self, live: LiveRun, step: Step, terms: Terms, failure: Failure) -> bool:
        step.failures += 1
        delay = retry.next_delay(terms.retry, failure, step.failures, random.random())
        failing = live.run.ending is not None and step.kind not in (Kind.CALL, Kind.UNDO)
        if delay is None or (failing and not step.under_way) or time.monotonic() + delay >= terms.deadline:
            step.under_way = False
            return False
        step.retry_at = time.time() + delay
        lifecycle.note_failure(live, step, failure, f"next attempt in {delay:.1f} s", retry_in=delay)
        metrics.of(agent_of(step.skill)).retries.inc()
        return True

    async def _take_turn(self, live: LiveRun, step: Step, terms: Terms) -> Outcome:
        agent = agent_of(step.skill)
        try:
            self._directory.entry(agent)
        except errors.SkillNotFound as error:
            return Failure.of(error)
        if step.queued_at is None:
            step.queued_at = time.time()
            live.touch(step)
        entered = time.monotonic()
        with self.gates[agent].enter(
            live.run.priority, step.queued_at, nested=step.kind is Kind.CALL
        ) as place:
            while not (place.admitted.done() or live.is_held(step)):
                await asyncio.wait([place.admitted, live.signal], return_when=asyncio.FIRST_COMPLETED)
            if live.is_held(step):
                return Held()
            metrics.of(agent).queue_wait.observe(time.monotonic() - entered)
            outcome = await self._attempt(live, step, terms, place)
        if isinstance(outcome, Held):
            step.resuming = True
            all_ask = bool(outcome.calls) and all(call.waiting for call in outcome.calls)
            step.waiting = bool(step.question) or all_ask
            step.under_way = not step.waiting
            live.touch(step)
        else:
            step.question, step.waiting = "", False
            lifecycle.cancel_open(live, live.descendants(step))
            if step.state is State.PAUSED:
                live.move(step, State.RUNNING)
        return outcome

    async def _attempt(self, live: LiveRun, step: Step, terms: Terms, place: Place) -> Outcome:
        resumed, step.resuming = step.resuming, False
        step.attempts += not resumed
        may_have_run, step.under_way = step.under_way, True
        live.move(step, State.RUNNING)
        message = "resumed" if resumed else "started" if step.attempts == 1 else f"attempt {step.attempts}"
        live.emit(EventType.SKILL_STARTED, step, message, attempt=step.attempts, resumed=resumed)
        try:
            with observing.attempt(live.run, step) as observed:
                agent, name = agent_of(step.skill), attempt_name(live, step)
                async with self._directory.connect(agent, name, alone=step.losses > 0) as target:
                    attempt = await self._prepare(live, step, terms, place, target)
                    may_have_run = True
                    async with self._isolation.watching(target, live, step):
                        outcome = await attempt.run(target.connection)
                observed.held = isinstance(outcome, Held)
                return outcome
        except errors.CrewlineError as error:
            # A skill whose reply was lost may have had its effect, which is undone only if it answers again.
            step.under_way = may_have_run and error.code == errors.AgentUnavailable.code
            # Its frames hold the agent's messages in a cycle, which would stay until a full garbage collection.
            error.__traceback__ = None
            error.message, error.suggested_fix = mask(error.message), mask(error.suggested_fix)
            error.details, error.result = mask_values(error.details), mask_values(error.result)
            return (_Interruption if isinstance(error, Interrupted) else Failure).of(error)

    async def _prepare(
        self, live: LiveRun, step: Step, terms: Terms, place: Place, target: Target
    ) -> Attempt:
        working = await self._working_files(live, step, terms)
        skill = (await contact.describe(self._directory, target)).skill(step.skill)
        await live.compute(lambda: skill.check_parameters(step.parameters or {}))
        context = skill.select_context(live.context)
        step.context_keys = list(skill.context_keys)
        live.touch(step)
        observing.note_address(target.connection.address)
        # The attempt is on record before it can have an effect.
        await live.flush()
        deadline = min(time.monotonic() + terms.timeout, terms.deadline)

        async def run_call(call: Step, files: Files, snapshot: str) -> Outcome:
            return await self.run(live, call, Terms(deadline=deadline, files=(files, snapshot)))

        work = Assignment(live, step, context, working, deadline, self._system_skills)
        return Attempt(work, self._directory.entry(target.name), self._store, place, run_call)

    async def _working_files(self, live: LiveRun, step: Step, terms: Terms) -> WorkingFiles:
        """A step starts from the files as they are now, unless it has a checkpoint or calls to go on from."""
        base, snapshot = terms.files or (live.files, live.run.snapshot)
        if step.base_snapshot is None or (step.snapshot is None and step.id not in live.children):
            step.base_snapshot = snapshot
            live.touch(step)
        elif step.base_snapshot != snapshot:
            base = await self._store.load(step.base_snapshot)
        if step.snapshot is None:
            return WorkingFiles(self._store, base, base, step.base_snapshot, [])
        files = await self._store.load(step.snapshot)
        return WorkingFiles(self._store, base, files, step.snapshot, step.merged_calls)
