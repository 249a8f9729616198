"""The checks that run no skill.

Their one request names no skill of the agent's, and its parameters are not JSON. So an agent that forgets to look at
the token, or at the name, or at the parameters, still has nothing that it could run.
"""

from __future__ import annotations

import secrets

import grpc

from crewline.conformance._audit import Audit, run_attempt
from crewline.conformance._report import Finding, failed, not_checked, passed
from crewline.conformance._target import Metadata, Target, ended_with
from crewline.protocol import limits
from crewline.sdk.stand_in import Stream
from crewline.transport import channels
from crewline.v1.agent_pb2 import AgentMessage, MessageContext, SkillRequest
from crewline.v1.values_pb2 import Json

# The last two are what gRPC makes of an exception.
_STATUSES_OF_BAD_JSON = ("INVALID_ARGUMENT", "UNKNOWN", "INTERNAL")


def unknown_name() -> str:
    return f"no-such-skill-{secrets.token_hex(4)}"


async def send_inert(target: Target, size: int = 0) -> Audit:
    return await run_attempt(target, _inert(size), target.patience)


def _inert(size: int = 0) -> AgentMessage:
    request = SkillRequest(
        skill_name=unknown_name(),
        parameters=Json(json="}not JSON".ljust(size)),
        idempotency_key=f"check-{secrets.token_hex(8)}",
        attempt=1,
    )
    return AgentMessage(
        task="check", context=MessageContext(run_id="check", values=Json(json="{}")), request=request
    )


def judge_unknown_skill(audit: Audit, *, readable: bool) -> Finding:
    """`readable` says that the parameters gave no reason to refuse."""
    retryable = audit.answer is not None and audit.answer.error.retryable
    if audit.code in ("SKILL_NOT_FOUND", "NOT_FOUND") and not retryable:
        return passed("unknown-skill", f"refused with {audit.code}")
    unreadable = audit.code in _STATUSES_OF_BAD_JSON if audit.refusal else bool(audit.code)
    if unreadable and not (readable or retryable):
        reason = (
            f"needs --example, since the agent may read parameters before the name: the probe {audit.ending}"
        )
        return not_checked("unknown-skill", reason)
    return failed("unknown-skill", f"a request for a skill that it lacks {audit.ending}")


async def check_describe_token(target: Target) -> Finding:
    for shown, metadata in _bad_credentials(target).items():
        answer = await target.describe(metadata)
        if not isinstance(answer, grpc.aio.AioRpcError):
            return failed("describe-token", f"Describe with {shown} was answered")
        if answer.code() is not grpc.StatusCode.UNAUTHENTICATED:
            return failed("describe-token", f"Describe with {shown} {ended_with(answer)}")
    return passed("describe-token", "refused with no token, and with a wrong one")


async def check_execute_token(target: Target) -> Finding:
    for shown, metadata in _bad_credentials(target).items():
        audit = await _send_once(target, _inert(), metadata)
        if audit.count or audit.code != "UNAUTHENTICATED":
            return failed("execute-token", f"Execute with {shown} {audit.ending}")
    return passed("execute-token", "refused with no token, and with a wrong one")


async def check_message_size(target: Target, usual: Audit) -> Finding:
    audit = await send_inert(target, size=limits.PAYLOAD.value)
    if audit.code == usual.code:
        return passed("message-size", f"it reads a request of {limits.PAYLOAD.shown}")
    detail = f"a request of {limits.PAYLOAD.shown} {audit.ending}"
    # Silence may only be a slow link.
    return failed("message-size", detail) if audit.ended else not_checked("message-size", detail)


async def check_empty_streams(target: Target, usual: Audit) -> Finding:
    moment = target.patience / 50
    for ending in ("was cancelled", "passed its deadline", "reached EOF"):
        deadline = moment if ending == "passed its deadline" else target.patience
        async with Stream(target, deadline, Audit()) as stream:
            if ending == "reached EOF":
                await stream.close_own_side()
            await stream.listen(2 * moment)
        if (
            not (fault := await target.why_not_serving())
            and (audit := await send_inert(target)).code != usual.code
        ):
            fault = f"the next request {audit.ending}"
        if fault:
            return failed("empty-stream", f"after a stream {ending} before its first message, {fault}")
    return passed("empty-stream", "it serves on after a cancel, a deadline or EOF before the first message")


async def _send_once(target: Target, request: AgentMessage, metadata: Metadata) -> Audit:
    """Send one message and EOF, and record the first thing that comes back.

    A stream cannot be used for a bad token: gRPC loses the status of a refusal that crosses a separate write.
    """
    audit = Audit(target.seal(request).message_id)
    execute = target.channel.unary_stream(
        "/crewline.v1.AgentService/Execute", AgentMessage.SerializeToString, AgentMessage.FromString
    )
    call = execute(request, metadata=metadata, timeout=target.patience)
    try:
        if message := await anext(aiter(call), None):
            audit.record(message)
            audit.unanswered = message
        audit.closed = message is None
    except grpc.aio.AioRpcError as error:
        audit.refusal = error
    finally:
        call.cancel()
    return audit


def _bad_credentials(target: Target) -> dict[str, Metadata]:
    wrong = secrets.token_hex(len(target.token))[: len(target.token)]
    return {"no token": (), "a wrong token": channels.call_metadata(wrong + "x" * (wrong == target.token))}
