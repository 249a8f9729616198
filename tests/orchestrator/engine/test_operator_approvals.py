"""`needs_approval` in an agent's entry holds whoever calls the skill."""

import pytest

from crewline.client import Job, State, errors
from harness.stacks import PUPPET, ended, run_when, step, waiting

BANK = """
from pathlib import Path
from pydantic import BaseModel, SecretStr
from crewline.sdk import Agent, SkillContext

agent = Agent("bank")

class Payment(BaseModel):
    amount: int
    note: str = ""
    pin: SecretStr | None = None

@agent.skill()
async def pay(params: Payment, ctx: SkillContext) -> int:
    with Path(__file__).with_name("paid").open("a") as paid:
        paid.write(f"{params.amount} ")
    return params.amount

@agent.skill()
async def pay_twice(params: Payment, ctx: SkillContext) -> list[int]:
    return [await ctx.call("bank/pay", params), await ctx.call("bank/pay", params)]
"""


def configuration(folder, pattern):
    (folder / "bank.py").write_text(BANK)
    (folder / "paid").write_text("")
    return f"""
        [agents.a]
        module = "{PUPPET}:a"
        [agents.bank]
        module = "{folder}/bank.py:agent"
        may_call = ["bank/*"]
        needs_approval = ["{pattern}"]
    """


@pytest.fixture
def paid(tmp_path):
    return lambda: (tmp_path / "paid").read_text().split()


def pay(amount, **keys):
    return {"skill": "bank/pay", "with": {"amount": amount}, **keys}


@pytest.mark.wide
async def test_every_way_of_calling_the_skill_waits_for_a_person(own_stack, tmp_path, paid):
    stack = own_stack(configuration(tmp_path, "pay"))
    steps = {
        "plain": pay(1, undo=pay(5)),
        "nested": {"skill": "bank/pay_twice", "with": {"amount": 2}, "needs": "plain"},
        "falling": step(["fail"], fallback=pay(3), needs="nested"),
        "child": {"workflow": stack.child({"inner": pay(4)}), "needs": "falling"},
        "last": step(["fail"], needs="child"),
    }
    async with stack.client() as client:
        run_id, expected = (await client.start(stack.job(steps))).run_id, ["1", "2", "2", "3", "4", "5"]
        for count, amount in enumerate(expected):
            if count == 2:
                stack.kill()
            asking = await waiting(client, run_id, "approval")
            assert paid() == expected[:count]
            assert asking.wait.key == "bank/pay"
            assert f'May bank/pay run with {{"amount": {amount}' in asking.wait.message
            await client.approve(run_id, asking.id)
            if amount == "4":
                await run_when(client, run_id, lambda run: run.step("child").state is State.COMPLETED)
        assert (await ended(client, run_id)).state is State.FAILED
    assert paid() == expected


async def test_the_question_hides_secrets_and_no_amount_and_a_refusal_is_final(new_stack, tmp_path, paid):
    stack = new_stack(configuration(tmp_path, "bank/pay"))
    async with stack.client() as client:
        run = await client.run(Job("bank/pay", {"note": "x" * 50_000, "pin": "73914628", "amount": 900}))
        question = run.step("pay").wait.message
        assert (run.state, '"amount": 900' in question, "73914628" in question) == (State.PAUSED, True, False)
        await client.reject(run.run_id, "pay")
        assert (await ended(client, run.run_id)).error.code == "APPROVAL_REJECTED"

        await client.retry(run.run_id, {"amount": 7})
        await client.approve(run.run_id, (await waiting(client, run.run_id, "approval")).id)
        assert (await ended(client, run.run_id)).result == 7

        steps = {"much": step(value="much"), "pay": pay("${{ steps.much.result }}", needs="much")}
        unfit = await client.run(stack.job(steps))
    assert (unfit.error.code, paid()) == ("PARAMETER_INVALID", ["7"])


async def test_a_misspelt_name_guards_every_skill_of_the_agent(new_stack, tmp_path, paid):
    stack = new_stack(configuration(tmp_path, "paay"))
    async with stack.client() as client:
        run = await client.run(Job("bank/pay", {"amount": 1}))
    assert (run.error.code, paid()) == (errors.ConfigurationError.code, [])
    assert "'paay', which is none of its skills" in run.error.message
