"""An agent whose skills give up on what they await, use threads and task groups, and exit, as real ones do."""

import asyncio
import hashlib
import os
import random
import sys
import threading
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext, SkillError

MIB = 1024 * 1024
HOME = Path(os.environ["CREWLINE_HOME"])

agent = Agent("impatient")


class Order(BaseModel):
    what: str = ""
    seed: int = 0
    size: int = MIB + 5


def content(seed, size):
    return random.Random(seed).randbytes(size)


def listing(root):
    files = (x for x in root.rglob("*") if x.is_file())
    return {str(x.relative_to(root)): hashlib.sha256(x.read_bytes()).hexdigest() for x in files}


class Watched:
    """Awaits a coroutine, and calls `on_wait(number, future)` each time that it waits."""

    def __init__(self, coroutine, on_wait):
        self.coroutine, self.on_wait = coroutine, on_wait
        self.waits = 0

    def __await__(self):
        thrown = None
        while True:
            try:
                future = self.coroutine.throw(thrown) if thrown else self.coroutine.send(None)
            except StopIteration as end:
                return end.value
            self.on_wait(self.waits, future)
            self.waits, thrown = self.waits + 1, None
            try:
                yield future
            except BaseException as error:
                thrown = error


async def interrupt(coroutine, nth, late):
    """Cancel at the nth wait: as it begins, or with `late` just as it ends. False if there are fewer waits."""

    def cancel(number, future):
        if number == nth and late and future is not None:
            future.add_done_callback(lambda _: task.cancel())
        elif number == nth:
            task.cancel()

    async def run():
        await watched

    watched = Watched(coroutine, cancel)
    await asyncio.wait([task := asyncio.create_task(run())])
    if not task.cancelled():
        task.result()
    assert task.cancelled() == (watched.waits > nth), "the cancel was swallowed"
    return task.cancelled()


@agent.skill()
async def look(params: Order, ctx: SkillContext) -> dict[str, str]:
    return listing(ctx.workspace)


@agent.skill()
async def write_pair(params: Order, ctx: SkillContext) -> None:
    for name in ("left", "right"):
        (ctx.workspace / f"{params.what}.{name}").write_bytes(content(params.seed, params.size))


async def reserve(ctx):
    async with ctx.reserve_tokens(1000) as usage:
        usage.input_tokens = 0
        await asyncio.sleep(0)


def operation(what, ctx, number):
    return {
        "call": lambda: ctx.call("impatient/look", {"seed": number}),
        "fetch": lambda: ctx.call(
            "impatient/write_pair", {"what": f"p{number}", "seed": number, "size": MIB + 1}
        ),
        "checkpoint": lambda: ctx.checkpoint(number),
        "run": lambda: ctx.run([sys.executable, "-c", "pass"], trusted=True),
        "tokens": lambda: reserve(ctx),
        "log": lambda: ctx.log("x" * 1000),
        "partial": lambda: ctx.partial(number),
        "approval": lambda: ctx.require_approval("Go?", once=True),
    }[what]()


def check_pairs(root):
    files = listing(root)
    for path in files:
        stem, _, side = path.partition(".")
        if side in ("left", "right"):
            assert files.get(f"{stem}.left") == files.get(f"{stem}.right"), f"half of {stem} was applied"


@agent.skill()
async def cancel_everywhere(params: Order, ctx: SkillContext) -> Any:
    """Cancel one kind of await at each of its waits in turn. The next call must see the files as they are."""
    if params.what == "approval":
        await ctx.require_approval("Go?")
    numbers, cancels = count(), 0
    for late in (False, True):
        for nth in count():
            number = next(numbers)
            if params.what in ("call", "checkpoint"):
                (ctx.workspace / "big").write_bytes(content(params.seed + number, params.size))
                (ctx.workspace / f"small{number}").write_text("x")
                (ctx.workspace / f"small{number - 2}").unlink(missing_ok=True)
            if not await interrupt(operation(params.what, ctx, number), nth, late):
                break
            cancels += 1
            check_pairs(ctx.workspace)
            if params.what in ("call", "checkpoint"):
                assert await ctx.call("impatient/look", key=f"after {number}") == listing(ctx.workspace)
    return {"cancels": cancels, "files": listing(ctx.workspace)}


@agent.skill()
async def hurry(params: Order, ctx: SkillContext) -> dict[str, str]:
    """Give up on several things at once after random times, while a thread writes files."""
    rng, stop = random.Random(params.seed), threading.Event()

    def churn():
        with (ctx.workspace / "log").open("ab", buffering=0) as log:
            log.write(bytes(2 * MIB))
            while not stop.wait(0.001):
                log.write(b"line\n")
                (ctx.workspace / "draft").write_bytes(os.urandom(100))
                (ctx.workspace / "draft").rename(ctx.workspace / "state")

    async def briefly(number, what, seconds):
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await operation(what, ctx, number)

    thread = asyncio.create_task(asyncio.to_thread(churn))
    try:
        for round_ in range(4):
            (ctx.workspace / "big").write_bytes(content(rng.random(), params.size))
            async with asyncio.TaskGroup() as group:
                for number in range(4):
                    what = rng.choice(["call", "fetch", "checkpoint", "tokens", "log"])
                    group.create_task(briefly(4 * round_ + number, what, rng.expovariate(20)))
            check_pairs(ctx.workspace)
    finally:
        stop.set()
        await thread
    return listing(ctx.workspace)


@agent.skill()
async def time_out(params: Order, ctx: SkillContext) -> None:
    (ctx.workspace / "big").write_bytes(content(params.seed, params.size))
    with suppress(TimeoutError):
        async with asyncio.timeout(0.1):
            await ctx.call("impatient/look")


@agent.skill()
async def rewrite(params: Order, ctx: SkillContext) -> Any:
    """Replace a file's bytes in place at each wait of a call in turn, and return what each call saw."""
    file, seen = ctx.workspace / "big", []

    def overwrite(number, future):
        if number == len(seen) or params.what == "always":
            with file.open("r+b") as opened:
                opened.write(bytes([ord("b") + (number - len(seen)) % 100]) * params.size)

    while True:
        file.write_bytes(b"a" * params.size)
        call = Watched(ctx.call("impatient/look", key=str(len(seen))), overwrite)
        seen.append((await call)["big"])
        if call.waits < len(seen):
            return seen
        file.unlink()
        await ctx.checkpoint(None)


@agent.skill()
async def repeat_after_giving_up(params: Order, ctx: SkillContext) -> list[str]:
    order = {"what": "p", "size": 1}
    call = asyncio.create_task(ctx.call("impatient/write_pair", order))
    await asyncio.sleep(0)
    call.cancel()
    await ctx.call("impatient/look")
    await ctx.call("impatient/write_pair", order)
    return sorted(listing(ctx.workspace))


@agent.skill()
async def clash(params: Order, ctx: SkillContext) -> Any:
    call = asyncio.create_task(ctx.call("impatient/write_pair", {"what": "p", "size": 1}))
    await asyncio.sleep(0)
    (ctx.workspace / "p.right").write_text("mine")
    try:
        await call
    except SkillError as error:
        return [error.code, {x.name: x.read_text() for x in ctx.workspace.iterdir()}]


class Abort(BaseException):
    pass


@agent.skill(files=False)
async def leave(params: Order, ctx: SkillContext) -> None:
    where, _, name = params.what.partition(" ")
    error = {"SystemExit": SystemExit(3), "KeyboardInterrupt": KeyboardInterrupt(), "Abort": Abort()}[name]
    loop = asyncio.get_running_loop()

    def now():
        raise error

    async def soon():
        await asyncio.sleep(0)
        now()

    async def in_group():
        async with asyncio.TaskGroup() as group:
            group.create_task(soon())
            group.create_task(asyncio.sleep(60))

    started = {
        "skill": soon,
        "gather": lambda: asyncio.gather(soon(), asyncio.sleep(60)),
        "group": in_group,
        "thread": lambda: asyncio.gather(asyncio.to_thread(now)),
        "own-loop": lambda: asyncio.to_thread(asyncio.run, in_group()),
        "executor": lambda: loop.run_in_executor(
            None, lambda: asyncio.run_coroutine_threadsafe(soon(), loop).result()
        ),
        "forgotten-task": lambda: asyncio.sleep(60, asyncio.create_task(soon())),
        "callback": lambda: asyncio.sleep(60, loop.call_later(0.001, now)),
    }
    await started[where]()


@agent.skill(files=False)
async def stand_by(params: Order, ctx: SkillContext) -> int:
    await ctx.progress(1)
    while not (HOME / "gates" / params.what).exists():
        await asyncio.sleep(0.01)
    return ctx.attempt


@agent.skill()
async def modes(params: Order, ctx: SkillContext) -> dict[str, int]:
    """Report the modes, then replace a file as editors do, and add two."""
    root = ctx.workspace
    found = {str(x.relative_to(root)): x.stat().st_mode & 0o777 for x in root.rglob("*")}
    (root / "draft").write_text("new")
    (root / "draft").replace(root / "key")
    (root / "keys/new").write_text("new")
    (root / "made").mkdir(0o700)
    (root / "made/key").touch(0o600)
    return found


@agent.skill()
async def modes_through_call(params: Order, ctx: SkillContext) -> Any:
    found = await ctx.call("impatient/modes")
    return [found, [(ctx.workspace / x).stat().st_mode & 0o777 for x in ("key", "made", "made/key")]]
