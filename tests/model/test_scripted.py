"""The scripted model that users' tests get."""

import asyncio
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import BaseModel

from crewline import model
from crewline.model.scripted import _FAILURES
from crewline.sdk import SkillError
from crewline.sdk.testing import ScriptedModel, run_workflow
from harness.model_skill import asking, attempt


class Letter(BaseModel):
    text: str


async def test_it_calls_tools_and_skills_and_records_what_it_was_asked():
    def look(order: int) -> str:
        """Look an order up."""
        return f"{order} was sent"

    work = asking(tools=[look], skills=["billing/*"], stream=True, settings={"temperature": 0.5})
    with ScriptedModel() as scripted:
        scripted.call("look", order=42)
        scripted.call("billing/refund-all", order=42)
        scripted.say("Too late")
        outcome = await attempt(work, calls={"billing/refund-all": SkillError("OLD", "it is old")})
    assert (outcome.result, outcome.texts, outcome.tokens_used) == ("Too late", ["Too late"], 360)
    first, _, last = scripted.requests
    assert (first.instructions, first.tools) == ("Be exact.", ["look", "billing/refund-all"])
    assert first.settings == {"max_tokens": 8192, "temperature": 0.5}
    assert last.messages == [
        ("user", "Hello"),
        ("model", 'look({"order":42})'),
        ("tool", "42 was sent"),
        ("model", 'billing/refund-all({"order":42})'),
        ("tool", "OLD: it is old"),
    ]


@pytest.mark.parametrize(
    ("output", "value", "result"),
    [
        (Letter, Letter(text="Hi"), {"text": "Hi"}),
        (list[int], [1], [1]),
        (bool, False, False),
        (str, "a", "a"),
    ],
)
async def test_a_structured_answer_is_written_as_the_skill_gets_it(output, value, result):
    with ScriptedModel() as scripted:
        scripted.answer(value)
        assert (await attempt(asking(output, stream=True))).result == result


@pytest.mark.parametrize("code", [*_FAILURES, "MODEL_DECLINED", "MODEL_OUTPUT_CUT_OFF"])
async def test_a_failure_gives_its_code(code):
    with ScriptedModel() as scripted:
        scripted.fail(code)
        assert (await attempt(asking(max_corrections=0))).result["code"] == code


async def test_parallel_questions_get_their_own_replies_and_one_too_many_says_so(model_server):
    async def work(chat, ctx):
        return await asyncio.gather(*(asking(prompt=name)(chat, ctx) for name in ("Ada", "Bob")))

    with ScriptedModel() as scripted:
        scripted.say("Dear Bob", when="Bob")
        scripted.say("Dear Ada", when="Ada")
        assert (await attempt(work)).result == ["Dear Ada", "Dear Bob"]
        assert "no reply for request 3" in (await attempt(asking())).result["message"]
        assert model.name() == "scripted:model"
    assert (model.name(), model_server.requests) == ("openai-chat:scripted", [])


async def test_it_works_in_a_whole_workflow_with_a_retry_an_approval_and_a_budget(tmp_path, monkeypatch):
    shop = Path(__file__).with_name("shop.py")
    (tmp_path / "crewline.toml").write_text(
        f'agents.desk = {{ module = "{shop}:desk", may_call = ["billing/*"] }}\n'
        f'agents.billing = {{ module = "{shop}:billing" }}\n'
    )
    monkeypatch.setenv("CREWLINE_HOME", str(tmp_path))
    workflow = "name: help\nsteps:\n  talk: {skill: desk/talk, with: {skills: ['*'], stream: true}}"
    with ScriptedModel() as scripted:
        scripted.call("billing/refund", order=42)
        scripted.fail("MODEL_RATE_LIMITED")
        scripted.say("Refunded")
        outcome = await run_workflow(workflow, home=tmp_path, token_budget=5000)
    assert (outcome.state, outcome.tokens_used, scripted.unused) == ("COMPLETED", 240, 0)
    assert (scripted.requests[-1].last, (tmp_path / "ledger").read_text()) == ("refunded 42", "refund 42\n")


def test_the_test_helpers_alone_import_no_model_library():
    code = "import sys, crewline.sdk.testing; assert 'crewline.model' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)
