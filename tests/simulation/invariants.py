"""What must hold of the core itself, after every input and every commit."""

from crewline.orchestrator.core import effects
from crewline.orchestrator.core.step import Kind
from crewline.orchestrator.store import formats
from crewline.protocol.states import State


class Broken(AssertionError):
    def __init__(self, rule, text):
        super().__init__(f"{rule}: {text}")
        self.rule = rule


def require(condition, rule, text):
    if not condition:
        raise Broken(rule, text)


def as_stored(run):
    return run.record.model_dump_json(), {x.position: formats.write_step(x) for x in run.steps.values()}


def check_stored(run, store):
    record, steps = as_stored(run)
    require(record == store.run_row["body"], "memory is stored", "the run's record differs")
    require(steps == store.steps, "memory is stored", "a step differs")
    kept = {x.sequence: x for line in run.signals.values() for x in line}
    require(kept == store.signals, "memory is stored", "the signals differ")
    held = {x.key for step in run.steps.values() for x in step.payloads() if x.key}
    require(held == store.payloads.keys(), "memory is stored", "a payload is missing, or left behind")


def check_refusal(run, before, new_effects):
    """`before` is None for what an agent has sent, which may fail the run as it is refused."""
    if before:
        require(before == as_stored(run) and not new_effects, "a refusal changes nothing", "this one did")


def check_effect(actor, effect):
    rule, run = "effects only for open attempts", actor.run
    match effect:
        case effects.Dispatch(step_id):
            step = run.steps[step_id]
            require(step_id not in actor.attempts, rule, f"{step_id} is dispatched twice")
            require(step.kind is not Kind.CALL or step.parent_id in actor.attempts, rule, "it has no caller")
            is_taken_back = run.attempts[step_id].stop
            require(is_taken_back or not run.is_paused, "a pause starts nothing", f"{step_id} is dispatched")
            is_new = step.kind not in (Kind.UNDO, Kind.CALL) and not step.attempts
            require(
                is_taken_back or not (is_new and run.record.ending), "ends as it should", f"{step_id} starts"
            )
        case effects.Stop(step_id):
            attempt = actor.attempts.get(step_id)
            require(attempt and not attempt.is_stopped, rule, f"{step_id} has nothing to stop")
        case effects.Reply(step_id, request_id) | effects.AnswerCall(step_id, request_id):
            attempt = actor.attempts.get(step_id)
            is_open = attempt and attempt.skill and request_id in attempt.skill.unanswered
            is_first = is_open and all(x.request_id != request_id for x, _ in attempt.replies)
            require(is_first, rule, f"{step_id} does not wait for {request_id}")


def check_run(actor):
    run, record = actor.run, actor.run.record
    awaited = {step_id for step_id, attempt in run.attempts.items() if not attempt.ended}
    require(awaited == actor.attempts.keys(), "one end for each dispatch", "the open attempts differ")
    if len(actor.attempts) > run.plan.workflow.concurrency:
        units = {run.unit_of(x.step).id for x in actor.attempts.values()}
        require(len(units) <= run.plan.workflow.concurrency, "concurrency", f"{len(units)} steps are at work")
    if record.state.ended:
        left = [step.id for step in run.steps.values() if not step.ended]
        require(not (left or run.attempts), "an ended run has no open step", f"it has {left}")
    elif not (run.is_working or run.draining or run.next_timer()):
        awaits_others = run.open_children or run.schedule.listeners or not run.schedule.may_start
        require(
            record.state is State.PAUSED or awaits_others,
            "none stuck or looping",
            f"it is {record.state}, and idle",
        )
