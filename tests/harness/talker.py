"""An agent that logs and raises, written with plain functions."""

import logging
import multiprocessing
import os
import time

from pydantic import SecretStr

from crewline.sdk import Agent, SyncSkillContext

agent = Agent("talker")
log = logging.getLogger("talk")


@agent.skill()
def say(text: str, password: SecretStr | None = None, times: int = 1) -> None:
    for _ in range(times):
        log.info("%s %s", text, password and password.get_secret_value())
    if text == "fail":
        raise ValueError(f"wrong {password and password.get_secret_value()}")


@agent.skill()
def relay(text: str, ctx: SyncSkillContext) -> None:
    log.warning("relaying")
    ctx.call("talker/say", {"text": text, "password": "open-" + "sesame"})


@agent.skill()
def toil(ctx: SyncSkillContext) -> None:
    log.info("toiling")
    try:
        while ctx.seconds_left is not None:
            time.sleep(0.01)
    finally:
        log.info("cleaned up")


@agent.skill()
def sell(ctx: SyncSkillContext) -> list[int]:
    ctx.step("invoice", log.info, "invoiced")
    ctx.require_approval("Sell?")
    ctx.sleep(0.01)
    return [ctx.ask("How many?", int), ctx.wait_for("paid", int)]


@agent.skill()
def compute(numbers: list[int]) -> tuple[list[int], int]:
    with multiprocessing.Pool(2) as pool:
        pool.apply_async(time.sleep, [600])
        return pool.map(abs, numbers), os.getpid()
