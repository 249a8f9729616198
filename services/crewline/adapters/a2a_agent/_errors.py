"""Turns what the A2A SDK raises into Crewline's errors, and tells a refusal from an unknown outcome."""

from __future__ import annotations

import grpc
import httpx
from a2a.client.errors import A2AClientError
from a2a.utils import errors as a2a_errors

from crewline.protocol import status
from crewline.protocol.errors import AgentUnavailable, CrewlineError, SkillError
from crewline.protocol.masking import mask

AUTH_REQUIRED = "A2A_AUTH_REQUIRED"
FAILED = "A2A_FAILED"
INVALID_REPLY = "A2A_INVALID_REPLY"
REFUSED = "A2A_REFUSED"
TASK_NOT_FOUND = "A2A_TASK_NOT_FOUND"

_NEVER_SENT = (httpx.ConnectError, httpx.ConnectTimeout, httpx.PoolTimeout, httpx.ProxyError)
_GRPC_AS_HTTP = {
    grpc.StatusCode.INVALID_ARGUMENT: 400,
    grpc.StatusCode.FAILED_PRECONDITION: 400,
    grpc.StatusCode.UNIMPLEMENTED: 400,
    grpc.StatusCode.UNAUTHENTICATED: 401,
    grpc.StatusCode.PERMISSION_DENIED: 403,
    grpc.StatusCode.NOT_FOUND: 404,
}


class Refusal(SkillError):
    """The request was certainly not carried out. After any other error, it may have been."""


def unreachable(name: str, url: str, cause: str) -> Refusal:
    return Refusal(
        AgentUnavailable.code,
        f"{name} cannot be reached at {url}: {cause}",
        retryable=True,
        suggested_fix=f"Start that agent, or correct `a2a` under [agents.{name}] in crewline.toml.",
    )


def translate(error: Exception, name: str, url: str) -> CrewlineError:
    if isinstance(error, CrewlineError):
        return error
    cause = error.__cause__ if isinstance(error, a2a_errors.A2AError) else error
    words = status.cut(mask(str(error) or type(error).__name__), 2000)
    if isinstance(cause, _NEVER_SENT):
        return unreachable(name, url, str(cause) or type(cause).__name__)
    if isinstance(cause, httpx.RequestError):
        return AgentUnavailable(f"the link to {name} at {url} broke: {str(cause) or type(cause).__name__}")
    if isinstance(cause, httpx.HTTPStatusError):
        code = cause.response.status_code
        if code in (401, 403, 429) or isinstance(error, A2AClientError | httpx.HTTPStatusError):
            return _of_status(code, name, f"HTTP {code} from {cause.request.url.copy_with(query=None)}")
    if isinstance(cause, grpc.aio.AioRpcError) and isinstance(error, A2AClientError):
        return _of_status(_GRPC_AS_HTTP.get(cause.code(), 503), name, words)
    match error:
        case a2a_errors.TaskNotFoundError():
            return Refusal(TASK_NOT_FOUND, f"{name} does not know the task: {words}")
        case a2a_errors.InternalError():
            return SkillError(FAILED, f"{name} failed: {words}")
        case A2AClientError() | a2a_errors.InvalidAgentResponseError():
            pass
        case a2a_errors.A2AError() | NotImplementedError():
            return Refusal(REFUSED, f"{name} refused the request: {words}")
    return SkillError(INVALID_REPLY, f"{name} sent a reply that is not valid A2A: {words}")


def _of_status(code: int, name: str, words: str) -> CrewlineError:
    if code in (401, 403):
        fix = f"Check `headers` in `a2a` under [agents.{name}] in crewline.toml."
        return Refusal(AUTH_REQUIRED, f"{name} wants other credentials: {words}", suggested_fix=fix)
    if code == 429:
        return Refusal("RATE_LIMITED", f"{name} is taking no more requests: {words}", retryable=True)
    if 400 <= code < 500 and code != 408:
        return Refusal(REFUSED, f"{name} refused the request: {words}")
    return AgentUnavailable(f"{name} did not answer: {words}")
