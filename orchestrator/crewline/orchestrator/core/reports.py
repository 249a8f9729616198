"""What an attempt tells of itself as it goes: events and checkpoints."""

from __future__ import annotations

from dataclasses import replace

from crewline.orchestrator.core import approvals, calls, effects, inputs
from crewline.orchestrator.core.open_attempt import OpenAttempt
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.state import RunState
from crewline.orchestrator.core.step import Step
from crewline.protocol import limits
from crewline.protocol.payloads import JsonObject
from crewline.protocol.states import EventType

# Undos may go this far past the limit on events.
_UNDO_RESERVE = limits.RUN_EVENTS.value // 8


def report(run: RunState, step: Step, attempt: OpenAttempt, reported: inputs.Reported) -> None:
    data = reported.data
    if reported.type is EventType.SKILL_PROGRESS:
        if reported.percent is not None:
            run.update(step, progress=min(max(reported.percent, 0), 100))
        data = {"percent": step.progress, **data}
        if "partial_result" in data:
            data |= _place_partial(run, step, attempt, data["partial_result"])
    run.emit(reported.type, step, reported.message, **data)


def check_event_size(run: RunState, step: Step) -> None:
    """Stop an agent that sends events without end."""
    excess = run.record.event_bytes - limits.RUN_EVENTS.value
    if excess > 0 and not (excess < _UNDO_RESERVE and run.is_undoing(step)):
        raise run.fail_for_limit(limits.RUN_EVENTS.exceeded(f"the run, with the events of {step.id},"))


def checkpoint(run: RunState, step: Step, attempt: OpenAttempt, given: inputs.Checkpointed) -> None:
    old = step.saved
    sizes = [given.state.size, len(given.name), *map(len, given.gaps)]
    run.make_room(step, sum(sizes) + sum(x.size for x in given.context_updates.values()), "the checkpoint")
    states = old.states | {given.name: given.state}
    named = sum(len(name) + state.size for name, state in states.items() if name)
    limits.PAYLOAD.check(named, "the total of the named checkpoints")
    gaps = tuple(dict.fromkeys([*old.gaps, *given.gaps]))
    saved = replace(
        old, states=states, gaps=gaps, context_updates={**old.context_updates, **given.context_updates}
    )
    if given.snapshot is not None:
        saved = replace(saved, snapshot=given.snapshot, merged_calls=tuple(given.merged_calls))
    if given.may_skip_work:
        partials = old.partials if attempt.partials is None else attempt.partials
        saved = replace(saved, finished_calls=tuple(given.finished_calls), partials=partials)
        if attempt.replaying is None:
            last, digest = old.states.get(given.name), given.state.digest()
            attempt.replaying = digest in (old.first_state, last and last.digest())
            saved = replace(saved, first_state=old.first_state or digest)
        approvals.spend_used(run, step, attempt)
        calls.spend_answered(run, attempt)
    run.update(step, saved=saved)
    if run.is_paused and not (given.keep_running or attempt.keep_running_for):
        attempt.must_wait = True
    else:
        run.effects.append(effects.Reply(step.id, given.request_id))


def _place_partial(run: RunState, step: Step, attempt: OpenAttempt, value: object) -> JsonObject:
    """A skill that starts again sends its partial results again. Mark each that takes an earlier one's place."""
    index = attempt.partials
    if index is None:
        digest = Payload.of(value).digest()
        index = 0 if digest == step.first_partial else step.saved.partials
        if index == 0:
            run.update(step, first_partial=digest)
    attempt.partials = index + 1
    replaces = index < step.partials_sent
    run.update(step, partials_sent=max(step.partials_sent, index + 1))
    return {"replaces": True, "index": index} if replaces else {}
