"""The child's side of a child workflow: it obeys its parent's orders, and keeps its parent informed."""

from __future__ import annotations

from dataclasses import replace

from crewline.evaluation import expressions
from crewline.orchestrator.core import commands, effects, family, inputs, rerun, tokens, waits
from crewline.orchestrator.core.state import PARENT, RunState
from crewline.protocol.states import State


def is_retry(run: RunState, order: family.Order) -> bool:
    """Whether this order has the run try again, which needs the files that a retry keeps."""
    link, state = run.record.parent, run.record.state
    is_new = link is not None and order.number > link.order.number
    return is_new and order.goal == "run" and state in (State.FAILED, State.CANCELLED)


def obey(run: RunState, given: inputs.FromParent) -> None:
    record, link, order = run.record, run.record.parent, given.order
    if link is None or (order.number, order.revision) < (link.order.number, link.order.revision):
        return
    retries, earlier = is_retry(run, order), link.order
    link.order, record.token_budget = order, order.granted - link.returned
    run.changed()
    if retries:
        rerun.retry(run, inputs.Retry(run.plan, given.snapshot))
    elif order.goal == "undo" and order.number > earlier.number and record.state.ended:
        rerun.take_back(run)
    if record.state.ended:
        return
    if order.goal != "run" and (record.ending is None or record.held_for_repair):
        commands.cancel(run, "its parent")
    # A run that is ending cannot be paused, by a person or by its parent.
    if order.paused and not record.paused and (record.ending is None or record.held_for_repair):
        commands.hold(run, "paused with its parent")
    elif earlier.paused and not order.paused and record.paused:
        commands.lift_pause(run, "resumed with its parent")
    tokens.serve_waiting(run)


def go_on_alone(run: RunState) -> None:
    """A person has reopened a child to undo it. Its parent no longer listens, so a request for tokens is refused."""
    if link := run.record.parent:
        link.order = replace(link.order, refused=tokens.MAX_TOKENS)


def report(run: RunState) -> None:
    """Call this once all else is settled."""
    record, link = run.record, run.record.parent
    if link is None:
        return
    needed, spare = tokens.shortfall(run)
    if not needed and (surplus := record.token_budget - record.tokens_used) > 0:
        link.returned += surplus
        record.token_budget -= surplus
        run.changed()
    news = _report(run, link, needed, spare)
    is_paused, was_paused = news.activity == "paused", link.told.activity == "paused"
    if link.owes_report != (owed := (is_paused, news.question) != (was_paused, link.told.question)):
        link.owes_report = owed
        run.changed()
    if PARENT in run.jobs or (news == link.told and not link.is_telling):
        return
    link.reports_sent, link.is_telling = link.reports_sent + 1, True
    run.changed()

    def note_told(_: object) -> None:
        link.told, link.is_telling = news, False
        run.changed()

    # If the parent has been pruned, nobody needs to know.
    message = inputs.FromChild("child", record.id, link.step_id, link.reports_sent, news)
    run.start_job(PARENT, effects.Tell(record.parent_run_id, message), note_told, note_told)


def _report(run: RunState, link: family.ParentLink, needed: int, spare: int) -> family.Report:
    record, order = run.record, link.order
    needs_a_person = record.state is State.PAUSED and not order.paused
    return family.Report(
        number=order.number,
        ended_as=record.state if record.state.ended else None,
        activity="paused" if needs_a_person else "waiting" if run.schedule.is_waiting else "working",
        question=first_question(run),
        granted=order.granted,
        returned=link.returned,
        wanted=order.granted + needed if needed else 0,
        spare=spare,
        demand=tokens.demand(run),
        used=record.tokens_used,
        has_reservations=tokens.has_reservations(run),
        context_keys=_keys_read(run) if record.state.ended else (),
        approved=_last_approved(run) if record.state.ended else "",
    )


def _keys_read(run: RunState) -> tuple[str, ...]:
    keys = {key for step in run.steps.values() for key in step.context_keys}
    for reference in expressions.references(run.plan.workflow.evaluated()):
        if reference[:1] in ((), ("context",)):
            keys.update(reference[1:2] or run.plan.context)
    return tuple(sorted(keys))


def _last_approved(run: RunState) -> str:
    answers = [x.question for step in run.steps.values() for x in step.approvals if not x.once]
    return answers[-1] if answers else ""


def first_question(run: RunState) -> family.OpenQuestion | None:
    for step_id in run.asking:
        wait, prefix = run.steps[step_id].wait, run.record.id
        if isinstance(wait, waits.Approval):
            return family.OpenQuestion(
                wait.kind, f"{prefix}.{wait.id}", wait.question, wait.key, None, wait.until
            )
        if isinstance(wait, waits.Question):
            asked = (f"{prefix}.{wait.id}", wait.question, wait.key, wait.schema, wait.until)
            return family.OpenQuestion(wait.kind, *asked)
    for step_id in run.paused_children:
        if isinstance(wait := run.steps[step_id].wait, waits.Child) and wait.report.question:
            return wait.report.question
    return None
