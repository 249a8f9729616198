import asyncio
import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import Field, SecretStr

from crewline.protocol import errors, masking
from crewline.sdk import Agent, SkillError
from crewline.sdk.testing import run_skill


async def failure_of(function, parameters=None, **options):
    agent = Agent("author")
    agent.skill("it")(function)
    with pytest.raises(SkillError) as caught:
        await run_skill(agent, "it", parameters, **options)
    return caught.value


def line_at(location):
    file, _, number = location.rpartition(":")
    assert file == __file__
    return Path(file).read_text().splitlines()[int(number) - 1].strip()


def divide():
    return 1 / 0


def in_a_helper():
    divide()


async def in_a_library():
    json.loads("{")


def chained():
    try:
        divide()
    except ZeroDivisionError as error:
        raise ValueError("no share") from error


async def in_a_group():
    async with asyncio.TaskGroup() as group:
        group.create_task(asyncio.to_thread(divide))


def in_a_step(ctx):
    ctx.step("divide", divide)


def in_the_sdk(ctx):
    ctx.spend_tokens(-1)


def timed_out():
    raise TimeoutError


def on_purpose():
    raise SkillError("NO_STOCK", "sold out")


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def unprintable():
    raise Unprintable


@pytest.mark.parametrize(
    ("function", "line"),
    [
        (in_a_helper, "return 1 / 0"),
        (in_a_library, 'json.loads("{")'),
        (chained, 'raise ValueError("no share") from error'),
        (in_a_group, "return 1 / 0"),
        (in_a_step, "return 1 / 0"),
        (in_the_sdk, "ctx.spend_tokens(-1)"),
        (timed_out, "raise TimeoutError"),
        (on_purpose, 'raise SkillError("NO_STOCK", "sold out")'),
        (unprintable, "raise Unprintable"),
    ],
)
async def test_an_error_names_its_authors_line(function, line):
    error = await failure_of(function)
    assert line_at(error.location) == line
    assert line in error.traceback and "crewline/sdk/" not in error.traceback


async def test_an_installed_agent_is_its_authors_code_and_the_library_beside_it_is_not(tmp_path, monkeypatch):
    packages = tmp_path / "site-packages"
    (packages / "installed_agent").mkdir(parents=True)
    (packages / "installed_agent/parts.py").write_text("def fail():\n    raise KeyError('gone')\n")
    (packages / "installed_agent/__init__.py").write_text(
        "import installed_retry\nfrom . import parts\ndef work():\n    installed_retry.call(parts.fail)\n"
    )
    (packages / "installed_retry.py").write_text(
        "def call(function):\n    try:\n        function()\n"
        "    except Exception as error:\n        raise RuntimeError('gave up') from error\n"
    )
    monkeypatch.syspath_prepend(packages)
    error = await failure_of(importlib.import_module("installed_agent").work)
    assert (error.message, error.location) == (
        "RuntimeError: gave up",
        f"{packages}/installed_agent/parts.py:2",
    )


async def test_a_nested_calls_error_keeps_its_place_or_else_gets_the_callers():
    def work(ctx):
        ctx.call("other/do")

    theirs = SkillError("BROKEN", "broken")
    assert line_at((await failure_of(work, calls={"other/do": theirs})).location) == 'ctx.call("other/do")'
    theirs.location, theirs.traceback = "main.go:7", "panic: broken"
    error = await failure_of(work, calls={"other/do": theirs})
    assert error.location == "main.go:7"
    assert error.traceback.startswith("panic: broken") and 'ctx.call("other/do")' in error.traceback


async def test_an_error_that_is_raised_again_carries_nothing_over():
    shared = SkillError("CLOSED", "closed")

    def first():
        raise shared.with_traceback(None)

    def second():
        raise shared.with_traceback(None)

    await failure_of(first)
    assert "in first" not in (await failure_of(second)).traceback


async def test_refused_parameters_have_no_place():
    error = await failure_of(in_a_helper, {"unknown": 1})
    assert (type(error), error.location, error.traceback) == (errors.ParameterInvalid, "", "")


@dataclass
class Login:
    password: SecretStr


async def test_secrets_are_masked_however_they_are_written(monkeypatch, caplog):
    monkeypatch.setattr(masking, "_secrets", ())
    masking.remember_variables({"SHOP_TOKEN": (token := "sesame-" + "of-the-environment")})

    def work(logins: list[Login], pin: Annotated[int, Field(json_schema_extra={"writeOnly": True})]):
        password = logins[0].password.get_secret_value()
        raise ExceptionGroup("several", [ValueError(f"{password} {password!r} {pin} {token}")])

    error = await failure_of(work, {"logins": [{"password": "open\\" + "sesame"}], "pin": 73_911})
    assert error.message == "ValueError: *** '***' *** ***"
    assert error.message in error.traceback and error.message in caplog.text
    assert "sesame" not in error.traceback + caplog.text


async def test_a_long_traceback_keeps_its_last_frame_and_its_last_words():
    def ping(depth):
        return pong(depth - 1)

    def pong(depth):
        if not depth:
            raise ValueError("x" * 100_000 + " the end")
        return ping(depth)

    error = await failure_of(lambda: ping(200))
    assert len(error.traceback) <= 8000
    assert 'raise ValueError("x"' in error.traceback and error.traceback.endswith(" the end")
