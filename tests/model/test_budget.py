"""Requests that are fitted to what the budget has left."""

import json

import pytest

from harness.model_skill import FORMATS, asking, attempt

every_format = pytest.mark.parametrize("name", FORMATS)
PAGE = "The parcel left on Monday. " * 1000


def read_page() -> str:
    """Read the page."""
    return PAGE


@every_format
async def test_a_small_budget_pays_for_request_after_request(model_server, use, name):
    use(name)

    async def work(chat, ctx):
        return [await asking()(chat, ctx) for _ in range(3)]

    for _ in range(3):
        model_server.say("Hi")
    outcome = await attempt(work, token_budget=1000)
    assert (outcome.result, outcome.tokens_used) == (["Hi"] * 3, 360)
    first, second, third = (request.cap for request in model_server.requests)
    assert 500 < first < 900 and (second, third) == (first - 120, first - 240)


@every_format
@pytest.mark.parametrize("text", ["plain words ", "\ufdfa", '"\\\n', "🙂"])
async def test_the_worst_tokenizer_and_the_longest_answers_stay_within_the_budget(
    model_server, use, name, text
):
    use(name)

    def echo(words: str) -> str:
        """Say it again."""
        return words * 2

    def one_token_a_byte(request):
        said = request.body.get("messages") or request.body["input"]
        sent = 500 + len(json.dumps(request.body["tools"])) + len("".join(strings_of(said)).encode())
        overspent.append(sum(spent) + sent + request.cap - 12_000)
        spent.append(sent + 50)
        return sent, 50

    spent, overspent = [], []
    for _ in range(5):
        model_server.calls(("echo", {"words": text * 40}), ("echo", {}), usage=one_token_a_byte)
    outcome = await attempt(asking(prompt=text * 20, tools=[echo], max_requests=9), token_budget=12_000)
    assert (outcome.result["code"], outcome.tokens_used) == ("TOKEN_BUDGET_EXHAUSTED", sum(spent))
    assert len(overspent) > 1 and max(overspent) <= 0


def strings_of(value):
    if isinstance(value, dict | list):
        return [
            x for item in (value.values() if isinstance(value, dict) else value) for x in strings_of(item)
        ]
    return [value] if isinstance(value, str) else []


@pytest.mark.parametrize(("counted", "requests"), [(7000, 3), (300, 2)])
async def test_the_providers_count_replaces_the_bytes_unless_it_is_too_low(model_server, counted, requests):
    def note() -> None:
        """Take a note."""

    model_server.call("read_page")
    model_server.calls(("note", {}), usage=(counted, 20_000 - counted))
    model_server.say("Done")
    await attempt(asking(tools=[read_page, note]), token_budget=32_000)
    assert len(model_server.requests) == requests


async def test_the_count_of_a_history_holds_in_the_next_run_for_the_same_model_alone(model_server, use):
    model_server.say("Read", usage=(3500, 5))
    model_server.say("Monday")
    context = (await attempt(asking(prompt=PAGE[:14_000], history="chat"))).context_updates
    asked = asking(prompt="When?", history="chat")
    assert (await attempt(asked, context=context, token_budget=5000)).result == "Monday"
    use("openai:another")
    refused = await attempt(asked, context=context, token_budget=5000)
    assert refused.result["code"] == "TOKEN_BUDGET_EXHAUSTED"


@every_format
async def test_a_response_cut_off_by_the_budget_waits_for_more_and_uses_up_no_limit(model_server, use, name):
    use(name)
    work = asking(max_requests=1, max_corrections=0)
    model_server.say("Dear", finish="length", usage=(100, 1000))
    first = await attempt(work, token_budget=2000)
    assert (first.result["code"], first.tokens_used) == ("TOKEN_BUDGET_EXHAUSTED", 1100)
    assert (await attempt(work, first, token_budget=8000)).tokens_used == 0
    model_server.say("Dear Ada")
    assert (await attempt(work, first, token_budget=8400)).result == "Dear Ada"
    assert model_server.requests[1].cap == 8192 and "shorter" not in str(model_server.requests[1].body)
