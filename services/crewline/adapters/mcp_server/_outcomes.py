"""What a failed request says about whether the tool ran. When in doubt, the outcome is unknown."""

from __future__ import annotations

import httpx2
from mcp import types
from mcp.shared.exceptions import ConnectionClosedError, MCPError

from crewline.protocol.errors import PermissionDenied
from crewline.protocol.masking import mask
from crewline.sdk import SkillError


class NotSent(Exception):
    """The server did not take the request, and may take it later."""


class UnknownOutcome(Exception):
    """The tool may or may not have run. The text says why, as in "the server exited with code 1"."""


class Refused(SkillError):
    """The server answered with an error of the protocol, and not with a result."""

    def __init__(self, error: MCPError) -> None:
        details = {"code": error.code, "data": error.data}
        super().__init__("TOOL_REFUSED", error.message, details=details)


def classify(error: Exception, response: httpx2.Response | None) -> Exception:
    """`response` is the HTTP answer to the request, if there was one."""
    if response is None:
        if isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout):
            return NotSent(f"it cannot be reached: {error.__cause__}")
    elif by_status := _classify_status(error, response):
        return by_status
    if not isinstance(error, MCPError):
        return UnknownOutcome("the server's answer was not valid MCP")
    # The SDK gives these codes to a stream that broke. Servers use the last for errors of their own too.
    is_cut = error.code == types.CONNECTION_CLOSED and error.message.startswith(("Connection closed", "SSE "))
    if is_cut or isinstance(error, ConnectionClosedError):
        return UnknownOutcome("the connection to the server was lost")
    if error.code in (types.PARSE_ERROR, types.REQUEST_TIMEOUT):
        return UnknownOutcome(f"the request ended with: {mask(error.message)[:200]}")
    return Refused(error)


def _classify_status(error: Exception, response: httpx2.Response) -> Exception | None:
    code, said = response.status_code, f"HTTP {response.status_code} {response.reason_phrase}".strip()
    # A server that has restarted answers the id of an earlier session with one of these two.
    if code == 429 or (code in (400, 404) and "mcp-session-id" in response.request.headers):
        return NotSent(f"it answered {said}: {str(error)[:200]}")
    if code in (401, 403):
        return PermissionDenied(f"the MCP server answered {said}", suggested_fix="Check its `headers`.")
    is_mcp = (
        response.headers.get("content-type", "").lower().startswith(("application/json", "text/event-stream"))
    )
    # A proxy answers with 5xx whether or not the server behind it got the request.
    if code >= 500 or code in (202, 302, 303) or (response.is_success and not is_mcp):
        return UnknownOutcome(f"the answer was {said}, with no result")
    if code >= 400 and not is_mcp:
        return Refused(MCPError(types.INVALID_REQUEST, f"the MCP server answered {said}"))
    return None
