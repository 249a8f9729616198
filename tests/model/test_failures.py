"""Providers that are slow, busy or broken, in each wire format."""

import json

import pytest

from crewline.model import _sender
from harness.model_server import KEY
from harness.model_skill import asking, attempt

SONNET = "anthropic:claude-sonnet-5-6"
BEDROCK = "bedrock:us.anthropic.claude-sonnet-5-6"
every_format = pytest.mark.parametrize("name", [SONNET, BEDROCK, "openai:local", "openai-responses:local"])


def refuse(server, status, message, **options):
    server.raw({"message": message, "error": {"message": message}}, status=status, **options)


@pytest.fixture
def waits(monkeypatch):
    """The waits between requests, which pass at once."""
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    monkeypatch.setattr(_sender, "sleep", sleep)
    monkeypatch.setattr(_sender, "monotonic", lambda: sum(waits))
    return waits


@every_format
async def test_a_trickling_server_is_left_at_the_deadline(model_server, use, monkeypatch, name):
    use(name)
    monkeypatch.setenv("CREWLINE_MODEL_SECONDS", "0.3")
    # Every read is in time, and the whole would be an answer.
    model_server.say("late" * 100, trickle=0.05)
    result = (await attempt(asking())).result
    assert (result["code"], result["retryable"]) == ("MODEL_TIMEOUT", True)


@every_format
async def test_an_overload_of_a_minute_is_waited_out_for_nothing_and_in_view(model_server, use, waits, name):
    use(name)
    for status in (529 if name == SONNET else 503, 429) * 3:
        refuse(model_server, status, "Overloaded")
    model_server.say("Hi")
    outcome = await attempt(asking())
    assert (outcome.result, outcome.tokens_used, len(model_server.requests)) == ("Hi", 120, 7)
    assert sum(waits) > 60 and len(outcome.logs) == 6
    assert outcome.logs[0].startswith("Trying again in 1 s") and "Overloaded" in outcome.logs[0]


async def test_a_longer_overload_is_left_to_the_steps_retries(model_server, waits):
    for _ in range(20):
        refuse(model_server, 503, "Overloaded")
    result = (await attempt(asking())).result
    assert (result["code"], result["retryable"]) == ("MODEL_UNAVAILABLE", True)
    assert 80 < sum(waits) <= 120


@every_format
async def test_retry_after_is_obeyed_but_not_past_the_steps_deadline(model_server, use, waits, name):
    use(name)
    refuse(model_server, 429, "Slow down", headers={"Retry-After": "20"})
    refuse(model_server, 429, "Slow down", headers={"Retry-After": "70"})
    result = (await attempt(asking(), timeout=70)).result
    assert len(waits) == 1 and waits[0] >= 20
    assert (result["code"], result["details"]) == ("MODEL_RATE_LIMITED", {"retry_after": 70})


@every_format
async def test_a_servers_fault_is_sent_once_an_attempt_and_spread_over_minutes(model_server, use, name):
    use(name)
    delays = []
    for number in range(1, 5):
        refuse(model_server, 500, "Oops")
        delays.append((await attempt(asking(), attempt=number)).result["details"]["retry_after"])
    assert (delays, len(model_server.requests)) == ([2, 8, 32, 120], 4)


@every_format
@pytest.mark.parametrize(
    "reply",
    [
        {"body": b'{"id": "1", "content": [{"te'},
        {"body": b'{"id": "1"', "headers": {"Content-Length": 500}},
        {"body": b"<html>Hello</html>", "headers": {"Content-Type": "text/html"}},
        {"body": b""},
        {"body": {}},
    ],
    ids=["cut off", "connection lost", "a page", "empty", "no fields"],
)
async def test_a_reply_that_is_no_response_can_be_retried(model_server, use, name, reply):
    use(name)
    model_server.raw(**reply)
    result = (await attempt(asking())).result
    assert (result["code"], result["retryable"], len(model_server.requests)) == ("MODEL_UNAVAILABLE", True, 1)


@pytest.mark.parametrize("name", [SONNET, "openai:local", "openai-responses:local"])
async def test_a_403_gives_the_providers_reason_and_no_part_of_the_key(model_server, use, name):
    use(name)
    refuse(model_server, 403, f"Your region is not supported ({KEY}, {KEY[:12]}, sk-...{KEY[-4:]})")
    result = (await attempt(asking())).result
    assert result["code"] == "MODEL_REQUEST_REFUSED"
    assert result["message"].endswith("forbade the request: Your region is not supported (***, *** ***")


async def test_a_403_of_bedrock_gives_its_reason(model_server, use):
    use(BEDROCK)
    reason = "You don't have access to the model with the specified model ID."
    refuse(model_server, 403, reason, headers={"x-amzn-ErrorType": "AccessDeniedException"})
    assert (await attempt(asking())).result["message"].endswith(f"forbade the request: {reason}")


async def test_missing_cloud_credentials_are_a_final_error_that_costs_nothing(use, monkeypatch):
    use(BEDROCK)
    monkeypatch.delenv("AWS_SECRET_ACCESS_KEY")
    monkeypatch.delenv("AWS_ACCESS_KEY_ID")
    outcome = await attempt(asking())
    assert (outcome.result["code"], outcome.tokens_used) == ("MODEL_KEY_REFUSED", 0)
    assert "Unable to locate credentials" in outcome.result["message"]


@pytest.mark.parametrize(("name", "mark"), [(SONNET, "cache_control"), (BEDROCK, "cachePoint")])
async def test_claude_is_asked_to_cache_and_cached_tokens_count_once(model_server, use, name, mark):
    use(name)

    def look() -> str:
        """Look."""
        return "seen"

    model_server.calls(("look", {}), usage=(10, 5), cache=(0, 3000))
    model_server.say("Hi", usage=(0, 5), cache=(3000, 40))
    outcome = await attempt(asking(tools=[look]))
    assert outcome.tokens_used == 3015 + 3045
    for request in model_server.requests:
        assert mark in json.dumps(request.body["system"])
        assert mark in request.body or mark in json.dumps(request.body["messages"])
