"""Takes a test's run to its end: it answers waits, and skips time whenever nothing is at work."""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from itertools import islice

from crewline.orchestrator.core import waits
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.orchestrator.testing.runs import MemoryRuns
from crewline.orchestrator.testing.script import Script
from crewline.protocol import errors

_MAX_NAMED = 10


async def see_through(runs: MemoryRuns, script: Script) -> None:
    """Return when the run has ended or is held for repair. Raises if it would wait for ever."""
    while True:
        runs.news.clear()
        await _respond(runs, script)
        for actor in runs.working:
            actor.check()
        if runs.news.is_set():
            # A loop of waits must not keep the event loop from the test's own time-out.
            await asyncio.sleep(0)
        elif runs.open_jobs or any(_is_at_work(actor.run) for actor in runs.working):
            await runs.news.wait()
        elif runs.root.run.record.state.ended and not runs.working:
            return None
        elif not runs.clock.skip():
            return _check_is_held(runs, script)


def at_work(runs: MemoryRuns) -> str:
    names = (f"{x} ({actor.run.steps[x].skill})" for actor in runs.working for x in actor.run.attempts)
    return ", ".join(islice(names, _MAX_NAMED))


async def _respond(runs: MemoryRuns, script: Script) -> None:
    """A skill that waits is answered once it has been stopped, so that it starts again as it would in a real run."""
    for key in list(runs.new_waits):
        actor, step_id = key
        run, step = actor.run, actor.run.steps[step_id]
        if not any(x.id in run.attempts and _is_busy(run, x) for x in (step, *run.ancestors(step))):
            del runs.new_waits[key]
            if run.record.ending is None or run.is_undoing(step):
                await script.respond(actor, step)


def _is_at_work(run: RunState) -> bool:
    return bool(run.jobs) or any(_is_busy(run, run.steps[step_id]) for step_id in run.attempts)


def _is_busy(run: RunState, step: Step) -> bool:
    """Whether an open attempt needs real time. It does not if it only sits out a short sleep or a call's back-off."""
    attempt = run.attempts[step.id]
    if attempt.stop or attempt.ended or attempt.calls is None:
        return True
    unanswered = attempt.calls.unanswered
    if attempt.idle_on is not None and attempt.idle_on != {x.request_id for x in unanswered.values()}:
        return True
    calls = [run.steps[step_id] for step_id in unanswered]
    if any(x.ended or (x.id in run.attempts and _is_busy(run, x)) for x in calls):
        return True
    return not any(x.id in run.attempts or isinstance(x.wait, waits.Timer) for x in calls)


def _check_is_held(runs: MemoryRuns, script: Script) -> None:
    states = [actor.run for actor in runs.actors.values() if not actor.run.record.state.ended]
    for actor in runs.actors.values():
        actor.check()
    if any(run.record.held_for_repair for run in states):
        return
    if paused := next((run.record for run in states if run.record.token_budget_needed), None):
        raise errors.TokenBudgetExhausted(
            f"{paused.workflow} is paused for its token budget; it needs `token_budget={paused.token_budget_needed}`"
        )
    lacks = list(islice(_lacks(states, script), _MAX_NAMED))
    raise errors.WaitTimeout("\n".join(lacks) or "the run waits for ever")


def _lacks(states: list[RunState], script: Script) -> Iterator[str]:
    for run in states:
        if run.record.place and run.record.place.status == "waiting":
            yield f"{run.record.workflow} waits for a place under its limit"
        yield from (f"{run.record.workflow}: {x}" for x in map(script.lack, run.steps.values()) if x)
