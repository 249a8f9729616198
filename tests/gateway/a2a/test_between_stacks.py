"""The gateway as the A2A agent of another Crewline."""

import pytest

from crewline.adapters import make_agent
from crewline.client import Job
from crewline.config.configuration import AgentEntry
from crewline.sdk.testing import run_skill
from harness.stacks import ended, unique, waiting, without_the_crew

pytestmark = pytest.mark.wide


@pytest.fixture
def call(gateway, tmp_path):
    """Runs one of the gateway's skills through the adapter, in this process."""

    async def run(skill, data, **options):
        (tmp_path / "token").write_text(gateway.token())
        headers = {"Authorization": {"file": str(tmp_path / "token"), "prefix": "Bearer "}}
        entry = AgentEntry.model_validate({"a2a": {"url": gateway.url, "headers": headers}})
        options = {"timeout": 60, "idempotency_key": unique("key")} | options
        return await run_skill(make_agent("other", entry), skill, {"data": data}, **options)

    return run


@pytest.mark.parametrize("value", [{"id": 2**64 + 1}, {"atoms": 6.02e23}, [*range(60_000)]], ids=type)
async def test_values_that_no_data_part_can_hold_cross_exactly(call, value):
    outcome = await call("a_do", {"value": value})
    assert (outcome.result["data"], outcome.result["text"], outcome.texts) == ([value], "", [])


async def test_the_other_run_s_gaps_are_this_one_s(call):
    outcome = await call("a_do", {"script": [["gap", "No tests ran."]], "value": "built"})
    assert (outcome.result["text"], outcome.result["data"]) == ("built", [])
    assert [x.startswith("other: ") and x.endswith("No tests ran.") for x in outcome.gaps] == [True]


async def test_questions_that_are_open_together_are_asked_in_turn(call, add_workflow):
    steps = {"code": {"ask": "Code?", "schema": {"type": "string"}}, "ship": {"approval": "Ship?"}}
    name = add_workflow(steps, output="${{ steps.code.result }}")
    outcome = await call(name, {}, answers={"other: Code?": "007", "other: Ship?": True})
    assert (outcome.result["text"], len(outcome.waits)) == ("007", 2)


async def test_a_message_of_unknown_outcome_is_sent_again_and_runs_once(call, stack):
    data, key = {"script": [["note", label := unique("paid")]]}, unique("key")
    first = await call("a_do", data, idempotency_key=key)
    crashed = {"checkpoint": {"series": "1", "sends": 1}, "attempt": 2, "approve": False}
    again = await call("a_do", data, idempotency_key=key, **crashed)
    assert again.result["task_id"] == first.result["task_id"]
    assert [x["label"] for x in stack.effects()].count(label) == 1


async def test_a_token_without_the_role_cannot_pass_an_approval_on(gateway, client, new_stack):
    entry = f'url = "{gateway.url}"\nheaders.Authorization = {{variable = "OTHER_TOKEN", prefix = "Bearer "}}'
    name, token = gateway.new_token("run")
    caller = new_stack(without_the_crew(f"[agents.other.a2a]\n{entry}\n"), OTHER_TOKEN=token)
    data = {"script": [["approve", "Pay?"], ["note", "paid"]], "value": "done"}
    async with caller.client() as here:
        run_id = (await here.start(Job("other/a_do", {"data": data}))).run_id
        step = await waiting(here, run_id, "answer")
        await here.answer(run_id, step.id, True)
        step = await waiting(here, run_id, "answer")
        assert "was not taken" in step.wait.message and "403" in step.wait.message
        [task] = [x async for x in client.runs(labels={"a2a_caller": name})]
        assert gateway.stack.labels(task.run_id) == []

        await client.approve(task.run_id, (await waiting(client, task.run_id, "approval")).id)
        await ended(client, task.run_id)
        await here.answer(run_id, step.id, True)
        assert (await ended(here, run_id)).result["text"] == "done"
