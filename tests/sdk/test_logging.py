import asyncio
import logging
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from pydantic import SecretStr

from crewline.protocol import messages
from crewline.sdk import Agent
from crewline.sdk.testing import run_skill
from harness.streams import serving

log = logging.getLogger("shop")


def as_a_library(logger, level, message):
    code = compile("logger.log(level, message)", "/venv/lib/site-packages/library.py", "exec")
    exec(code, {"logger": logger, "level": level, "message": message})


def lines_in(sent):
    return [line for x in sent if x.HasField("log") for line in (x.log, *x.log.following)]


async def lines_of(work):
    async with serving(work, plain=True) as start:
        return lines_in(await (await start()).rest())


async def test_concurrent_attempts_each_get_their_own_lines_from_tasks_pools_and_threads():
    everyone = asyncio.Barrier(3)

    async def work(ctx):
        async def in_a_task():
            log.info("%s task", name)

        name = ctx.idempotency_key
        await everyone.wait()
        await asyncio.create_task(in_a_task())
        await asyncio.to_thread(log.info, "%s to_thread", name)
        await asyncio.get_running_loop().run_in_executor(shared, log.info, "%s pool", name)
        thread = threading.Thread(target=log.info, args=("%s thread", name))
        thread.start()
        await asyncio.to_thread(thread.join)
        await everyone.wait()
        await ctx.progress(1)
        await finish.wait()

    finish = asyncio.Event()
    with ThreadPoolExecutor(1) as shared:
        async with serving(work) as start:
            streams = {name: await start(idempotency_key=name) for name in "abc"}
            for name, stream in streams.items():
                sent = [await stream.call.read()]
                while not sent[-1].HasField("progress"):
                    sent.append(await stream.call.read())
                places = ("task", "to_thread", "pool", "thread")
                assert [x.message for x in lines_in(sent)] == [f"{name} {place}" for place in places]
            shared.submit(log.warning, "of no attempt").result()
            finish.set()
            assert [lines_in(await stream.rest()) for stream in streams.values()] == [[]] * 3


async def test_lines_keep_their_order_among_other_messages_up_to_a_failure():
    async def work(ctx):
        log.info("one")
        await ctx.log("two")
        log.critical("three", exc_info=KeyError("gone"))
        await ctx.progress(50)
        log.warning("four")
        raise ValueError("broken")

    async with serving(work) as start:
        sent = await (await start()).rest()
    assert [messages.kind(x) for x in sent] == ["log", "log", "log", "progress", "log", "error"]
    assert [(x.level, x.logger, x.message, x.exception.rpartition("\n")[2]) for x in lines_in(sent)] == [
        ("info", "shop", "one", ""),
        ("info", "", "two", ""),
        ("error", "shop", "three", "KeyError: 'gone'"),
        ("warning", "shop", "four", ""),
        ("error", "crewline.sdk", "the skill skill raised an exception", "ValueError: broken"),
    ]


@pytest.mark.parametrize("root_level", [logging.WARNING, logging.INFO])
async def test_which_lines_count(root_level, caplog):
    caplog.set_level(logging.DEBUG, "chosen")
    caplog.set_level(logging.ERROR, "shop.quiet")
    caplog.set_level(root_level)
    caplog.handler.setLevel(logging.NOTSET)
    private = logging.getLogger("private")
    private.propagate = False

    def work(ctx):
        log.debug("no")
        log.info("own")
        logging.getLogger("shop.quiet").warning("no")
        private.error("no")
        as_a_library(logging.getLogger("http"), logging.INFO, "no")
        as_a_library(logging.getLogger("http"), logging.WARNING, "retrying /v1?sig=abc&page=2 now")
        as_a_library(logging.getLogger("chosen.part"), logging.DEBUG, "chosen")

    assert [(x.message, x.from_library) for x in await lines_of(work)] == [
        ("own", False),
        ("retrying /v1?sig=***&page=*** now", True),
        ("chosen", True),
    ]
    # The program's own handlers get what they would get anyway.
    assert ("own" in caplog.messages) == (root_level == logging.INFO)


async def test_lines_are_masked_and_bounded_and_a_faulty_one_fails_nothing():
    agent = Agent("author")

    @agent.skill()
    def work(password: SecretStr, ctx):
        changing = [password.get_secret_value()]
        log.info("%r \ud800", changing)
        ctx.log(changing.pop())
        log.info("x" * 1_000_000)
        log.info("%d apples", "no number")

    first, second, long, faulty = (await run_skill(agent, "work", {"password": "open\nsesame"})).logs
    assert (first, second) == ("['***'] ?", "***")
    assert len(long) <= 8000 and faulty.startswith("%d apples (")


async def test_a_flood_keeps_its_start_and_its_end_and_counts_the_rest():
    def work(ctx):
        for number in range(12_000):
            log.info("%d", number)

    lines = await lines_of(work)
    numbers = [int(x.message) for x in lines if x.logger == "shop"]
    dropped = sum(int(x.message.split()[0].replace(",", "")) for x in lines if x.logger != "shop")
    assert numbers == sorted(numbers) and dropped == 12_000 - len(numbers) > 0
    assert (numbers[:10_000], numbers[-200:]) == (list(range(10_000)), list(range(11_800, 12_000)))


async def test_a_flood_of_lines_shares_messages_and_keeps_its_order_among_others():
    async def work(ctx):
        for number in range(1000):
            await ctx.log(str(number))
            if number == 700:
                await ctx.partial("here")

    async with serving(work) as start:
        *sent, answer = await (await start()).rest()
    said = [
        text
        for x in sent
        for text in ([line.message for line in (x.log, *x.log.following)] if x.HasField("log") else ["here"])
    ]
    assert said == [*map(str, range(701)), "here", *map(str, range(701, 1000))]
    assert answer.HasField("response") and len(sent) < 1000
