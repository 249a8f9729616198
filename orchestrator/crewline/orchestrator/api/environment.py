"""The environment that a command sends to its local stack, in a call's metadata."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import Any

from crewline.config import variables
from crewline.orchestrator.attempts.environments import Environments, current_environment
from crewline.server import caller
from crewline.transport import credentials

_Rpc = Callable[[Any, Any], Awaitable[Any]]


def with_callers_environment(rpc: _Rpc, environments: Environments) -> _Rpc:
    async def served(request: Any, context: Any) -> Any:
        packed = dict(context.invocation_metadata()).get(variables.METADATA_KEY)
        # Variables such as PYTHONPATH decide what code runs, so a named token cannot set any.
        if packed is not None and caller() == credentials.OWNER:
            current_environment.set(environments.read(packed))
        return await rpc(request, context)

    return served
