"""Agents that run elsewhere: found by address, and reached through whatever lies between."""

import asyncio
import signal
import sqlite3
from contextlib import asynccontextmanager, closing, suppress

import grpc
import pytest

from crewline.client import Job, errors
from crewline.v1 import agent_pb2, agent_pb2_grpc, values_pb2
from crewline.v1.agent_pb2 import AgentMessage
from harness.stacks import PUPPET, PUPPETS, free_port, step, until


def with_remote(new_stack, port, **environment):
    return new_stack(f'{PUPPETS}\n[agents.remote]\naddress = "127.0.0.1:{port}"\n', **environment)


@asynccontextmanager
async def serving(stack, *options, **environment):
    with stack.command(
        "serve", "agent", "remote", "--module", f"{PUPPET}:remote", *options, **environment
    ) as process:
        assert "listening" in await asyncio.to_thread(process.stdout.readline)
        yield process


@asynccontextmanager
async def proxy(port, target):
    """Forwards connections, and gives a function that drops them all."""
    writers = []

    async def pipe(reader, writer):
        with suppress(OSError):
            while data := await reader.read(65536):
                writer.write(data)

    async def forward(reader, writer):
        upstream = await asyncio.open_connection("127.0.0.1", target)
        writers.extend([writer, upstream[1]])
        await asyncio.gather(pipe(reader, upstream[1]), pipe(upstream[0], writer))

    def drop():
        while writers:
            writers.pop().transport.abort()

    async with await asyncio.start_server(forward, "127.0.0.1", port):
        try:
            yield drop
        finally:
            drop()


async def test_an_agent_that_is_killed_and_started_again_gets_the_retry(new_stack):
    stack = with_remote(new_stack, free_port())
    async with stack.client() as client:
        async with serving(stack):
            run = await client.start(
                stack.job({"one": step(["wait", "gate"], on="remote", retry={"attempts": 99, "backoff": 1})})
            )
            await stack.reached(run.run_id, "gate")
        assert (await until(client, run.run_id, "skill_failed")).data["code"] == "AGENT_UNAVAILABLE"
        stack.open("gate")
        async with serving(stack):
            assert (await client.wait(run.run_id)).state == "COMPLETED"


@pytest.mark.wide
async def test_an_agent_that_is_down_is_listed_as_such_and_its_fallback_runs(new_stack):
    stack = with_remote(new_stack, free_port())
    async with stack.client() as client:
        run = await client.run(
            stack.job({"one": step(on="remote", retry={"attempts": 1}, fallback=step(value=1))})
        )
        assert run.step("one").result == 1
        assert [agent.name for agent in await client.agents() if agent.error] == ["remote"]


async def test_sigterm_lets_an_agent_finish_its_attempt(new_stack):
    stack = with_remote(new_stack, free_port())
    async with stack.client() as client, serving(stack) as agent:
        run = await client.start(Job("remote/do", {"script": [["wait", "gate"]]}))
        await stack.reached(run.run_id, "gate")
        agent.send_signal(signal.SIGTERM)
        refused = await client.run(stack.job({"one": step(on="remote", retry={"attempts": 1})}))
        while refused.error is None:
            refused = await client.run(stack.job({"one": step(on="remote", retry={"attempts": 1})}))
        stack.open("gate")
        assert (await client.wait(run.run_id)).step("do").attempts == 1
        assert (refused.error.code, await asyncio.to_thread(agent.wait)) == ("AGENT_UNAVAILABLE", 0)


@pytest.mark.wide
async def test_silence_outlasts_keepalives_and_a_dropped_idle_connection_costs_nothing(new_stack):
    front, back = free_port(), free_port()
    stack = with_remote(new_stack, front, CREWLINE_KEEPALIVE_SECONDS="0.3")
    async with (
        stack.client() as client,
        serving(stack, "--listen", f"127.0.0.1:{back}"),
        proxy(front, back) as drop,
    ):
        run = await client.run(Job("remote/do", {"script": [["sleep", 2]]}))
        assert (run.state, run.step("do").attempts) == ("COMPLETED", 1)
        drop()
        assert await client.call("remote/do", {"value": "again"}) == "again"


async def test_an_agent_with_another_token_is_reported_with_the_fix(new_stack):
    stack = with_remote(new_stack, free_port())
    async with stack.client() as client, serving(stack, CREWLINE_AGENT_TOKEN="another token"):
        with pytest.raises(errors.PermissionDenied) as caught:
            await client.call("remote/do")
    assert "crewline token --agent remote" in caught.value.suggested_fix


class Bare(agent_pb2_grpc.AgentServiceServicer):
    """An agent with no SDK, as one in another language would be."""

    REPLIES = {  # noqa: RUF012
        "simple": [AgentMessage(response=agent_pb2.SkillResponse(result=values_pb2.Json(json="7")))],
        "silent": [],
        "garbled": [AgentMessage(response=agent_pb2.SkillResponse(result=values_pb2.Json(json="{")))],
        "confused": [AgentMessage(request=agent_pb2.SkillRequest(), message_id="1")],
        "escaping": [AgentMessage(file=values_pb2.FileChunk(path="../x"))],
    }

    async def Describe(self, request, context):
        return agent_pb2.DescribeResponse(
            name="remote", skills=[values_pb2.Skill(name=x) for x in self.REPLIES]
        )

    async def Execute(self, requests, context):
        for reply in self.REPLIES[(await context.read()).request.skill_name]:
            await context.write(reply)


async def test_the_simplest_agent_reads_one_message_and_writes_one_and_a_broken_one_fails_its_step(new_stack):
    server = grpc.aio.server()
    agent_pb2_grpc.add_AgentServiceServicer_to_server(Bare(), server)
    stack = with_remote(new_stack, server.add_insecure_port("127.0.0.1:0"))
    await server.start()
    try:
        async with stack.client() as client:
            assert await client.call("remote/simple") == 7
            for skill, words in [
                ("silent", "neither a response nor an error"),
                ("garbled", "not valid JSON"),
                ("confused", "which agents cannot"),
                ("escaping", "must be relative"),
            ]:
                with pytest.raises(errors.SkillError, match=words):
                    await client.call(f"remote/{skill}")
    finally:
        await server.stop(None)


class Leaky(Bare):
    """It masks and shortens nothing."""

    async def Describe(self, request, context):
        schema = '{"type": "object", "properties": {"pin": {"type": "string", "format": "password"}}}'
        skill = values_pb2.Skill(name="do", input_schema=values_pb2.Json(json=schema))
        return agent_pb2.DescribeResponse(name="remote", skills=[skill])

    async def Execute(self, requests, context):
        await context.read()
        stack = f"panic: open-sesame\n{'main.go:7 ' * 100_000}\nmain.go:1"
        await context.write(AgentMessage(log={"message": "with open-sesame", "exception": stack}))
        error = {"code": "PANIC", "message": "open-sesame", "traceback": stack, "location": "main.go:7"}
        await context.write(AgentMessage(error=error))


async def test_any_agents_traceback_and_lines_are_kept_masked_and_bounded(new_stack):
    server = grpc.aio.server()
    agent_pb2_grpc.add_AgentServiceServicer_to_server(Leaky(), server)
    stack = with_remote(new_stack, server.add_insecure_port("127.0.0.1:0"))
    await server.start()
    try:
        async with stack.client() as client:
            run = await client.run(Job("remote/do", {"pin": "open-sesame"}))
            [line] = [line async for line in client.logs(run.run_id)]
            events = [event async for event in client.events(run.run_id)]
    finally:
        await server.stop(None)
    error = run.step("do").error
    assert (error.message, error.location, line.message) == ("***", "main.go:7", "with ***")
    for text in (error.traceback, line.exception):
        assert text.startswith("panic: ***\n") and text.endswith("\nmain.go:1") and len(text) <= 8000
    assert "sesame" not in str(events)


class Chatty(Bare):
    """It answers at once, behind lines that cannot be stored until its deadline has passed."""

    async def Describe(self, request, context):
        return agent_pb2.DescribeResponse(name="remote", skills=[{"name": "do"}], confirms_stop=True)

    async def Execute(self, requests, context):
        seconds = (await context.read()).request.timeout.ToNanoseconds() / 1e9
        with closing(sqlite3.connect(self.database, timeout=60)) as database:
            database.execute("BEGIN IMMEDIATE")
            for _ in range(2):
                await context.write(AgentMessage(log={"following": [{"message": "line"}] * 999}))
            await context.write(*self.REPLIES["simple"])
            await asyncio.sleep(seconds + 0.2)


@pytest.mark.wide
async def test_the_time_that_it_takes_to_store_its_lines_does_not_make_an_attempt_late(new_stack):
    server, agent = grpc.aio.server(), Chatty()
    agent_pb2_grpc.add_AgentServiceServicer_to_server(agent, server)
    stack = with_remote(new_stack, server.add_insecure_port("127.0.0.1:0"))
    agent.database = stack.home / "crewline.db"
    await server.start()
    try:
        async with stack.client() as client:
            run = await client.run(Job("remote/do", timeout=3))
            assert (run.error, run.result) == (None, 7)
            assert len([line async for line in client.logs(run.run_id)]) == 2000
    finally:
        await server.stop(None)
