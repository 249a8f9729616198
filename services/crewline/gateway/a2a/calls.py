"""One A2A call: who makes it, and how Crewline's errors are told to them."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import quote

import grpc
from a2a.server.context import ServerCallContext
from a2a.utils import errors as a2a_errors

from crewline.gateway.a2a.addresses import Addresses
from crewline.gateway.callers import Caller
from crewline.protocol import errors, payloads, status

_log = logging.getLogger("crewline.gateway")

# gRPC sends the text twice, in 8 KiB of metadata.
_MAX_ERROR_BYTES = 1500
_BAD_REQUEST = (
    grpc.StatusCode.INVALID_ARGUMENT,
    grpc.StatusCode.NOT_FOUND,
    grpc.StatusCode.ALREADY_EXISTS,
    grpc.StatusCode.FAILED_PRECONDITION,
)


@dataclass
class Call:
    """One A2A request: who makes it, and the means to call the orchestrator in their name."""

    caller: Caller
    name: str
    """The name of the caller's token."""
    roles: Sequence[str]
    addresses: Addresses
    refusal: errors.CrewlineError | None = None
    """An error that A2A leaves to the transport, such as a missing role. The SDK would report it as internal."""

    @classmethod
    async def of(cls, caller: Caller, addresses: Addresses) -> Call:
        identity = await caller.identify()
        return cls(caller, identity.name, identity.roles, addresses)

    def context(self, headers: Mapping[str, str]) -> ServerCallContext:
        return ServerCallContext(state={"call": self, "headers": dict(headers)})

    def own_id(self, kind: str, given: str) -> str:
        """A request id or a session id for an id that the caller chose. No other caller's id gives the same one."""
        return "a2a-" + hashlib.sha256(payloads.canonical([self.name, kind, given])).hexdigest()[:32]

    def link(self, run_id: str) -> str:
        return f"{self.addresses.console}/runs/{quote(run_id)}"


@contextmanager
def answering(context: ServerCallContext) -> Iterator[Call]:
    """Gives the call, and turns whatever the block raises into an A2A error."""
    call: Call = context.state["call"]
    try:
        yield call
    except a2a_errors.A2AError as error:
        raise type(error)(status.cut(error.message, _MAX_ERROR_BYTES), error.data) from None
    except errors.CrewlineError as error:
        if status.status_code(error) in _BAD_REQUEST:
            raise a2a_errors.InvalidParamsError(describe(error), {"code": error.code}) from None
        call.refusal = error
        raise a2a_errors.InternalError(describe(error), {"code": error.code}) from None
    except Exception:
        _log.exception("an A2A call failed")
        raise a2a_errors.InternalError from None


def describe(error: errors.CrewlineError) -> str:
    return status.cut("\n".join(filter(None, (error.message, error.suggested_fix))), _MAX_ERROR_BYTES)
