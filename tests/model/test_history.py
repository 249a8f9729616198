"""A conversation that goes on through a context key."""

import json

import pytest

from harness.model_skill import FORMATS, asking, attempt


def saying(prompt, **options):
    return asking(prompt=prompt, history="chat", **options)


def said(request):
    return [message["content"] for message in request.body["messages"][1:]]


@pytest.mark.parametrize("name", FORMATS)
async def test_the_next_run_shows_the_model_the_earlier_turns(model_server, use, name):
    use(name)
    model_server.say("Hello, Ada")
    model_server.answer({"response": ["Ada"]})
    first = await attempt(saying("I am Ada"))
    second = await attempt(saying("Who am I?", output=list[str]), context=first.context_updates)
    sent = json.dumps(model_server.requests[1].body)
    assert sent.index("I am Ada") < sent.index("Hello, Ada") < sent.index("Who am I?")
    assert "Be exact." in sent
    turns = [(x["prompt"], x["answer"]) for x in second.context_updates["chat"]]
    assert turns == [("I am Ada", "Hello, Ada"), ("Who am I?", '["Ada"]')]


async def test_the_oldest_turns_are_dropped_and_a_huge_one_loses_its_middle(model_server):
    turns = [{"prompt": f"{n:100}", "answer": "a" * 100} for n in range(7)]
    model_server.say("Fine")
    work = saying(f"start{'x' * 5000}end", max_history_characters=900)
    [new] = (await attempt(work, context={"chat": turns})).context_updates["chat"]
    *shown, prompt = said(model_server.requests[0])
    assert (shown[::2], len(prompt)) == ([x["prompt"] for x in turns[-4:]], 5008)
    assert new["prompt"] == f"start{'x' * 145} [...] {'x' * 147}end"


@pytest.mark.parametrize("skips", [False, True])
async def test_a_replay_neither_repeats_nor_loses_a_turn(model_server, skips):
    async def work(chat, ctx):
        if not ctx.last_checkpoint:
            await saying("one")(chat, ctx)
        if skips:
            await ctx.checkpoint("one is done", files=False)
        await saying("two")(chat, ctx)

    model_server.say("1")
    model_server.fail(500)
    model_server.say("2")
    second = await attempt(work, await attempt(work))
    third = await attempt(work, second)
    assert said(model_server.requests[2]) == ["one", "1", "two"]
    assert [x["answer"] for x in third.context_updates["chat"]] == ["1", "2"]
    assert (third.context_updates, third.tokens_used) == (second.context_updates, 0)


async def test_an_answer_is_not_replayed_after_another_history(model_server):
    model_server.say("Nobody")
    model_server.say("Ada")
    first = await attempt(saying("Who?"))
    context = {"chat": [{"prompt": "I am Ada", "answer": "Hello"}]}
    assert (await attempt(saying("Who?"), first, context=context)).result == "Ada"


@pytest.mark.parametrize(("key", "words"), [("chat", "other than a history"), ("talk", "does not declare")])
async def test_a_key_that_cannot_hold_the_history_is_not_overwritten(model_server, key, words):
    outcome = await attempt(asking(history=key), context={key: "a note"})
    assert words in outcome.result["message"]
    assert (outcome.context_updates, model_server.requests) == ({}, [])
