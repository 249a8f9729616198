"""StartRun with `wait`."""

import asyncio
import signal

import grpc
import pytest
from google.protobuf.duration_pb2 import Duration

from crewline.client import Job, Run, State
from crewline.client._job import to_message
from crewline.transport.channels import call_metadata
from crewline.v1.orchestrator_pb2 import StartRunRequest
from crewline.v1.orchestrator_pb2_grpc import OrchestratorServiceStub
from harness.series import Series
from harness.stacks import eventually, step, unique


async def start(stack, job, seconds=30, request_id=""):
    request = StartRunRequest(job=to_message(job), request_id=request_id, wait=Duration(seconds=seconds))
    async with stack.client() as client:
        await client.workflows()
    async with grpc.aio.insecure_channel(stack.info["address"]) as channel:
        reply = await OrchestratorServiceStub(channel).StartRun(request, metadata=call_metadata(stack.token))
    return Run.from_message(reply.run)


def held(gate):
    return Job("a/do", {"script": [["note", gate], ["wait", gate]], "value": 7})


async def test_the_reply_is_the_run_once_it_has_ended_or_is_paused(stack):
    job, request_id = Job("a/do", {"value": 7}), unique("request")
    done = await start(stack, job, request_id=request_id)
    assert (done.state, done.result) == (State.COMPLETED, 7)
    assert await start(stack, job, request_id=request_id) == done
    paused = await start(stack, stack.job({"one": step(), "two": step(needs="one", approval="Go on?")}))
    assert (paused.state, paused.step("two").approval) == (State.PAUSED, "Go on?")


async def test_a_run_that_outlasts_the_wait_goes_on_and_the_wait_is_not_the_calls_duration(stack, client):
    def timed():
        name, method = "rpc_duration_seconds_sum", "crewline.v1.OrchestratorService/StartRun"
        return Series(stack.info["metrics_url"]).total(name, method=method)

    await client.call("a/do")
    before, gate, clock = timed(), unique("gate"), asyncio.get_running_loop().time
    began = clock()
    run = await start(stack, held(gate), seconds=1)
    assert timed() - before <= clock() - began - 1
    assert not run.state.ended
    stack.open(gate)
    assert (await client.wait(run.run_id)).result == 7


async def test_a_negative_wait_is_refused(stack):
    with pytest.raises(grpc.aio.AioRpcError, match="wait: cannot be negative"):
        await start(stack, Job("a/do"), seconds=-1)


@pytest.mark.wide
async def test_an_orchestrator_that_drains_replies_with_the_run_as_it_stands(own_stack):
    stack = own_stack()
    waiting = asyncio.create_task(start(stack, held("gate")))
    await eventually(stack.effects)
    stopping = asyncio.create_task(asyncio.to_thread(stack.kill, signal.SIGTERM))
    assert (await waiting).state is State.RUNNING
    stack.open("gate")
    await stopping


@pytest.mark.wide
async def test_a_client_whose_wait_is_cut_by_a_crash_gets_the_one_runs_result(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        running = asyncio.create_task(client.run(held("gate")))
        await eventually(stack.effects)
        stack.kill()
        stack.open("gate")
        assert (await running).result == 7
        assert len([run async for run in client.runs()]) == 1
