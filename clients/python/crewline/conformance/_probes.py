"""The checks that run no skill.

Their one request names no skill of the agent's, and its parameters are not JSON. So an agent that forgets to look at
the token, or at the name, or at the parameters, still has nothing that it could run.
"""

from __future__ import annotations

import secrets

import grpc

from crewline.conformance._report import Finding, failed, not_checked, passed
from crewline.conformance._stream import Stream, exchange, send_once
from crewline.conformance._target import Metadata, Target, ended_with
from crewline.conformance._transcript import Transcript
from crewline.protocol import limits
from crewline.transport import channels
from crewline.v1.agent_pb2 import AgentMessage, MessageContext, SkillRequest
from crewline.v1.values_pb2 import Json

# The last two are what gRPC makes of an exception.
_STATUSES_OF_BAD_JSON = ("INVALID_ARGUMENT", "UNKNOWN", "INTERNAL")


def unknown_name() -> str:
    return f"no-such-skill-{secrets.token_hex(4)}"


async def send_inert(target: Target, size: int = 0) -> Transcript:
    return await exchange(target, _inert(size), target.patience)


def _inert(size: int = 0) -> AgentMessage:
    request = SkillRequest(
        skill_name=unknown_name(),
        parameters=Json(json="}not JSON".ljust(size)),
        idempotency_key=f"check-{secrets.token_hex(8)}",
        attempt=1,
    )
    return AgentMessage(context=MessageContext(run_id="check", values=Json(json="{}")), request=request)


def judge_unknown_skill(heard: Transcript, *, readable: bool) -> Finding:
    """`readable` says that the parameters gave no reason to refuse."""
    retryable = heard.answer is not None and heard.answer.error.retryable
    if heard.code in ("SKILL_NOT_FOUND", "NOT_FOUND") and not retryable:
        return passed("unknown-skill", f"refused with {heard.code}")
    unreadable = heard.code in _STATUSES_OF_BAD_JSON if heard.refusal else bool(heard.code)
    if unreadable and not (readable or retryable):
        reason = (
            f"needs --example, since the agent may read parameters before the name: the probe {heard.ending}"
        )
        return not_checked("unknown-skill", reason)
    return failed("unknown-skill", f"a request for a skill that it lacks {heard.ending}")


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
        heard = await send_once(target, _inert(), metadata)
        if heard.count or heard.code != "UNAUTHENTICATED":
            return failed("execute-token", f"Execute with {shown} {heard.ending}")
    return passed("execute-token", "refused with no token, and with a wrong one")


async def check_message_size(target: Target, usual: Transcript) -> Finding:
    heard = await send_inert(target, size=limits.PAYLOAD.value)
    if heard.code == usual.code:
        return passed("message-size", f"it reads a request of {limits.PAYLOAD.shown}")
    detail = f"a request of {limits.PAYLOAD.shown} {heard.ending}"
    # Silence may only be a slow link.
    return failed("message-size", detail) if heard.ended else not_checked("message-size", detail)


async def check_empty_streams(target: Target, usual: Transcript) -> Finding:
    moment = target.patience / 50
    for ending in ("was cancelled", "passed its deadline", "reached EOF"):
        async with Stream(target, moment if ending == "passed its deadline" else target.patience) as stream:
            if ending == "reached EOF":
                await stream.close_own_side()
            await stream.listen(2 * moment)
        if not (fault := await target.absence()) and (heard := await send_inert(target)).code != usual.code:
            fault = f"the next request {heard.ending}"
        if fault:
            return failed("empty-stream", f"after a stream {ending} before its first message, {fault}")
    return passed("empty-stream", "it serves on after a cancel, a deadline or EOF before the first message")


def _bad_credentials(target: Target) -> dict[str, Metadata]:
    wrong = secrets.token_hex(len(target.token))[: len(target.token)]
    return {"no token": (), "a wrong token": channels.call_metadata(wrong + "x" * (wrong == target.token))}
