"""What the orchestrator does with an attempt that its agent hands back."""

import asyncio
from contextlib import asynccontextmanager

import grpc
import pytest

from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2
from crewline.v1.agent_pb2 import AgentMessage
from harness.series import Series
from harness.stacks import eventually, free_port, history, step, undoable, unique, until

HAND_BACK = ["fail", "AGENT_DRAINING"]
ONCE = {"attempts": 1}


async def test_a_step_goes_on_from_its_checkpoint_and_its_calls_with_its_retries_unused(stack, client):
    script = [
        ["note", "start"],
        ["call", "b/do", [["note", "child"]]],
        ["unless_saved", [["write", "half", "done"], ["checkpoint", 7], HAND_BACK]],
        ["before_attempt", 3, [["fail", "BUSY", True]]],
        ["read"],
    ]
    run = await client.run(stack.job({"one": step(*script, retry={"attempts": 2, "delay": "1ms"})}))
    assert (run.state, run.step("one").attempts, run.step("one").result) == ("COMPLETED", 3, {"half": "done"})
    assert stack.labels(run.run_id) == ["start", "child", "start", "start"]
    starts = [x for x in stack.effects(run.run_id) if x["label"] == "start"]
    assert [(x["checkpoint"], x["key"]) for x in starts] == [(x, starts[0]["key"]) for x in (None, 7, 7)]
    first, _ = await history(client, run.run_id, "skill_failed")
    assert (first.data["code"], first.data["final"], first.data["retry_in"]) == ("AGENT_DRAINING", False, 0)


async def test_a_call_that_is_handed_back_goes_on_unseen_and_so_does_one_whose_caller_is(stack, client):
    gate, never = unique("gate"), unique("gate")
    child = [["before_attempt", 2, [HAND_BACK]], ["unless_saved", [["checkpoint", 1], ["wait", never]]]]
    leave = [["before_attempt", 2, [["wait", gate], HAND_BACK]]]
    run = await client.start(
        stack.job({"one": step(["together", [["call", "b/do", child]], leave], retry=ONCE)})
    )
    await stack.reached(run.run_id, never)
    stack.open(gate)
    run = await client.wait(run.run_id)
    assert (run.state, {x.id: x.attempts for x in run.steps}) == ("COMPLETED", {"one": 2, "one/do": 3})
    await stack.reached(run.run_id, f"{never} cut")


async def test_a_failing_run_finishes_a_step_that_is_handed_back_so_that_it_can_be_undone(stack, client):
    failing, leaving = unique("gate"), unique("gate")
    steps = {
        "slow": undoable("slow", ["before_attempt", 2, [["wait", leaving], HAND_BACK]], retry=ONCE),
        "bad": step(["wait", failing], ["fail"]),
    }
    run = await client.start(stack.job(steps))
    await stack.reached(run.run_id, leaving)
    stack.open(failing)
    await until(client, run.run_id, "skill_failed", "bad")
    stack.open(leaving)
    assert (await client.wait(run.run_id)).error.code == "BROKEN"
    assert stack.labels(run.run_id)[-2:] == ["slow", "undo slow"]


@pytest.mark.wide
async def test_an_agent_that_always_hands_back_fails_its_step(stack, client):
    run = await client.run(stack.job({"one": step(HAND_BACK, retry=ONCE)}))
    assert (run.error.code, run.error.message) == ("AGENT_UNAVAILABLE", "a has handed one back 11 times")
    assert run.step("one").attempts == 11


class Leaving(agent_pb2_grpc.AgentServiceServicer):
    """An agent with no SDK. It hands back every first attempt, as its last act."""

    async def Describe(self, request, context):
        return agent_pb2.DescribeResponse(name="remote", skills=[values_pb2.Skill(name="do")])

    async def Execute(self, requests, context):
        if (await context.read()).request.attempt > 1:
            await context.write(AgentMessage(response=agent_pb2.SkillResponse()))
            return
        self.stopping = asyncio.create_task(self.server.stop(60))
        while True:
            async with grpc.aio.insecure_channel(self.address) as channel:
                try:
                    await agent_pb2_grpc.AgentServiceStub(channel).Describe(agent_pb2.DescribeRequest())
                except grpc.aio.AioRpcError:
                    break
        # It is gone before these are acknowledged.
        for number in range(5):
            await context.write(AgentMessage(message_id=str(number), checkpoint=agent_pb2.Checkpoint()))
        await context.write(AgentMessage(error=values_pb2.SkillError(code="AGENT_DRAINING")))


@asynccontextmanager
async def leaving(address):
    agent = Leaving()
    agent.server, agent.address = grpc.aio.server(), address
    agent_pb2_grpc.add_AgentServiceServicer_to_server(agent, agent.server)
    agent.server.add_insecure_port(address)
    await agent.server.start()
    try:
        yield agent
    finally:
        await agent.server.stop(None)


@pytest.mark.wide
async def test_a_step_waits_for_its_agent_across_a_restart_but_no_longer_than_its_timeout(new_stack):
    address = f"127.0.0.1:{free_port()}"
    stack = new_stack(f'[agents.remote]\naddress = "{address}"\n')

    async def handed_back(**keys):
        async with leaving(address) as agent:
            one = {"skill": "remote/do", "retry": ONCE, **keys}
            run = await client.start(stack.job({"one": one}))
            await until(client, run.run_id, "skill_failed")
            await agent.stopping
        return run.run_id

    def found_away():
        return Series(stack.info["metrics_url"]).by("agent", "agent_failed") == {"remote": 1}

    async with stack.client() as client:
        patient = await handed_back()
        await eventually(found_away)
        counts = Series(stack.info["metrics_url"])
        assert counts.by("outcome", "agent_attempts_total", agent="remote") == {"handed_back": 1}
        assert counts.total("agent_errors_total") == counts.total("retries_total") == 0
        stack.kill()
        await client.get(patient)
        await eventually(found_away)
        async with leaving(address):
            run = await client.wait(patient)
        assert (run.state, run.step("one").attempts) == ("COMPLETED", 2)

        run = await client.wait(await handed_back(timeout="2s"))
        assert (run.error.code, run.step("one").attempts) == ("AGENT_UNAVAILABLE", 2)
