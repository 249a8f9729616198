"""A response that reaches its cap, and a prompt that passes a server's context."""

import json

import pytest

from harness.model_skill import asking, attempt

SONNET = "anthropic:claude-sonnet-5-6"
THINKERS = [
    SONNET,
    "bedrock:us.anthropic.claude-sonnet-5-6",
    "openai:gpt-6.1-sol",
    "openai-responses:gpt-6.1-sol",
]


def think_until_cut_off(server, tokens):
    server.say("", thinking="Hmm.", finish="length", usage=(100, tokens))


def sent(server):
    """Each request's cap, and whether it asks for little thinking."""
    return [(request.cap, '"low"' in json.dumps(request.body)) for request in server.requests]


@pytest.mark.parametrize("name", THINKERS)
async def test_thinking_gets_more_room_and_then_is_lessened(model_server, use, name):
    use(name)
    think_until_cut_off(model_server, 8192)
    think_until_cut_off(model_server, 32_768)
    model_server.say("Hi")
    outcome = await attempt(asking())
    assert (outcome.result, outcome.tokens_used) == ("Hi", 8292 + 32_868 + 120)
    assert sent(model_server) == [(8192, False), (32_768, False), (64_000, True)]
    assert "much shorter" not in json.dumps(model_server.requests[-1].body)


async def test_thinking_that_shows_only_in_the_count_gets_more_room_too(model_server):
    model_server.say("Dear", finish="length", usage=(100, 8192))
    model_server.say("Hi")
    assert (await attempt(asking())).result == "Hi"
    assert [request.cap for request in model_server.requests] == [8192, 32_768]


async def test_thinking_that_is_counted_apart_gets_more_room_too(model_server):
    choice = {
        "index": 0,
        "message": {"role": "assistant", "content": "word " * 3000},
        "finish_reason": "length",
    }
    usage = {"prompt_tokens": 100, "completion_tokens": 8192, "total_tokens": 8292}
    usage["completion_tokens_details"] = {"reasoning_tokens": 5000}
    model_server.raw(
        {
            "id": "1",
            "object": "chat.completion",
            "created": 1,
            "model": "m",
            "choices": [choice],
            "usage": usage,
        }
    )
    model_server.say("Hi")
    assert (await attempt(asking())).result == "Hi"
    assert [request.cap for request in model_server.requests] == [8192, 32_768]


async def test_a_cap_that_the_user_set_is_never_passed_nor_tried_in_vain(model_server, use, monkeypatch):
    use(SONNET)
    monkeypatch.setenv("CREWLINE_MODEL_OUTPUT_TOKENS", "20000")
    for _ in range(3):
        think_until_cut_off(model_server, 20_000)
    result = (await attempt(asking())).result
    assert sent(model_server) == [(20_000, False), (20_000, True)]
    assert (
        result["code"] == "MODEL_OUTPUT_CUT_OFF" and "CREWLINE_MODEL_OUTPUT_TOKENS" in result["suggested_fix"]
    )


async def test_a_raised_cap_that_is_refused_is_taken_back(model_server, use):
    use("openai:gpt-6.1-sol")
    think_until_cut_off(model_server, 8192)
    model_server.fail(400, "max_tokens is too large: 32768. This model supports at most 16384.")
    model_server.say("Hi")
    assert (await attempt(asking())).result == "Hi"
    assert sent(model_server) == [(8192, False), (32_768, False), (8192, True)]


async def test_a_raised_cap_that_takes_too_long_is_taken_back(model_server, use):
    use(SONNET)
    think_until_cut_off(model_server, 8192)
    model_server.fail(408)
    model_server.say("Hi")
    assert (await attempt(asking())).result == "Hi"
    assert sent(model_server) == [(8192, False), (32_768, False), (8192, True)]


async def test_a_prompt_that_the_server_read_only_in_part_gets_no_answer(model_server, use):
    use("ollama:qwen3")
    model_server.say("A summary of the end.", usage=(4096, 20))
    model_server.say("A summary.", usage=(6100, 20))
    work = asking(prompt="many short words " * 2000)
    first = await attempt(work)
    assert (first.result["code"], first.tokens_used) == ("MODEL_CONTEXT_TOO_LONG", 4116)
    assert (await attempt(work, first)).result == "A summary."
