from __future__ import annotations

import asyncio
import subprocess
import sys
import threading
from typing import Literal

import pytest
from pydantic import BaseModel

from crewline import model
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_skill
from harness.model_server import KEY
from harness.model_skill import asking, attempt
from harness.stacks import eventually, free_port

agent = Agent("asker")


class Question(BaseModel):
    tools: bool = False
    text: bool = False


class Answer(BaseModel):
    number: int


class Shelf:
    def look_up(self, word: str, language: Literal["en", "ru"] = "en") -> str:
        """Find a word."""
        if word != "seven":
            raise model.Retry(f"there is no {word}")
        return "it means 7"


def is_odd(answer):
    if answer.number % 2 == 0:
        raise model.Retry(f"{answer.number} is even")


@agent.skill(files=False)
async def ask(params: Question, ctx: SkillContext) -> dict:
    """Returns a failure too, so that the test sees what it cost."""
    try:
        async with model.session(ctx) as chat:
            if params.text:
                return {"value": await chat.ask("text", "Be kind.", "Hello \udcff", output=str)}
            tools = [Shelf().look_up] if params.tools else []
            value = await chat.ask(
                "odd", "Be exact.", "Name a number", output=Answer, tools=tools, check=is_odd
            )
            return {"value": value.number}
    except SkillError as error:
        return {"code": error.code, "retryable": error.retryable, **vars(error)}


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch):
    monkeypatch.setenv("CREWLINE_MODEL_RETRY_SECONDS", "0")


async def asked(earlier=None, **question):
    return await run_skill(agent, "ask", question, named_checkpoints=earlier and earlier.named_checkpoints)


async def test_an_answer_is_held_to_its_schema_and_charged_as_the_provider_counts(model_server):
    model_server.answer({"number": 7}, usage=(31, 5))
    outcome = await asked()
    assert (outcome.result, outcome.tokens_used) == ({"value": 7}, 36)
    [request] = model_server.requests
    assert request.body["response_format"]["json_schema"]["schema"]["required"] == ["number"]
    assert request.body["max_completion_tokens"] == 8192
    assert request.headers["authorization"] == f"Bearer {KEY}"
    assert "Be exact." in request.text


async def test_tools_and_checks_tell_the_model_what_was_wrong(model_server):
    model_server.call("look_up", word="six")
    model_server.call("look_up", word="seven")
    model_server.answer({"number": 8})
    model_server.answer({"number": 7})
    outcome = await asked(tools=True)
    assert (outcome.result, outcome.tokens_used) == ({"value": 7}, 480)
    said = [request.last for request in model_server.requests]
    assert "there is no six" in said[1] and "it means 7" in said[2] and "8 is even" in said[3]
    assert "response_format" not in model_server.requests[0].body


async def test_an_attempt_outlasts_a_tool_that_it_gave_up_on(model_server):
    begun, ended = threading.Event(), threading.Event()

    def slow() -> None:
        """Take a while."""
        begun.set()
        threading.Event().wait(0.3)
        ended.set()

    async def work(chat, ctx):
        asked = asyncio.ensure_future(asking(tools=[slow])(chat, ctx))
        await eventually(begun.is_set)
        asked.cancel()
        await asyncio.wait([asked])

    model_server.call("slow")
    await attempt(work)
    assert ended.is_set()


async def test_finished_responses_are_replayed_for_nothing(model_server):
    model_server.call("look_up", word="seven")
    model_server.fail(503)
    first = await asked(tools=True)
    model_server.answer({"number": 7}, usage=(10, 1))
    second = await asked(first, tools=True)
    assert (second.result, second.tokens_used, len(model_server.requests)) == ({"value": 7}, 11, 3)
    assert model_server.requests[2].body == model_server.requests[1].body


async def test_answers_that_failed_are_not_replayed(model_server):
    model_server.say("seven")
    model_server.answer({"number": "seven"})
    model_server.answer({"number": 2})
    first = await asked()
    assert (first.result["code"], first.result["retryable"]) == ("MODEL_OUTPUT_INVALID", False)
    assert "2 is even" in first.result["message"] and first.tokens_used == 360
    model_server.answer({"number": 7})
    assert (await asked(first)).result == {"value": 7}


async def test_a_refused_key_keeps_what_was_paid_for(model_server):
    model_server.call("look_up", word="seven")
    model_server.fail(401)
    first = await asked(tools=True)
    model_server.answer({"number": 7})
    await asked(first, tools=True)
    assert "it means 7" in model_server.requests[-1].last


async def test_a_text_that_was_cut_off_is_asked_for_again_and_never_returned(model_server):
    model_server.say("Hel", finish="length")
    model_server.say("Hi")
    assert (await asked(text=True)).result == {"value": "Hi"}
    assert "cut off" in model_server.requests[1].last
    for _ in range(3):
        model_server.say("Hel", finish="length")
    assert (await asked(text=True)).result["code"] == "MODEL_OUTPUT_CUT_OFF"


async def test_a_model_that_never_finishes_is_stopped(model_server):
    for tool in ["look_up", "unknown"] * 4:
        model_server.call(tool, word="six")
    assert (await asked(tools=True)).result["code"] == "MODEL_REQUESTS_EXHAUSTED"
    assert len(model_server.requests) == 5


async def test_a_response_without_usage_costs_the_reservation_which_covers_every_byte(model_server):
    model_server.answer({"number": 7}, usage=None)
    outcome = await asked()
    assert outcome.tokens_used > 8192 + len(str(model_server.requests[0].body))


@pytest.mark.parametrize(
    ("status", "reason", "message", "code", "retryable", "free"),
    [
        (429, "rate_limit_exceeded", "slow down", "MODEL_RATE_LIMITED", True, True),
        (503, None, "overloaded", "MODEL_UNAVAILABLE", True, True),
        (500, None, "oops", "MODEL_UNAVAILABLE", True, False),
        (408, None, "too slow", "MODEL_TIMEOUT", True, False),
        (429, "insufficient_quota", "pay", "MODEL_QUOTA_EXHAUSTED", False, True),
        (401, "invalid_api_key", f"{KEY[:14]}*** is wrong", "MODEL_KEY_REFUSED", False, True),
        (404, "model_not_found", "no such model", "MODEL_NOT_FOUND", False, True),
        (400, "context_length_exceeded", "too long", "MODEL_CONTEXT_TOO_LONG", False, True),
        (400, None, "request exceeds the available context size", "MODEL_CONTEXT_TOO_LONG", False, True),
        (400, None, "odd", "MODEL_REQUEST_REFUSED", False, True),
        (200, None, "not a completion", "MODEL_UNAVAILABLE", True, False),
    ],
)
async def test_a_providers_failure_is_named_and_not_retried_here(
    model_server, status, reason, message, code, retryable, free
):
    model_server.fail(status, f"{message} for {KEY}", reason, headers={"Retry-After": "7"})
    outcome = await asked()
    assert (outcome.result["code"], outcome.result["retryable"]) == (code, retryable)
    assert (outcome.tokens_used == 0, len(model_server.requests)) == (free, 1)
    assert KEY[:14] not in str(outcome)
    if status in (429, 503) and retryable:
        assert outcome.result["details"] == {"retry_after": 7}


async def test_a_time_out_keeps_the_reservation_and_a_closed_port_costs_nothing(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"http://127.0.0.1:{free_port()}/v1")
    outcome = await asked()
    assert (outcome.result["code"], outcome.result["retryable"]) == ("MODEL_UNAVAILABLE", True)
    assert outcome.tokens_used == 0
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url)
    monkeypatch.setenv("CREWLINE_MODEL_SECONDS", "0.3")
    model_server.say("late", delay=60)
    outcome = await asked()
    assert (outcome.result["code"], outcome.result["retryable"]) == ("MODEL_TIMEOUT", True)
    assert outcome.tokens_used > 8192


@pytest.mark.parametrize(
    ("variable", "value", "code", "words"),
    [
        ("CREWLINE_MODEL", "off", "MODEL_NOT_CONFIGURED", "has none"),
        ("CREWLINE_MODEL", "opnai:gpt", "MODEL_NOT_CONFIGURED", "opnai"),
        ("CREWLINE_MODEL", "ollama:qwen3", "MODEL_NOT_CONFIGURED", "OLLAMA_BASE_URL"),
        ("CREWLINE_MODEL", "groq:llama", "MODEL_PACKAGE_MISSING", "pydantic-ai-slim[groq]"),
        ("OPENAI_API_KEY", f"{KEY}\r", "MODEL_KEY_REFUSED", "line break"),
    ],
)
async def test_a_model_that_cannot_be_used_is_a_final_error(
    model_server, monkeypatch, variable, value, code, words
):
    monkeypatch.delenv("OLLAMA_BASE_URL", raising=False)
    monkeypatch.setenv(variable, value)
    result = (await asked()).result
    assert (result["code"], result["retryable"], model_server.requests) == (code, False, [])
    assert words in str(result) and KEY not in str(result)


async def test_the_tests_own_switch_refuses_a_provider_beyond_loopback(model_server, monkeypatch):
    # The server is on loopback all the same, so a switch that failed would reach nothing else.
    monkeypatch.setattr("crewline.model._provider.is_loopback", lambda host: False)
    assert "CREWLINE_MODEL_LOOPBACK_ONLY" in (await asked()).result["message"]
    assert model_server.requests == []


@pytest.mark.parametrize("name", ["ollama:qwen3:8b", "openai:local"])
async def test_compatible_servers_get_chat_completions_with_a_schema(model_server, monkeypatch, name):
    monkeypatch.setenv("CREWLINE_MODEL", name)
    monkeypatch.setenv("OLLAMA_BASE_URL", model_server.url)
    model_server.answer({"number": 7})
    assert (await asked()).result == {"value": 7}
    [request] = model_server.requests
    assert (request.path, request.body["model"]) == ("/v1/chat/completions", name.partition(":")[2])
    assert request.body["response_format"]["type"] == "json_schema"


def test_the_library_alone_does_not_import_pydantic_ai():
    code = (
        "import sys; from crewline import model; assert not model.name() and 'pydantic_ai' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
