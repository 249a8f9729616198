"""The card, and the checks in front of every call."""

import subprocess
import sys

import pytest
from a2a.client import A2AClientError

from harness.a2a_clients import a2a_client, script

CARD = "/.well-known/agent-card.json"
VERSION = {"a2a-version": "1.0"}


def interfaces(card):
    return {x["protocolBinding"]: x["url"] for x in card["supportedInterfaces"]}


async def test_the_public_card_names_no_workflow_or_skill(gateway):
    async with gateway.http("") as stranger:
        response = await stranger.get(CARD)
        assert (
            await stranger.get(CARD, headers={"if-none-match": response.headers["etag"]})
        ).status_code == 304
        assert (await stranger.get(CARD, headers={"authorization": "Bearer wrong"})).status_code == 401
    card = response.json()
    assert [x["id"] for x in card["skills"]] == ["crewline.request"]
    assert [x["uri"] for x in card["capabilities"].pop("extensions")] == ["urn:crewline:a2a:1"]
    assert card["capabilities"] == {"streaming": True, "pushNotifications": False, "extendedAgentCard": True}
    assert card["securitySchemes"]["bearer"]["httpAuthSecurityScheme"]["scheme"] == "Bearer"


async def test_a_token_gets_every_skill_with_its_parameters(each_peer, http):
    skills = {x.id: x.description for x in (await each_peer.extended_card()).skills}
    assert (
        skills["a/code-review"].startswith("Review a file.")
        and '"required":["file"]' in skills["a/code-review"]
    )
    assert {x["id"] for x in (await http.get(CARD)).json()["skills"]} == skills.keys()


async def test_the_card_has_the_addresses_that_its_reader_can_use(gateway):
    async def seen_at(host):
        async with gateway.http("") as stranger:
            return interfaces((await stranger.get(CARD, headers={"host": host})).json())

    url, port = f"http://localhost:{gateway.port}/a2a", gateway.environment["CREWLINE_A2A_GRPC_PORT"]
    assert await seen_at(f"localhost:{gateway.port}") == {
        "JSONRPC": url,
        "HTTP+JSON": url,
        "GRPC": f"localhost:{port}",
    }
    # As through a tunnel that forwards one port.
    assert await seen_at("[::1]:9000") == dict.fromkeys(["JSONRPC", "HTTP+JSON"], "http://[::1]:9000/a2a")


@pytest.mark.parametrize("token", ["", "wrong"])
@pytest.mark.parametrize(
    ("transport", "refusal"), [("JSONRPC", "401"), ("HTTP+JSON", "401"), ("GRPC", "UNAUTHENTICATED")]
)
async def test_every_call_needs_a_token(gateway, transport, refusal, token):
    async with a2a_client(gateway, transport, token) as stranger:
        for call in (
            stranger.send(script()),
            stranger.list(),
            stranger.extended_card(),
            anext(stranger.subscribe("x")),
        ):
            with pytest.raises(A2AClientError, match=refusal):
                await call


async def test_a_browser_s_sign_in_is_no_token(gateway):
    async with gateway.signed_in() as browser:
        assert (await browser.get("/a2a/tasks", headers=VERSION)).status_code == 401


async def test_malformed_requests_get_the_protocol_s_errors(http, gateway):
    async def code(headers=VERSION, **body):
        return (await http.post("/a2a", headers=headers, **body)).json()["error"]["code"]

    call = {"jsonrpc": "2.0", "id": 1, "method": "GetTask", "params": {"id": "x"}}
    assert await code(content=b"{") == -32700
    assert await code(json=call | {"params": {"id": ["secret-value"]}}) == -32602
    assert await code(data={"a": "b"}) == -32005
    assert await code({}, json=call) == -32009
    assert (await http.get("/a2a/tasks?A2A-Version=1.0&pageSize=1")).json()["pageSize"] == 1
    assert (await http.get("/a2a/nothing", headers=VERSION)).json()["error"]["status"] == "NOT_FOUND"
    assert "secret-value" not in gateway.log.read_text()


@pytest.mark.wide
def test_the_gateway_starts_without_the_sdk():
    code = "import sys, crewline.gateway.server; sys.exit('a2a' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
