"""A follow-up message as the answer to one of its task's questions."""

from __future__ import annotations

from typing import Any

from a2a.types import a2a_pb2 as a2a
from a2a.utils.errors import UnsupportedOperationError

from crewline.gateway.a2a import jobs, runs, tasks, values
from crewline.gateway.a2a.calls import Call
from crewline.gateway.event_kinds import ANSWERED, ASKED
from crewline.protocol import payloads
from crewline.protocol.errors import (
    IllegalTransition,
    NotFound,
    ParameterInvalid,
    PermissionDenied,
    RequestConflict,
)
from crewline.transport.credentials import Role
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2

_VERDICTS = {"yes": True, "approve": True, "approved": True, "no": False, "reject": False, "rejected": False}
# No step can have this id.
_NO_STEP = ":"


async def answer(call: Call, request: a2a.SendMessageRequest) -> run_pb2.Run:
    """The task's run after the answer. A message that was applied before changes nothing."""
    message = request.message
    run = await runs.read(call, message.task_id)
    if message.context_id not in ("", runs.context_id(run)):
        raise ParameterInvalid("the message's contextId is not that of its task")
    if Role.APPROVE not in call.roles:
        _open_questions(call, run)
        fix = f"Use a token that has it, or ask someone to answer at {call.link(run.run_id)}"
        raise PermissionDenied("answering needs the role approve", suggested_fix=fix)
    request_id, named = call.own_id("message", message.message_id), jobs.metadata_text(request, "question")
    askings = [named] if named else await _askings(call, run)
    for run_id in dict.fromkeys([run.run_id, *(_split(run, x)[0] for x in askings)]):
        if await _was_applied(call, run_id, request_id):
            return await runs.read(call, run.run_id)
    step = _named_question(call, run, named) if named else await _only_question(call, run, askings)
    await _send(call, run, step, message, request_id)
    return await runs.read(call, run.run_id)


def _open_questions(call: Call, run: run_pb2.Run) -> list[run_pb2.Step]:
    if runs.state_of(run).ended:
        raise UnsupportedOperationError("the task has ended. Leave out taskId to start another.")
    if not (asking := tasks.questions_of(run)):
        raise UnsupportedOperationError(f"the task is not asking anything. See {call.link(run.run_id)}")
    return asking


def _named_question(call: Call, run: run_pb2.Run, named: str) -> run_pb2.Step:
    if not (found := [step for step in _open_questions(call, run) if step.wait.id == named]):
        raise ParameterInvalid(f"the task is not asking the question {named[:100]!r} now")
    return found[0]


async def _only_question(call: Call, run: run_pb2.Run, askings: list[str]) -> run_pb2.Step:
    """The question that an answer without an id must be meant for."""
    step, *others = _open_questions(call, run)
    fix = (
        "Put the question's id from the task's status in the message's metadata as \"question\", "
        f"or answer at {call.link(run.run_id)}"
    )
    if others:
        raise ParameterInvalid("the task has several questions open", suggested_fix=fix)
    # If someone else settled the last question, or it timed out, this caller may still be replying to that one.
    previous = next((x for x in askings if x != step.wait.id), None)
    if previous and await _answered_by(call, *_split(run, previous)) != call.name:
        problem = f"the task has gone on to another question, {step.wait.id}: {step.wait.message[:300]}"
        raise ParameterInvalid(problem, suggested_fix=fix)
    return step


async def _askings(call: Call, run: run_pb2.Run) -> list[str]:
    """The ids of all that the run and its children have asked, newest first."""
    async with runs.read_back(call, run.run_id, ASKED, run.last_sequence) as events:
        return [payloads.unwrap(event.data).get("id", "") async for event in events]


def _split(run: run_pb2.Run, asking: str) -> tuple[str, str]:
    """The run that asked, and its own id for the asking. A child's question has the child's id in front."""
    child, _, own_id = asking.rpartition(".")
    return child or run.run_id, own_id


async def _answered_by(call: Call, run_id: str, asking: str) -> str:
    async with runs.read_back(call, run_id, ANSWERED) as events:
        async for event in events:
            if (data := payloads.unwrap(event.data)).get("id") == asking:
                return str(data.get("by", ""))
    return ""


async def _was_applied(call: Call, run_id: str, request_id: str) -> bool:
    """The API has no query for this. But a run checks a command's request id before it finds that no step fits."""
    probe = pb.ResolveApprovalRequest(run_id=run_id, step_id=_NO_STEP, approved=False, request_id=request_id)
    try:
        await call.caller.connection.call(lambda x: x.runs.ResolveApproval, probe)
    except (NotFound, IllegalTransition, RequestConflict) as refusal:
        return isinstance(refusal, RequestConflict)
    raise AssertionError("an approval of no step was accepted")


async def _send(
    call: Call, run: run_pb2.Run, step: run_pb2.Step, message: a2a.Message, request_id: str
) -> None:
    part, *others = message.parts
    if others or part.WhichOneof("content") not in ("text", "data"):
        raise ParameterInvalid("an answer must be one part, with text or data")
    connection, wait = call.caller.connection, step.wait
    common: dict[str, Any] = {"run_id": run.run_id, "step_id": step.id, "request_id": request_id}
    common["view"] = run_pb2.RUN_VIEW_BASIC
    if wait.kind == "approval":
        approved, comment = _verdict(part)
        resolving = pb.ResolveApprovalRequest(
            approved=approved, comment=comment, approval_id=wait.id, **common
        )
        await connection.call(lambda x: x.runs.ResolveApproval, resolving)
    else:
        value = payloads.encode(_value(part, payloads.unwrap(wait.schema) or {}), "the answer")
        answering = pb.AnswerQuestionRequest(value=value, question_id=wait.id, **common)
        await connection.call(lambda x: x.runs.AnswerQuestion, answering)


def _verdict(part: a2a.Part) -> tuple[bool, str]:
    match values.read_part(part, "the answer") if values.holds_value(part) else part.text:
        case bool(approved):
            return approved, ""
        case str(text) if (word := text.strip().rstrip(".!").lower()) in _VERDICTS:
            return _VERDICTS[word], ""
        case {"approved": bool(approved), **rest} if rest.keys() <= {"comment"}:
            if isinstance(comment := rest.get("comment", ""), str):
                return approved, comment
    raise ParameterInvalid(
        "nothing was approved or rejected: the answer is not a plain yes or no",
        suggested_fix='Send the text "yes" or "no", or the data {"approved": true, "comment": "..."}.',
    )


def _value(part: a2a.Part, schema: Any) -> Any:
    if values.holds_value(part):
        return values.read_part(part, "the answer")
    if not schema or values.takes_text(schema, schema):
        return part.text
    try:
        return payloads.parse(part.text, "the answer")
    except ParameterInvalid:
        # The orchestrator's refusal then says what the schema wants.
        return part.text
