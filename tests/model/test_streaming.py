"""What watchers see of an answer, and what a stream that fails costs."""

import json
import threading

import pytest

from crewline import model
from harness.model_server import KEY
from harness.model_skill import FORMATS, asking, attempt

every_format = pytest.mark.parametrize("name", FORMATS)
streaming = asking(stream=True)
LETTER = "Dear Ada, the parcel left us on Monday, and should be with you by Friday. Yours, the shop."
OVERLOADED = {"type": "error", "code": "overloaded", "error": {"type": "overloaded_error", "message": "Busy"}}


@every_format
async def test_each_response_is_shown_once_and_a_replay_shows_nothing(model_server, use, name):
    use(name)

    def look(order: int) -> str:
        """Look an order up."""
        return f"{order} was sent"

    model_server.calls(("look", {"order": 42}), text="One moment.", thinking="Hmm.", usage=(100, 7))
    model_server.say(LETTER, usage=(130, 30))
    first = await attempt(asking(stream=True, tools=[look]))
    assert (first.result, first.texts, first.tokens_used) == (LETTER, ["One moment.", LETTER], 267)
    assert [x.body["stream"] for x in model_server.requests] == [True, True]
    assert model_server.requests[1].results == ["42 was sent"]
    second = await attempt(asking(stream=True, tools=[look]), first)
    assert (second.result, second.texts, second.tokens_used) == (LETTER, [], 0)


@every_format
async def test_only_the_answer_that_counts_is_left_and_a_structured_one_is_json(model_server, use, name):
    use(name)

    def check(words):
        if words == ["rude"]:
            raise model.Retry("Be kind.")

    model_server.say(LETTER, finish="length")
    model_server.answer({"response": ["rude"]})
    model_server.answer({"response": ["kind"]})
    outcome = await attempt(asking(list[str], stream=True, check=check))
    assert (outcome.result, outcome.tokens_used) == (["kind"], 360)
    assert [json.loads(x) for x in outcome.texts] == [{"response": ["kind"]}]


async def test_an_answer_that_is_refused_for_good_is_discarded(model_server):
    model_server.say("no JSON")
    outcome = await attempt(asking(list[str], stream=True, max_corrections=0))
    assert (outcome.result["code"], outcome.texts) == ("MODEL_OUTPUT_INVALID", [])


@every_format
@pytest.mark.parametrize("ending", [b"", b"data: {oops\n\n", OVERLOADED], ids=["closed", "garbled", "error"])
async def test_a_stream_that_breaks_off_is_no_answer_and_is_not_free(model_server, use, name, ending):
    use(name)
    model_server.say(LETTER, halfway=ending)
    outcome = await attempt(streaming)
    assert (outcome.result["code"], outcome.result["retryable"]) == ("MODEL_UNAVAILABLE", True)
    assert (outcome.texts, len(model_server.requests)) == ([], 1) and outcome.tokens_used > 8192


@every_format
async def test_a_stream_that_stalls_is_left_at_the_deadline(model_server, use, monkeypatch, name):
    use(name)
    monkeypatch.setenv("CREWLINE_MODEL_SECONDS", "0.3")
    model_server.say(LETTER, halfway=threading.Event())
    outcome = await attempt(streaming)
    assert (outcome.result["code"], outcome.texts) == ("MODEL_TIMEOUT", [])


@every_format
async def test_a_stream_that_is_turned_away_is_free(model_server, use, monkeypatch, name):
    use(name)
    monkeypatch.setenv("CREWLINE_MODEL_RETRY_SECONDS", "0")
    model_server.fail(429, "upstream is busy")
    outcome = await attempt(streaming)
    assert (outcome.result["code"], outcome.tokens_used) == ("MODEL_RATE_LIMITED", 0)


@every_format
async def test_the_reply_of_a_server_that_ignores_stream_is_used(model_server, use, name):
    use(name)
    model_server.say(LETTER, streams=False)
    outcome = await attempt(streaming)
    assert (outcome.result, outcome.texts, outcome.tokens_used) == (LETTER, [LETTER], 120)
    assert len(model_server.requests) == 1


@every_format
@pytest.mark.parametrize("body", [b"", b"{}", b'{"id": "1", "content": [{"te'])
async def test_a_reply_that_is_neither_a_stream_nor_a_response_can_be_retried(model_server, use, name, body):
    use(name)
    model_server.raw(body)
    result = (await attempt(streaming)).result
    assert (result["code"], result["retryable"], len(model_server.requests)) == ("MODEL_UNAVAILABLE", True, 1)


async def test_a_server_that_refuses_to_stream_is_asked_without(model_server):
    model_server.fail(400, "Unknown parameter: stream_options")
    model_server.say(LETTER)
    outcome = await attempt(streaming)
    assert (outcome.texts, outcome.tokens_used) == ([LETTER], 120)


@pytest.mark.parametrize("usage", [None, (100, 0)])
async def test_output_that_was_not_counted_costs_its_cap(model_server, usage):
    model_server.say(LETTER, usage=usage)
    outcome = await attempt(streaming)
    assert outcome.result == LETTER and outcome.tokens_used >= 8292


async def test_a_key_in_the_answer_is_masked_though_it_comes_in_pieces(model_server):
    model_server.say(f"Use {KEY} or redis://ada:hunter2abc@db now", trickle=0.02)
    assert (await attempt(streaming)).texts == ["Use *** or redis://ada:***@db now"]
