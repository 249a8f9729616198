"""What a later attempt gets back: an answer to the same question, and never another under an old approval."""

import asyncio
import json

import pytest
from pydantic import BaseModel

from crewline.sdk import SkillError
from harness.model_skill import asking, attempt


def script(server, *texts):
    for text in texts:
        server.say(text)


def ask(chat, prompt, label="draft", **options):
    return chat.ask(label, "", prompt, output=str, **options)


def approving(prompt="Write", **options):
    async def work(chat, ctx):
        draft = await ask(chat, prompt, **options)
        await ctx.require_approval("Send it?")
        return draft

    return work


async def test_an_ask_that_a_checkpoint_skips_gives_its_answer_to_no_other(model_server):
    async def work(chat, ctx):
        if not ctx.last_checkpoint:
            await ask(chat, "To Ada")
            await ctx.checkpoint("Ada is done", files=False)
        return await ask(chat, "To Bob")

    script(model_server, "Dear Ada", "Dear Bob")
    assert (await attempt(work, await attempt(work))).result == "Dear Bob"
    assert len(model_server.requests) == 2


async def test_a_skipped_repeat_of_the_same_question_is_not_taken_for_the_next(model_server):
    async def work(chat, ctx):
        if not ctx.last_checkpoint:
            await ask(chat, "A slogan")
            await ctx.checkpoint("one is done", files=False)
        return await ask(chat, "A slogan")

    script(model_server, "one", "two", "three")
    second = await attempt(work, await attempt(work))
    third = await attempt(work, second, checkpoint="one is done")
    assert (second.result, third.result) == ("three", "three")


async def test_repeats_with_no_checkpoint_between_them_are_replayed_in_order(model_server):
    async def work(chat, ctx):
        slogans = [await ask(chat, "A slogan") for _ in range(2)]
        await ctx.checkpoint("done", files=False)
        return slogans

    script(model_server, "one", "two")
    assert (await attempt(work, await attempt(work))).result == ["one", "two"]


async def test_parallel_asks_under_one_label_keep_their_answers_in_any_order(model_server):
    def greeting(*names):
        async def work(chat, ctx):
            async def greet(name):
                text = await chat.ask("greeting", "", name, output=list[str])
                await ctx.require_approval(f"Greet {name}?")
                return name, text

            return dict(await asyncio.gather(*map(greet, names)))

        return work

    for _ in range(3):
        model_server.answer(lambda request: {"response": [request.last]})
    first = await attempt(greeting("Ada", "Bob", "Cy"))
    second = await attempt(greeting("Cy", "Bob", "Ada"), first)
    assert (second.result, second.tokens_used) == ({x: [x] for x in ("Ada", "Bob", "Cy")}, 0)
    assert sorted(second.approvals) == sorted(first.approvals)


async def test_a_changed_prompt_is_asked_anew_and_so_is_the_approval(model_server):
    script(model_server, "Dear Ada", "Dear Bob")
    first = await attempt(approving("To Ada"))
    second = await attempt(approving("To Bob"), first)
    third = await attempt(approving("To Bob"), second)
    assert (first.approvals, second.result, third.result) == (["Send it?"], "Dear Bob", "Dear Bob")
    assert second.approvals == third.approvals and second.approvals[0].startswith("(Asked again")
    assert "`key`" in second.logs[0]


async def test_a_repeated_approval_is_bound_to_the_draft_before_each_asking(model_server):
    def letters(*prompts, once=False):
        async def work(chat, ctx):
            for prompt in prompts:
                if prompt:
                    await ask(chat, prompt)
                await ctx.require_approval("Send it?", once=once)

        return work

    script(model_server, "Dear Ada", "Dear Bob", "Dear Cy", "Dear Di", "Dear Ed")
    first = await attempt(letters("To Ada", "To Bob", None))
    ada, bob, bob_again = first.approvals
    assert ada != bob == bob_again
    assert (await attempt(letters("To Ada", "To Bob", None), first)).approvals == first.approvals
    changed = await attempt(letters("To Ada", "To Cy"), first)
    assert changed.approvals[0] == ada and changed.approvals[1] not in first.approvals
    assert (await attempt(letters("To Di", "To Ed", once=True))).approvals == ["Send it?"]


async def test_a_key_keeps_the_answer_though_the_prompt_holds_the_time(model_server):
    script(model_server, "Good morning")
    first = await attempt(approving("It is 9:00", key="greeting"))
    second = await attempt(approving("It is 9:05", key="greeting"), first)
    assert (second.result, second.approvals) == ("Good morning", ["Send it?"])


@pytest.mark.parametrize(("work", "result"), [(asking, "It costs 20"), (approving, "It costs 10")])
async def test_a_tool_that_now_says_otherwise_renews_the_answer_unless_approved(model_server, work, result):
    prices = iter([10, 20])

    def price() -> int:
        """Today's price."""
        return next(prices)

    model_server.call("price")
    script(model_server, "It costs 10", "It costs 20")
    assert (await attempt(work(tools=[price]), await attempt(work(tools=[price])))).result == result


class Letter(BaseModel):
    text: str


@pytest.mark.parametrize("order", [1, -1])
async def test_another_model_does_not_replace_a_finished_answer(model_server, use, order):
    before, after = ["ollama:qwen3", "anthropic:claude-sonnet-5-6"][::order]
    use(before)
    model_server.answer({"text": "Dear Ada"})
    first = await attempt(asking(Letter))
    use(after)
    assert (await attempt(asking(Letter), first)).result == {"text": "Dear Ada"}


async def test_a_final_error_discards_the_answers_that_no_approval_rests_on(model_server):
    def failing(fails):
        async def work(chat, ctx):
            drafts = [await approving()(chat, ctx), await ask(chat, "A subject")]
            if fails:
                raise SkillError("MAIL_REFUSED", "no")
            return drafts

        return work

    script(model_server, "draft 1", "subject 1", "subject 2")
    second = await attempt(failing(False), await attempt(failing(True)))
    assert (second.result, second.approvals) == (["draft 1", "subject 2"], ["Send it?"])


async def test_a_forgotten_answer_takes_its_approval_with_it(model_server):
    async def work(chat, ctx):
        await approving()(chat, ctx)
        await chat.forget()

    script(model_server, "draft 1", "draft 2")
    second = await attempt(approving(), await attempt(work))
    assert second.result == "draft 2" and "Asked again" in second.approvals[0]


async def test_an_approved_stand_in_is_not_swapped_once_the_model_is_back(model_server):
    async def work(chat, ctx):
        try:
            draft = await ask(chat, "Write")
        except SkillError:
            draft = "the template"
        await ctx.require_approval("Send it?")
        return draft

    model_server.fail(401)
    script(model_server, "draft 1")
    second = await attempt(work, await attempt(work))
    assert second.result == "draft 1" and "Asked again" in second.approvals[0]


async def test_a_passing_failure_in_a_task_group_keeps_what_was_paid_for(model_server):
    async def work(chat, ctx):
        first = await ask(chat, "one")
        async with asyncio.TaskGroup() as group:
            second = group.create_task(ask(chat, "two"))
        return [first, second.result()]

    script(model_server, "1")
    model_server.fail(500)
    script(model_server, "2")
    assert (await attempt(work, await attempt(work))).result == ["1", "2"]


async def test_a_run_that_version_0_1_0_left_open_keeps_its_answers(model_server):
    def response(text):
        return json.dumps({"parts": [{"content": text, "part_kind": "text"}], "kind": "response"})

    async def work(chat, ctx):
        first = await approving()(chat, ctx)
        await ctx.checkpoint("the skill's own", files=False)
        return [first, await ask(chat, "Another")]

    stored = {
        "model": "openai:gpt",
        "responses": {"draft#1": [response("one")], "draft#2": [response("two")]},
    }
    first = await attempt(work, named_checkpoints={"crewline.model": stored})
    second = await attempt(work, first)
    assert (first.result, second.result, model_server.requests) == (["one", "two"], ["one", "two"], [])
    assert second.approvals == ["Send it?"]


async def test_a_password_in_the_base_url_is_not_saved(model_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", model_server.url.replace("://", "://ada:hunter2abc@"))
    script(model_server, "Hi")
    saved = str((await attempt(asking())).named_checkpoints)
    assert "Hi" in saved and "hunter2abc" not in saved
