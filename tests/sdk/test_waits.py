"""Skills that wait: against `run_skill`'s stand-in, and in runs."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from pydantic import BaseModel, field_validator

from crewline.client import Job, State, errors
from crewline.sdk import Agent, SkillContext
from crewline.sdk.testing import run_skill
from harness.stacks import unique, until
from harness.streams import Nothing, serving

agent = Agent("shop")
NOON = datetime(2030, 1, 31, 12, tzinfo=UTC)


class Payment(BaseModel):
    amount: int

    @field_validator("amount")
    @classmethod
    def is_even(cls, amount):
        assert amount % 2 == 0, "must be even"
        return amount


@agent.skill()
async def sell(params: Nothing, ctx: SkillContext) -> list[object]:
    await ctx.sleep(timedelta(days=3))
    await ctx.sleep(NOON)
    paid = [(await ctx.wait_for("payment", Payment, timeout=60)).amount for _ in range(2)]
    return [
        paid,
        await ctx.ask("What discount?", float, key="discount"),
        await ctx.run_workflow("ship", {"n": 1}),
    ]


async def test_run_skill_skips_sleeps_and_scripts_the_other_waits():
    outcome = await run_skill(
        agent,
        "sell",
        signals={"payment": [{"amount": 4}, {"amount": 2}].pop},
        answers={"discount": 5},
        workflows={"ship": lambda inputs: inputs["n"] + 1},
    )
    assert outcome.result == [[2, 4], 5.0, 2]
    assert outcome.waits == [
        ("sleep", 259_200),
        ("sleep_until", NOON),
        *2 * [("signal", "payment")],
        ("question", "What discount?"),
        ("workflow", "ship"),
    ]


@pytest.mark.parametrize(
    ("signals", "error", "said"),
    [
        ({}, errors.WaitTimeout, "nothing came in time for the signal 'payment'"),
        ({"payment": {"amount": 2}}, errors.WaitTimeout, "add it to `answers`"),
        ({"payment": {"amount": 1}}, errors.ParameterInvalid, "signal payment: amount: .*must be even"),
    ],
)
async def test_a_wait_with_no_fitting_value_says_so(signals, error, said):
    with pytest.raises(error, match=said):
        await run_skill(agent, "sell", signals=signals)


async def test_a_skill_is_idle_only_once_its_other_tasks_wait_too():
    async def work(ctx):
        async def other():
            await ctx.step("work", asyncio.sleep, 0.05)
            (ctx.workspace / "file").touch()
            await ctx.run_workflow("ship")

        await asyncio.gather(ctx.wait_for("go"), other())

    async with serving(work) as start:
        stream = await start()
        first = await stream.read("wait")
        await stream.send(await stream.read("checkpoint"), acknowledgement={})
        # It may have said that it waits for that acknowledgement too.
        while (message := await stream.call.read()).HasField("idle"):
            assert len(message.idle.waiting_for) == 2
        second = await stream.read("wait")
        assert (await stream.read("idle")).idle.waiting_for == [first.message_id, second.message_id]
        stream.call.cancel()


async def test_a_question_is_asked_only_once_the_steps_beside_it_are_saved():
    async def work(ctx):
        await asyncio.gather(ctx.require_approval("Go?"), ctx.step("work", asyncio.sleep, 0.05))

    async with serving(work) as start:
        stream = await start()
        await stream.read("checkpoint")
        await stream.read("approval")
        stream.call.cancel()


async def test_run_skill_leaves_one_wait_open_while_another_has_its_value():
    @agent.skill()
    async def race(params: Nothing, ctx: SkillContext) -> object:
        ignored = asyncio.create_task(ctx.wait_for("accept"))
        await asyncio.sleep(0)
        value = await ctx.wait_for("decline")
        ignored.cancel()
        return value

    assert (await run_skill(agent, "race", signals={"decline": "no"})).result == "no"


async def waits_for(client, run_id, name):
    async with asyncio.timeout(60):
        async for event in client.events(run_id, types=["skill_waiting"]):
            if event.data.get("name") == name:
                return
    raise AssertionError(await client.get(run_id))


async def test_a_skill_goes_through_every_kind_of_wait_and_has_each_effect_once(impatient, impatient_stack):
    shipping = {
        "inputs": {"order": {}},
        "steps": {"ship": {"skill": "patient/ship"}},
        "output": "${{ inputs.order }}",
    }
    (impatient_stack.home / "workflows").mkdir(exist_ok=True)
    (impatient_stack.home / "workflows/shipping.yaml").write_text(
        json.dumps({"name": "shipping", **shipping})
    )
    run_id = (await impatient.start(Job("patient/order"))).run_id
    await waits_for(impatient, run_id, "payment")
    with pytest.raises(errors.ParameterError, match="amount"):
        await impatient.signal(run_id, "payment", {})
    for amount in ("1.10", "2.20"):
        await impatient.signal(run_id, "payment", {"amount": amount})
    (asking,) = [x for x in (await impatient.wait(run_id)).steps if x.kind == "question"]
    assert (asking.wait.message, asking.wait.schema) == ("What discount?", {"type": "number"})
    await impatient.answer(run_id, asking.id, 5, question_id=asking.wait.id)
    run = await impatient.wait(run_id)
    assert run.result == {"total": "3.40", "discount": 5, "parcel": "42", "label": "To Main Street"}, (
        run.error
    )
    assert (run.gaps, run.steps[0].attempts) == (["stock was not counted"], 1)
    assert impatient_stack.labels(run_id) == ["reserve", "no complaint"]


async def test_a_pause_cuts_no_parallel_step_short_and_loses_no_result(impatient, impatient_stack):
    stack, gate = impatient_stack, unique("gate")
    run_id = (await impatient.start(Job("patient/parallel", {"gate": gate}))).run_id
    await stack.reached(run_id, f"{gate}-b")
    await impatient.pause(run_id)
    stack.open(f"{gate}-a")
    await stack.reached(run_id, f"{gate}-a saved")
    stack.open(f"{gate}-b")
    await until(impatient, run_id, "skill_paused")
    await impatient.resume(run_id)
    assert (await impatient.wait(run_id)).result == [f"{gate}-a", f"{gate}-b"]
    assert [x for x in stack.labels(run_id) if not x.endswith("saved")] == [f"{gate}-a", f"{gate}-b"]


async def test_a_call_that_timed_out_stays_so_when_its_caller_goes_on(impatient, impatient_stack):
    run_id = (await impatient.start(Job("patient/hasty", {"gate": (gate := unique("gate"))}))).run_id
    await waits_for(impatient, run_id, "go")
    await until(impatient, run_id, "skill_cancelled", "hasty/slow")
    impatient_stack.open(gate)
    await impatient.signal(run_id, "go")
    run = await impatient.wait(run_id)
    assert (run.result, run.step("hasty/slow").state) == (
        "patient/slow took more than 0.2 s",
        State.CANCELLED,
    )


async def test_the_first_of_two_signals_wins_and_the_other_wait_is_given_up(impatient):
    run_id = (await impatient.start(Job("patient/race"))).run_id
    await waits_for(impatient, run_id, "decline")
    await impatient.signal(run_id, "decline", "no")
    async with asyncio.timeout(60):
        run = await impatient.wait(run_id)
    assert (run.result, [x.state for x in run.steps[1:]]) == ("no", [State.CANCELLED, State.COMPLETED])


async def test_one_task_of_a_skill_goes_on_while_another_waits(impatient, impatient_stack):
    run_id = (await impatient.start(Job("patient/branches"))).run_id
    for name, value in (("first", 1), ("second", 2)):
        await waits_for(impatient, run_id, name)
        await impatient.signal(run_id, name, value)
    await impatient_stack.reached(run_id, "got 3")
    await impatient.signal(run_id, "last", "end")
    assert (await impatient.wait(run_id)).result == ["end", "got 3"]
    assert impatient_stack.labels(run_id) == ["got 3"]


async def test_an_approval_expires(impatient):
    run_id = (await impatient.start(Job("patient/expiring"))).run_id
    assert (await impatient.wait(run_id, until_paused=False)).error.code == "WAIT_TIMEOUT"


async def test_a_call_of_the_client_waits_through_a_sleep(impatient):
    assert await impatient.call("patient/many", {"count": 30}) == sum(x**2 for x in range(30))
