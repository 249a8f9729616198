"""The inbox: all that waits for a person, and a page on which to settle each."""

from __future__ import annotations

from textwrap import shorten

from starlette.responses import Response

from crewline.client import OpenWait, Run, RunView, State
from crewline.gateway.console.commands import status_for
from crewline.gateway.console.inbox_item import Item, find_in_child, read_item, read_stakes
from crewline.gateway.console.rendering import url
from crewline.gateway.console.schema_form import SchemaForm
from crewline.gateway.console.typed_values import check_budget
from crewline.gateway.console.visit import Visit, page, unchanged
from crewline.protocol.errors import (
    CrewlineError,
    IllegalTransition,
    LimitExceeded,
    ParameterError,
    ParameterInvalid,
    PermissionDenied,
)
from crewline.v1 import orchestrator_pb2 as pb

_PAGE_SIZE = 50
# After these, the page comes back with what was typed. Any other error gets the error page.
_REFUSALS = (IllegalTransition, LimitExceeded, ParameterError, PermissionDenied)


async def _list(visit: Visit) -> Response:
    request = pb.ListWaitsRequest(page_size=_PAGE_SIZE, page_token=visit.query("page"))
    response = await visit.client.connection.call(lambda x: x.runs.ListWaits, request)
    return await visit.render(
        "inbox.html",
        waits=[OpenWait.from_message(x) for x in response.waits],
        first_page=visit.query("page") and url("inbox"),
        next_page=response.next_page_token and url("inbox", page=response.next_page_token),
    )


async def _item(visit: Visit) -> Response:
    run_id, step_id = visit.path("run_id"), visit.query("step")
    if not visit.is_post:
        basic = await visit.client.get(run_id, view=RunView.BASIC)
        if visit.already_shows(basic.last_sequence):
            return unchanged()
    if not step_id:
        return await _waiting_run(visit, run_id)
    if visit.is_post:
        return await _answer(visit, run_id, step_id)
    item = await read_item(visit.client, run_id, step_id, visit.query("seen"))
    if not visit.query("seen") and (asker := await find_in_child(visit.client, item.step)):
        return visit.redirect(url("inbox", asker[0], step=asker[1]))
    return await _show(visit, item, SchemaForm(item.schema, label="Your answer"))


async def _answer(visit: Visit, run_id: str, step_id: str) -> Response:
    """Send the answer even if the question looks settled.

    Only the orchestrator can tell a form that was sent twice from a second person's answer.
    """
    client, seen, action = visit.client, visit.field("wait"), visit.field("action")
    if not seen or action not in ("approve", "reject", "answer"):
        raise ParameterInvalid("the form does not say which question it answers, or how")
    item = await read_item(client, run_id, step_id, seen)
    form = SchemaForm(item.schema, label="Your answer")
    try:
        if action == "answer":
            value = form.read(visit)
            await client.answer(
                run_id, step_id, value, question_id=seen, request_id=visit.request_id, view=RunView.BASIC
            )
        else:
            send, comment = client.approve if action == "approve" else client.reject, visit.field("comment")
            await send(
                run_id,
                step_id,
                comment.strip(),
                approval_id=seen,
                request_id=visit.request_id,
                view=RunView.BASIC,
            )
    except _REFUSALS as error:
        form.refuse(error)
        return await _show(visit, await read_item(client, run_id, step_id, seen), form, error)
    done = {"approve": "You approved", "reject": "You rejected", "answer": "You answered"}[action]
    return visit.redirect(url("inbox"), f"{done}: {shorten(item.question[:1000], 200, placeholder=' …')}")


async def _show(visit: Visit, item: Item, form: SchemaForm, error: CrewlineError | None = None) -> Response:
    run_id = item.run.run_id
    came_late = error and item.outcome and not isinstance(error, PermissionDenied)
    return await visit.render(
        "inbox_question.html",
        409 if came_late else status_for(error),
        item=item,
        run=item.run,
        stakes=await read_stakes(visit.client, item),
        form=form,
        error=error,
        address=url("inbox", run_id, step=item.step.id),
        live=item.run.last_sequence,
        # A refresh names the question that is on the screen, so that another never takes its place unnoticed.
        live_source=url("inbox", run_id, step=item.step.id, seen=item.id),
    )


async def _waiting_run(visit: Visit, run_id: str) -> Response:
    """The run as a whole waits: for more tokens, or for a repair."""
    run, _ = await visit.client.read_run(
        pb.GetRunRequest(run_id=run_id, view=RunView.STEPS.wire, page_size=1)
    )
    about = "In tokens, counting those that it has used."
    schema = {"type": "integer", "minimum": run.token_budget_needed, "description": about}
    form = SchemaForm(schema, max(2 * run.token_budget, run.token_budget_needed), label="New budget")
    error = None
    if visit.is_post:
        try:
            budget = await _raise_budget(visit, run, form)
            return visit.redirect(
                url("inbox"), f"{run.workflow} goes on, with a budget of {budget:,} tokens."
            )
        except _REFUSALS as refusal:
            form.refuse(error := refusal)
            run = await visit.client.get(run_id, view=RunView.STEPS)
    return await visit.render(
        "inbox_run.html",
        status_for(error),
        run=run,
        need=_need_of(run),
        form=form,
        error=error,
        live=run.last_sequence,
    )


async def _raise_budget(visit: Visit, run: Run, form: SchemaForm) -> int:
    budget: int = form.read(visit)
    check_budget(budget)
    if _need_of(run) == "budget" and visit.field("wait") == str(run.token_budget):
        await visit.client.resume(
            run.run_id, token_budget=budget, request_id=visit.request_id, view=RunView.BASIC
        )
    elif budget != run.token_budget or visit.field("wait") == str(budget):
        # Resuming now could lift a pause that someone has made since, or lower the budget that they gave.
        raise IllegalTransition(
            f"nothing was changed: someone has dealt with this, and the budget is {run.token_budget:,} tokens"
        )
    return budget


def _need_of(run: Run) -> str:
    if run.wait and run.wait.kind == "repair":
        return "repair"
    return "budget" if run.state is State.PAUSED and run.token_budget_needed else ""


ROUTES = [page("/inbox", _list), page("/inbox/{run_id}", _item, ("GET", "POST"))]
