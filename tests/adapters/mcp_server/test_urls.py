"""Servers at a URL. They are the official SDK's, behind a front that can misbehave."""

import asyncio
import socket
from contextlib import asynccontextmanager

import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel
from starlette.responses import RedirectResponse, Response

from crewline.protocol import masking
from crewline.protocol.errors import AgentUnavailable, ConfigurationError
from crewline.sdk.testing import run_skill
from harness.mcp_servers import Project, questions
from harness.stacks import free_port

pytestmark = pytest.mark.wide

PAY = {"a": {"skill": "t/pay"}}


class Name(BaseModel):
    name: str


class Site:
    def __init__(self, kind):
        self.kind, self.effects, self.headers, self.faults, self.always = kind, [], [], [], None
        self.server = server = MCPServer("shop")
        both_began = asyncio.Barrier(2)

        @server.tool()
        def pay() -> str:
            self.effects.append("pay")
            return "paid"

        @server.tool()
        def large() -> str:
            return "x" * 3_000_000

        @server.tool()
        async def greet(who: str, ctx: Context) -> str:
            self.effects.append(who)
            await both_began.wait()
            return (await ctx.elicit(f"Who is {who}?", Name)).data.name

        self.app = server.sse_app(sse_path="/mcp") if kind == "sse" else server.streamable_http_app()

    async def __call__(self, scope, receive, send):
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        self.headers.append(headers := dict(scope["headers"]))
        if self.always:
            return await self.always(scope, receive, send)
        if scope["method"] != "POST":
            return await self.app(scope, receive, send)
        first = await receive()
        if self.kind == "sse" and scope["path"] == "/mcp":
            return await Response(status_code=405)(scope, receive, send)
        if self.kind == "old" and headers.get(b"mcp-method") == b"server/discover":
            return await Response(status_code=400)(scope, receive, send)
        if b"tools/call" in first["body"] and self.faults:
            return await self.faults.pop(0)(scope, receive, send)
        unread = [first]

        async def receive_again():
            return unread.pop() if unread else await receive()

        return await self.app(scope, receive_again, send)


@asynccontextmanager
async def serving(kind):
    site = Site(kind)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        site.url = f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        config = uvicorn.Config(
            site, log_config=None, interface="asgi3", ws="none", timeout_graceful_shutdown=1
        )
        site.web = uvicorn.Server(config)
        running = asyncio.create_task(site.web.serve([listener]))
        try:
            yield site
        finally:
            site.web.should_exit = True
            await running


@pytest.fixture(autouse=True)
def token(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", masking.known_secrets())
    monkeypatch.setenv("SHOP", "open-sesame")


def project(folder, url):
    return Project(
        folder, server=f'url = "{url}"', keys='headers.X-Key = {variable = "SHOP", prefix = "Bearer "}'
    )


@pytest.mark.parametrize("kind", ["new", "old", "sse"])
async def test_each_transport_carries_the_headers_and_a_large_result(kind, tmp_path):
    async with serving(kind) as site:
        outcome = await run_skill(project(tmp_path, site.url).agent(), "large")
    assert len(outcome.result["result"]) == 3_000_000
    assert {x[b"x-key"] for x in site.headers} == {b"Bearer open-sesame"}


async def test_parallel_calls_on_an_old_revision_each_get_their_own_question(tmp_path):
    steps = {x: {"skill": "t/greet", "with": {"who": x}} for x in "ab"}
    answers = {f"t/greet asks: Who is {x}?\nAnswer null to decline.": {"name": x.upper()} for x in "ab"}
    async with serving("old") as site:
        outcome = await project(tmp_path, site.url).run(steps, answers=answers)
    assert [outcome.steps[x].result for x in "ab"] == [{"result": "A"}, {"result": "B"}]
    assert sorted(site.effects) == ["a", "b"]


@pytest.mark.parametrize(("kind", "status"), [("new", 429), ("old", 404), ("old", 400)])
async def test_a_call_that_the_server_did_not_take_is_retried_without_a_question(kind, status, tmp_path):
    async with serving(kind) as site:
        site.faults = [Response(status_code=status)] * 3
        outcome = await project(tmp_path, site.url).run(PAY)
    assert (outcome.steps["a"].result, site.effects) == ({"result": "paid"}, ["pay"])


@pytest.mark.parametrize(
    "fault",
    [
        Response(status_code=502),
        Response(status_code=202),
        Response("<p>Sign in", media_type="text/html"),
        Response("{", media_type="application/json"),
        Response("", media_type="text/event-stream"),
    ],
)
async def test_a_call_whose_answer_is_lost_goes_to_a_person(fault, tmp_path):
    async with serving("new") as site:
        site.faults = [fault]
        outcome = await project(tmp_path, site.url).run(PAY, "repeat")
    assert (outcome.error, len(questions(outcome)), site.effects) == (None, 1, ["pay"])


async def test_a_call_to_a_server_that_has_gone_is_known_not_to_have_been_sent(tmp_path):
    async with serving("new") as site:

        async def shut_down(_):
            await site.web.shutdown()
            return {"result": ""}

        steps = {"first": {"skill": "t/large"}, "a": {"skill": "t/pay", "needs": ["first"]}}
        outcome = await project(tmp_path, site.url).run(steps, calls={"t/large": shut_down})
    assert (outcome.error.code, outcome.steps["a"].attempts, questions(outcome)) == (
        "SERVER_UNAVAILABLE",
        5,
        [],
    )


async def test_headers_do_not_follow_a_redirect_to_another_origin(tmp_path):
    async with serving("new") as other, serving("new") as site:
        site.faults = [RedirectResponse(other.url)]
        outcome = await project(tmp_path, site.url).run(PAY)
        site.always = RedirectResponse(other.url)
        with pytest.raises(ConfigurationError, match="not followed"):
            await project(tmp_path, site.url).call()
    assert (outcome.error.code, other.headers) == ("TOOL_REFUSED", [])


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        (Response(status_code=401), ConfigurationError, "HTTP 401 Unauthorized"),
        (Response(status_code=404), ConfigurationError, "HTTP 404 Not Found"),
        (Response("<p>Hello", media_type="text/html"), ConfigurationError, "did not answer as one"),
        (Response(status_code=503), AgentUnavailable, "HTTP 503"),
    ],
)
async def test_a_url_that_is_no_server_says_why(answer, error, message, tmp_path):
    async with serving("new") as site:
        site.always = answer
        with pytest.raises(error, match=message):
            await project(tmp_path, site.url).call()


async def test_a_url_where_nothing_listens_is_an_agent_that_is_away(tmp_path):
    with pytest.raises(AgentUnavailable, match="cannot be reached"):
        await project(tmp_path, f"http://127.0.0.1:{free_port()}/mcp").call()
