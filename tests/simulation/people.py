"""What people do to a run: what it waits for, and any command at any moment."""

import json
from functools import partial

from crewline.orchestrator.core import ending, forks, inputs, rerun, waits
from crewline.orchestrator.core.payload import Payload
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.runtime import jobs
from crewline.protocol.errors import IllegalTransition
from crewline.protocol.states import State
from simulation.store import Snapshots, finish
from simulation.workflows import SIGNALS, random_run


def awaited_command(world):
    """A run and a command that it waits for, if there is one. A signal can be for any run."""
    found = [*_questions(world.root)]
    for life in world.lives.values():
        names = [x.wait.name for x in life.run.steps.values() if isinstance(x.wait, waits.Signal)]
        found += [(life, partial(_signal, life, name)) for name in names if not life.run.record.ending]
        found += [(life, partial(_signal, life, x.wait.name)) for x in _undos_that_listen(life.run)]
    if not found:
        return None
    life, make = world.chance.choice(found)
    return life, make()


def _undos_that_listen(run):
    return [x for x in run.steps.values() if isinstance(x.wait, waits.Signal) and run.is_undoing(x)]


def _questions(life):
    """A person learns that a child needs them only from its parent."""
    run, record = life.run, life.run.record
    for step in run.steps.values():
        if isinstance(step.wait, waits.Approval | waits.Question):
            yield life, partial(_answer, life, step)
        elif isinstance(step.wait, waits.Child) and waits.is_for_an_answer(step.wait):
            yield from _questions(life.world.lives[step.wait.run_id])
    if record.paused and not (record.parent and record.parent.order.paused):
        yield life, partial(_resume, life)
    elif record.held_for_repair and record.state is State.PAUSED and not record.paused:
        yield life, partial(_repair, life)


def _answer(life, step):
    approved = not life.chance.mishap("a rejection", 0.15)
    if approved and isinstance(step.wait, waits.Question):
        return inputs.AnswerValue(step.id, Payload.of({"answer": step.wait.id}), "person", step.wait.id)
    return inputs.Answer(step.id, approved, "person", approval_id=step.wait.id)


def _signal(life, name):
    """No two have the same value, and only a mapping fits."""
    number = len(life.world.history)
    value = number if life.chance.mishap("an unfit signal", 0.2) else {"signal": number}
    return inputs.Signal(name, json.dumps(value), "person")


def _resume(life):
    needed = life.run.record.token_budget_needed
    return inputs.Resume(needed + life.chance.choice([0, 100]) if needed else None)


def _repair(life):
    return _retry(life, life.run) if life.chance.random() < 0.6 else inputs.Cancel("person")


def any_command(life):
    """It may well be refused."""
    chance, run = life.chance, life.run
    if chance.mishap("a signal at any time", 0.2):
        return _signal(life, chance.choice(SIGNALS))
    if chance.mishap("a pause", 0.3):
        return inputs.Pause()
    if chance.mishap("a cancel", 0.15):
        return inputs.Cancel("person")
    if not run.record.state.ended and chance.mishap("a command out of turn", 0.1):
        retries = [] if run.record.held_for_repair else [inputs.Retry(run.plan, "")]
        return chance.choice([inputs.Resume(), inputs.Undo(), *retries])
    if life.ledger.answers and chance.mishap("a stale answer", 0.2):
        return chance.choice(life.ledger.answers).command
    return None


def command_after_the_end(life):
    run = life.run
    if run.record.owed_undos and life.chance.random() < 0.5:
        return inputs.Undo()
    return _retry(life, run) if run.record.state is not State.COMPLETED or ending.failed_items(run) else None


def fork(life):
    """The record, the plan and the `Fork` of a new run, as the real service/forks.py makes them."""
    original = life.store.read_run()
    kept = forks.kept_steps(original, life.chance.choice(list(original.plan.workflow.steps)))
    for payload in (x for step in kept for x in step.payloads() if not x.is_loaded):
        payload.loaded = life.store.value(payload)
    first = original.record.first_snapshot
    record, new_plan = random_run(life.chance, original.plan.workflow, first)
    record.id = "fork"
    record.snapshot = finish(
        jobs.merge_files(Snapshots(), first, forks.kept_changes(kept), in_parallel=False)
    )
    before = original.plan.model_copy(update={"context": new_plan.context | original.plan.context})
    plan = before.with_inputs(before.inputs | life.chance.choice([{}, {"to": "cy"}, {"list": [3]}]))
    approvals = {x.id: [a for y in (*original.descendants(x), x) for a in y.approvals] for x in kept}
    return (
        record,
        before,
        inputs.Fork(kept, approvals, inputs.Retry(plan, record.snapshot, shown=plan.inputs)),
    )


def _retry(life, run):
    chance, new_value = life.chance, f"bob{run.record.last_sequence}"
    given, context, corrections = {}, {}, {}
    match chance.choice(["", "", "input", "input", "list", "condition", "context", "step"]):
        case "input":
            given = {"to": new_value}
        case "list":
            given = {"list": chance.choice([[1], [1, 3], [1, 2, 3]])}
        case "condition":
            given = {"go": not run.plan.inputs["go"]}
        case "context":
            context = chance.choice([{"user": new_value}, {"count": 100}])
        case "step":
            if steps := [
                x.id
                for x in run.steps.values()
                if x.kind in (Kind.SKILL, Kind.ITEM) and (x.skill or x.workflow)
            ]:
                corrections = {chance.choice(steps): {"to": new_value}}
    plan = run.plan.model_copy(update={"context": run.plan.context | context})
    plan = plan.with_inputs(plan.inputs | given)
    try:
        kept = rerun.kept_changes(run, corrections)
    except IllegalTransition:
        kept = []  # The core must refuse the retry too.
    first = run.record.first_snapshot
    snapshot = finish(jobs.merge_files(Snapshots(), first, kept, in_parallel=False))
    shown = next(iter(corrections.values()), plan.inputs)
    return inputs.Retry(plan, snapshot, "person", context, corrections, shown)
