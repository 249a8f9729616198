"""Getting a sign-in link from the home's gateway, for `crewline console`."""

from __future__ import annotations

import asyncio
import json
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from crewline.client.connection import Connection
from crewline.config.settings import Settings
from crewline.files.disks import writing_to
from crewline.gateway.process.control import ensure_gateway
from crewline.gateway.process.discovery import GatewayInfo
from crewline.protocol.errors import Unreachable
from crewline.v1.orchestrator_pb2 import GetCallerRequest

_PATIENCE_SECONDS = 20
_ANSWER_SECONDS = 30


async def new_link(settings: Settings, port: int | None) -> tuple[GatewayInfo, str]:
    """The gateway, and a one-use link that signs a browser in with this process's token."""
    with writing_to(settings.home):
        if settings.address:
            # A wrong address or token must not cost a working gateway its sign-ins.
            authorization = await _checked_authorization(settings)
            gateway = await ensure_gateway(settings, port)
        else:
            gateway, authorization = await asyncio.gather(
                ensure_gateway(settings, port), _checked_authorization(settings)
            )
    try:
        path = await asyncio.to_thread(_ask_for_link, gateway.url, authorization)
    except (OSError, HTTPException) as error:
        raise Unreachable(
            f"the gateway at {gateway.url} gave no link: {error}",
            suggested_fix=f"See {settings.log_file('gateway')}. `crewline down` stops it.",
        ) from None
    return gateway, gateway.url + path


async def _checked_authorization(settings: Settings) -> str:
    """As for any command, this starts the local stack, or replaces one that is out of date."""
    connection = Connection(settings, _PATIENCE_SECONDS)
    try:
        await connection.call(lambda x: x.runs.GetCaller, GetCallerRequest())
    finally:
        await connection.close()
    return dict(connection.metadata())["authorization"]


def _ask_for_link(url: str, authorization: str) -> str:
    # Unlike urllib, http.client never sends the token through the proxy that a variable names.
    with closing(HTTPConnection(url.removeprefix("http://"), timeout=_ANSWER_SECONDS)) as connection:
        connection.request("POST", "/sign-in/links", headers={"authorization": authorization})
        response = connection.getresponse()
        body = response.read().decode(errors="replace")
    if response.status != 200:
        raise HTTPException(f"{response.status} {body.strip()}")
    path: str = json.loads(body)["path"]
    return path
