"""A workflow's test plays the people and systems that the run waits for, and skips the time between."""

import asyncio
import subprocess
import sys
from datetime import timedelta

import pytest

from crewline.protocol import errors
from crewline.protocol.errors import WaitTimeout
from crewline.sdk import Agent, SkillContext, SkillError
from crewline.sdk.testing import run_workflow

REFUND = """name: refund
steps:
  back: {wait_for: parcel, schema: {type: object}}
  amount: {needs: [back], ask: How much?, schema: {type: number}}
  check: {needs: [amount], approval: "Refund ${{ steps.amount.result }}?", timeout: 2d}
  cool: {needs: [check], sleep: 30d}
output: ${{ steps.amount.result }}
"""
SCRIPT = {"signals": {"parcel": {}}, "answers": {"amount": 25}}
BUSY = SkillError("BUSY", "try later", retryable=True)


def flow(*steps):
    return "name: flow\nsteps:\n" + "".join(f"  {step}\n" for step in steps)


@pytest.mark.parametrize("key", ["amount", "How much?"])
async def test_signals_answers_and_approvals_are_given_and_sleeps_skipped(key):
    outcome = await run_workflow(REFUND, signals={"parcel": {}}, answers={key: 25}, approve=["check"])
    assert (outcome.result, outcome.approvals, outcome.gaps) == (25, ["Refund 25?"], [])
    assert (outcome.elapsed.days, round(outcome.skipped_time / timedelta(days=1))) == (30, 30)


@pytest.mark.parametrize(
    ("approve", "code", "days"),
    [
        (False, "APPROVAL_REJECTED", 0),
        (["other"], "APPROVAL_REJECTED", 0),
        ({"check": WaitTimeout}, "WAIT_TIMEOUT", 2),
    ],
)
async def test_an_approval_can_be_rejected_or_left_to_time_out(approve, code, days):
    outcome = await run_workflow(REFUND, **SCRIPT, approve=approve)
    assert (outcome.error.code, outcome.elapsed.days, outcome.steps["cool"].state) == (
        code,
        days,
        "CANCELLED",
    )


@pytest.mark.parametrize(
    ("script", "error", "message"),
    [
        (
            {"signals": {"parcle": {}}},
            WaitTimeout,
            "refund: back waits for ever for the signal 'parcel'; add it to `signals`.*parcle",
        ),
        (
            {"answers": {}},
            WaitTimeout,
            r"amount waits for ever for the question 'How much\?'; add it to `answers`",
        ),
        ({"signals": {"parcel": 1}}, errors.ParameterInvalid, "bad value for the signal parcel"),
        ({"answers": {"amount": "all"}}, errors.ParameterInvalid, "bad answer to amount"),
    ],
)
async def test_a_missing_or_unfitting_value_fails_the_test_by_name(script, error, message):
    with pytest.raises(error, match=message):
        await run_workflow(REFUND, **SCRIPT | script)


async def test_a_wait_with_no_value_times_out_and_can_get_one_at_its_next_try():
    text = flow("paid: {wait_for: payment, timeout: 3d, retry: {on: WAIT_TIMEOUT, attempts: 3}}")
    late = await run_workflow(text, signals={"payment": iter([WaitTimeout, 7])})
    never = await run_workflow(text)
    assert (late.steps["paid"].result, late.elapsed.days) == (7, 3)
    assert (never.error.code, never.elapsed.days) == ("WAIT_TIMEOUT", 9)


async def test_timers_and_back_offs_fire_in_their_order():
    text = flow(
        "a: {sleep: 3h}",
        "late: {needs: [a], skill: x/late}",
        "b: {sleep: 90m}",
        "early: {needs: [b], skill: x/early}",
        "retried: {skill: x/flaky, retry: {attempts: 3, delay: 1h, backoff: 1}}",
    )
    outcome = await run_workflow(text, calls={"x/late": 0, "x/early": 0, "x/flaky": iter([BUSY, BUSY, 0])})
    assert [skill[2:] for skill, _ in outcome.calls] == ["flaky", "flaky", "early", "flaky", "late"]


async def test_no_time_is_skipped_while_a_skill_is_at_work():
    agent = Agent("x")

    @agent.skill()
    async def work(ctx: SkillContext) -> str:
        sleeping = asyncio.create_task(ctx.sleep(3600))
        await ctx.step("slow", asyncio.sleep, 0.1)
        await ctx.call("y/worked")
        await sleeping
        return "done"

    text = flow("work: {skill: x/work}", "nap: {sleep: 30m}", "woke: {needs: [nap], skill: y/woke}")
    outcome = await run_workflow(text, agents=[agent], calls={"y/worked": 0, "y/woke": 0})
    assert [skill for skill, _ in outcome.calls] == ["x/work", "y/worked", "y/woke"]
    assert (outcome.steps["work"].result, outcome.elapsed // timedelta(hours=1)) == ("done", 1)


async def test_a_skill_starts_again_after_each_wait_and_its_calls_back_off_in_skipped_time():
    agent, starts = Agent("x"), []

    @agent.skill()
    async def sell(ctx: SkillContext) -> list[int]:
        starts.append(ctx.attempt)
        paid = await ctx.wait_for("payment", int)
        off = await ctx.ask(f"Discount on {paid}?", int, key="discount")
        await ctx.require_approval("Sure?", key="sure")
        return [paid, off, await ctx.call("y/flaky"), await ctx.run_workflow("ship", {"n": off})]

    outcome = await run_workflow(
        flow("sell: {skill: x/sell}"),
        agents=[agent],
        signals={"payment": 10},
        answers={"discount": 2},
        approve=["sure"],
        calls={"y/flaky": iter([BUSY] * 4 + [3])},
        workflows={"ship": lambda given: given["n"] * 2},
    )
    assert (outcome.steps["sell"].result, starts) == ([10, 2, 3, 4], [1] * 5)
    assert [skill for skill, _ in outcome.calls] == ["x/sell", *["y/flaky"] * 5, "workflows/ship"]
    assert outcome.skipped_time > timedelta(seconds=3)


async def test_children_keep_to_their_limit(tmp_path):
    (tmp_path / "child.yaml").write_text("name: child\nlimit: {runs: 2}\nsteps: {nap: {sleep: 1d}}")
    (tmp_path / "parent.yaml").write_text(flow("all: {for_each: [1, 2, 3, 4, 5], workflow: child}"))
    outcome = await run_workflow(tmp_path / "parent.yaml")
    assert sorted(outcome.steps[f"all[{n}]"].child.elapsed.days for n in range(5)) == [1, 1, 2, 2, 3]


async def test_a_run_that_pauses_for_its_budget_says_so():
    agent = Agent("x")

    @agent.skill()
    async def think(ctx: SkillContext) -> None:
        await ctx.spend_tokens(500)

    with pytest.raises(errors.TokenBudgetExhausted, match="token_budget=500"):
        await run_workflow(flow("it: {skill: x/think}"), agents=[agent], token_budget=100)
    assert (await run_workflow(flow("it: {skill: x/think}"), agents=[agent])).tokens_used == 500


def test_it_imports_no_database_library():
    program = (
        "import asyncio, sys\nfrom crewline.sdk.testing import run_workflow\n"
        "text = '{name: a, limit: {runs: 1}, steps: {a: {skill: x/y}}}'\n"
        "outcome = asyncio.run(run_workflow(text, calls={'x/y': 1}))\n"
        "print(outcome.state, {'dbos', 'sqlalchemy'} & sys.modules.keys())"
    )
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("COMPLETED set()\n", "")
