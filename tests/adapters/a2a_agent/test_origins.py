import base64
import json

import pytest
from pydantic import ValidationError
from starlette.responses import JSONResponse, RedirectResponse, Response, StreamingResponse

from crewline.config.a2a_agents import A2aAgent
from crewline.protocol.errors import AgentUnavailable, ConfigurationError, CrewlineError
from harness.a2a_partner import Partner

SECRET = "partner-key-0123456789"
HEADERS = {"headers": {"X-Key": {"variable": "PARTNER_ACCESS"}}}


@pytest.fixture(autouse=True)
def secret(monkeypatch):
    monkeypatch.setenv("PARTNER_ACCESS", SECRET)


@pytest.fixture(scope="module")
def other_served():
    with Partner() as other:
        yield other


@pytest.fixture
def other(other_served):
    other_served.reset()
    return other_served


def give(*parts):
    return f"give {json.dumps(parts)}"


async def test_credentials_reach_the_agent_and_do_not_come_back(ask, partner, tmp_path):
    raw = base64.b64encode(SECRET.encode()).decode()
    text = give({"text": SECRET}, {"data": {SECRET: SECRET}}, {"raw": raw, "filename": SECRET})
    outcome = await ask(text, a2a=HEADERS, workspace=tmp_path)
    assert {x["x-key"] for x in partner.headers} == {SECRET}
    assert SECRET not in repr(outcome)
    assert (tmp_path / outcome.result["files"][0]).read_text() == outcome.result["text"] == "***"
    with pytest.raises(CrewlineError, match=r"failed: \*\*\* is wrong"):
        await ask(f"end FAILED {SECRET} is wrong", a2a=HEADERS)


async def test_another_port_gets_credentials_only_once_the_entry_names_it(ask, partner):
    with pytest.raises(AgentUnavailable, match=f"points to http://{partner.grpc_address}"):
        await ask("plain", "grpc", a2a=HEADERS)
    await ask("plain", "grpc", a2a=HEADERS | {"origins": [f"http://{partner.grpc_address}"]})
    assert partner.headers[-1]["x-key"] == SECRET


async def test_no_redirect_takes_a_request_elsewhere(ask, partner, other):
    partner.cards["moved"] = RedirectResponse(f"{other.url()}/.well-known/agent-card.json")
    with pytest.raises(AgentUnavailable, match="redirects to"):
        await ask("plain", "moved", a2a=HEADERS)
    partner.faults["SendStreamingMessage"] = [RedirectResponse(f"{other.origin}/rpc")]
    with pytest.raises(CrewlineError, match="redirects to"):
        await ask("plain", a2a=HEADERS)
    assert other.headers == []


async def test_a_file_is_fetched_only_from_an_origin_that_the_entry_names(ask, partner, other, tmp_path):
    elsewhere = f"{other.origin}/files/b.txt"
    links = [elsewhere, f"{partner.origin}/redirect?to={elsewhere}", f"file://{__file__}", "http://[bad"]
    text = give(*({"url": url} for url in [f"{partner.origin}/files/a.txt", *links]))
    outcome = await ask(text, a2a=HEADERS, workspace=tmp_path)
    assert [(tmp_path / x).read_text() for x in outcome.result["files"]] == ["fetched"]
    assert (outcome.result["links"], other.headers) == (links, [])
    assert f"{other.origin} is not in `file_origins`" in outcome.gaps[0]
    outcome = await ask(text, a2a=HEADERS | {"file_origins": [other.origin]})
    assert outcome.result["links"] == links[2:]
    assert ["x-key" in x for x in other.headers] == [False, False]


async def test_an_agent_that_calls_itself_by_its_listening_address_is_reached(ask, partner):
    partner.cards["any"] = partner.card(partner.origin.replace("127.0.0.1", "0.0.0.0") + "/rpc")
    assert (await ask("plain Hi", "any", a2a=HEADERS)).result["text"] == "Hi"


@pytest.mark.parametrize(
    ("card", "cause"),
    [
        (Response(status_code=404), "HTTP 404"),
        (Response("<html>"), "not valid JSON"),
        (JSONResponse([]), "must be a JSON object"),
        (JSONResponse({"name": "x"}), "names no URL"),
    ],
)
async def test_a_wrong_card_gives_its_cause(card, cause, ask, partner):
    partner.cards["wrong"] = card
    with pytest.raises(AgentUnavailable, match=cause):
        await ask("plain", "wrong")


@pytest.mark.wide
async def test_a_reply_past_the_limit_is_cut_off(ask, partner):
    partner.faults["SendStreamingMessage"] = [StreamingResponse(iter([b" " * 2**20] * 100))]
    with pytest.raises(CrewlineError, match="over the A2A message size limit"):
        await ask("echo")


async def test_a_missing_secret_is_named(ask, monkeypatch):
    monkeypatch.delenv("PARTNER_ACCESS")
    with pytest.raises(ConfigurationError, match="PARTNER_ACCESS is not set"):
        await ask("plain", a2a=HEADERS)


@pytest.mark.parametrize(
    "entry",
    [
        "partner.example",
        "https://me:password@partner.example",
        "https://partner.example:port",
        {"url": "https://partner.example", "headers": {"Authorization": "Bearer abc"}},
        {"url": "https://partner.example", "file_origins": ["https://files.example/only/here"]},
    ],
)
def test_a_wrong_entry_or_a_written_secret_is_refused(entry):
    with pytest.raises(ValidationError):
        A2aAgent.model_validate(entry)
