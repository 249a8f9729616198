"""What people do to a run: what it waits for, and any command at any moment."""

from crewline.orchestrator.core import inputs, rerun, waits
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.runtime import jobs
from crewline.protocol.errors import IllegalTransition
from crewline.protocol.states import State
from simulation.store import finish


def _answer(world, step):
    approved = not world.chance.mishap("a rejection", 0.15)
    return inputs.Answer(step.id, approved, "person", approval_id=step.wait.id)


ENDED_FROM_OUTSIDE = {waits.Approval: _answer}
"""For each wait that only a command can end, the function that makes that command."""


def awaited_command(world, run):
    """A command that the run cannot end without, if there is one."""
    record = run.record
    commands = [
        make(world, step) for step in run.steps.values() if (make := ENDED_FROM_OUTSIDE.get(type(step.wait)))
    ]
    if record.paused:
        needed = record.token_budget_needed
        commands.append(inputs.Resume(needed + world.chance.choice([0, 100]) if needed else None))
    return world.chance.choice(commands) if commands else None


def any_command(world, run):
    """It may well be refused."""
    chance = world.chance
    if chance.mishap("a pause", 0.3):
        return inputs.Pause()
    if chance.mishap("a cancel", 0.15):
        return inputs.Cancel("person")
    if chance.mishap("a command out of turn", 0.1):
        retries = [] if _may_retry(run) else [inputs.Retry(run.plan, "")]
        return chance.choice([inputs.Resume(), inputs.Undo(), *retries])
    if world.ledger.answers and chance.mishap("a stale answer", 0.2):
        return chance.choice(world.ledger.answers).command
    return awaited_command(world, run)


def command_after_the_end(world, run):
    if run.record.owed_undos and world.chance.random() < 0.5:
        return inputs.Undo()
    return _retry(world, run) if _may_retry(run) else None


def _may_retry(run):
    return run.record.state in (State.FAILED, State.CANCELLED)


def _retry(world, run):
    chance, new_value = world.chance, f"bob{run.record.last_sequence}"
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
            if steps := [x.id for x in run.steps.values() if x.kind in (Kind.SKILL, Kind.ITEM)]:
                corrections = {chance.choice(steps): {"to": new_value}}
    plan = run.plan.model_copy(update={"context": run.plan.context | context})
    plan = plan.with_inputs(plan.inputs | given)
    try:
        kept = rerun.kept_changes(run, corrections)
    except IllegalTransition:
        kept = []  # The core must refuse the retry too.
    first = run.record.first_snapshot
    snapshot = finish(jobs.merge_files(world.actor.listings, first, kept, in_parallel=False))
    shown = next(iter(corrections.values()), plan.inputs)
    return inputs.Retry(plan, snapshot, "person", context, corrections, shown)
