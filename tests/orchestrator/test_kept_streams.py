"""The orchestrator gives an attempt the stream that the last one has left, if the agent keeps it."""

import json
from contextlib import asynccontextmanager

import grpc

from crewline.v1 import agent_pb2, agent_pb2_grpc
from crewline.v1.agent_pb2 import AgentMessage
from harness.stacks import eventually, step, unique


class Keeper:
    """After each answer it sends a stray one, as an agent with a task that outlives its skill might."""

    def __init__(self):
        self.opened = self.ended = 0
        self.trace_ids = []

    async def Describe(self, request, context):
        return agent_pb2.DescribeResponse(name="keeper", skills=[{"name": "double"}], confirms_stop=True)

    async def Execute(self, requests, context):
        self.opened += 1
        async for message in requests:
            request, answers = message.request, {"request_id": message.message_id}
            carrier = request.trace_context or dict(context.invocation_metadata())
            self.trace_ids.append((message.context.run_id, carrier["traceparent"].split("-")[1]))
            doubled = 2 * json.loads(request.parameters.json)["n"]
            for result in (doubled, -1):
                response = {"result": {"json": str(result)}, "keeps_stream": request.may_keep_stream}
                await context.write(AgentMessage(context=answers, response=response))
        self.ended += 1


@asynccontextmanager
async def serving(agent):
    server = grpc.aio.server()
    agent_pb2_grpc.add_AgentServiceServicer_to_server(agent, server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()
    try:
        yield f'[agents.keeper]\naddress = "127.0.0.1:{port}"\n'
    finally:
        await server.stop(0)


async def test_attempts_share_streams_and_each_gets_its_own_result_and_trace(new_stack):
    agent, numbers = Keeper(), list(range(50))
    each = {"skill": "keeper/double", "for_each": numbers, "with": {"n": "${{ item }}"}}
    async with serving(agent) as configuration:
        stack = new_stack(configuration)
        async with stack.client() as client:
            job = stack.job({"each": each}, concurrency=3, output="${{ steps.each.result }}")
            runs = [await client.run(job) for _ in range(2)]
        await eventually(lambda: agent.ended == agent.opened)
    assert [run.result for run in runs] == [[2 * n for n in numbers]] * 2
    assert set(agent.trace_ids) == {(run.run_id, run.trace_id) for run in runs}
    assert agent.opened < len(agent.trace_ids) == 100


async def test_an_attempt_after_quick_ones_keeps_its_own_deadline(stack, client):
    gate = unique("never")
    steps = {
        "quick": step(for_each=[1, 2, 3], timeout="1h"),
        "slow": step(["wait", gate], needs="quick", timeout="1s"),
    }
    run = await client.run(stack.job(steps))
    assert (run.error.code, run.step("quick").state, run.gaps) == ("SKILL_TIMEOUT", "COMPLETED", [])
