"""An assistant on the official MCP client, and the person behind it."""

import json
from contextlib import asynccontextmanager
from urllib.parse import urlencode

import httpx2
from mcp import Client, StdioServerParameters, types
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from harness.stacks import CREWLINE

NEWEST, OLDER = "2026-07-28", "2025-11-25"
APPROVE, REJECT = {"decision": "approve"}, {"decision": "reject"}


class Person:
    """Fills in each form with the next answer: its content, "decline", "cancel", or a function of the form."""

    def __init__(self, *answers):
        self.answers, self.asked = list(answers), []

    async def __call__(self, context, form):
        self.asked.append(form)
        answer = self.answers.pop(0)
        answer = answer(form) if callable(answer) else answer
        if isinstance(answer, str):
            return types.ElicitResult(action=answer)
        return types.ElicitResult(action="accept", content=answer)


class Assistant:
    def __init__(self, client):
        self.client, self.progress, self.largest_reply = client, [], 0

    async def tools(self):
        return {tool.name: tool for tool in (await self.client.list_tools()).tools}

    async def call(self, tool, /, **arguments):
        """The reply, as a model reads it."""

        async def note(progress, total, message):
            self.progress.append((progress, message))

        result = await self.client.call_tool(tool, arguments, progress_callback=note)
        reply = json.loads(result.content[0].text)
        self.largest_reply = max(self.largest_reply, len(result.content[0].text.encode()))
        assert (reply, "error" in reply) == (result.structured_content, result.is_error)
        return reply


@asynccontextmanager
async def _connected(transport, revision, person):
    mode = "auto" if revision == NEWEST else "legacy"
    async with Client(transport, mode=mode, elicitation_callback=person, read_timeout_seconds=120) as client:
        assert client.protocol_version == revision
        yield Assistant(client)


@asynccontextmanager
async def over_http(gateway, revision=NEWEST, *, person=None, token=None, only=()):
    url = f"{gateway.url}/mcp?{urlencode({'only': only}, doseq=True)}"
    headers = {"authorization": f"Bearer {token or gateway.stack.token.strip()}"}
    async with (
        httpx2.AsyncClient(headers=headers, trust_env=False, verify=False, timeout=120) as http,
        _connected(streamable_http_client(url, http_client=http), revision, person) as assistant,
    ):
        yield assistant


@asynccontextmanager
async def over_stdio(stack, revision=NEWEST, *, person=None, only=(), **environment):
    arguments = ["mcp", *(f"--only={pattern}" for pattern in only)]
    server = StdioServerParameters(
        command=str(CREWLINE), args=arguments, env=stack.variables(**environment), cwd=stack.folder
    )
    log = stack.folder / "mcp.log"
    with log.open("a") as errors:
        async with _connected(stdio_client(server, errors), revision, person) as assistant:
            yield assistant
    assert "Traceback" not in log.read_text()
