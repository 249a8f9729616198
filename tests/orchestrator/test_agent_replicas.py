"""Several processes of one agent behind one name, over mutual TLS."""

import asyncio
import signal
from collections import Counter
from contextlib import AsyncExitStack

import grpc
import pytest
import trustme
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from crewline.client import Client, Job
from crewline.config.settings import Settings
from crewline.transport import channels
from crewline.transport.balancing import NoReplica, Replicas
from crewline.v1 import agent_pb2, agent_pb2_grpc
from harness.certificates import Volume, issue, trusting
from harness.names import Names, next_line
from harness.stacks import PUPPET, eventually, free_port

NAME = "remote.crewline.test"
NOTE = Job("remote/do", {"script": [["note", "here"]]})


@pytest.mark.wide
async def test_new_replicas_get_work_and_dead_draining_or_frozen_ones_do_not(new_stack, tmp_path):
    port, front, authority = free_port(), f"127.0.0.1:{free_port()}", trustme.CA()
    stack = new_stack(f'[agents.remote]\naddress = "{NAME}:{port}"\n', CREWLINE_KEEPALIVE_SECONDS="2")
    names, hosts = Names(stack), [f"127.0.0.{n}" for n in (2, 3, 4, 5)]
    theirs = Volume(tmp_path, issue(authority, NAME, server_only=True) | trusting(authority))
    ours = Volume(tmp_path, issue(authority) | trusting(authority))
    token = stack.cli("token").stdout.strip()

    async def work(count):
        """Who did each of some runs, none of which may have needed a second attempt."""
        runs = await asyncio.gather(*(client.run(NOTE) for _ in range(count)))
        assert {(run.state, run.step("do").attempts) for run in runs} == {("COMPLETED", 1)}
        ids = {run.run_id for run in runs}
        return Counter(effect["pid"] for effect in stack.effects() if effect["run"] in ids)

    async with AsyncExitStack() as running:
        serve = ("serve", "agent", "remote", "--module", f"{PUPPET}:remote", "--listen")
        agents = [
            running.enter_context(stack.command(*serve, f"{host}:{port}", **theirs.variables(mutual=True)))
            for host in hosts
        ]
        names.point(NAME, *hosts[:3])
        orchestrator = running.enter_context(
            names.command("serve", "orchestrator", "--listen", front, **ours.variables(mutual=True))
        )
        for process in (*agents, orchestrator):
            assert "listening" in await next_line(process)
        with pytest.MonkeyPatch.context() as patch:
            for name, value in ours.variables().items():
                patch.setenv(name, value)
            client = await running.enter_async_context(Client(front, token=token))
        dead, draining, frozen, last = agents

        shares = await work(90)
        assert shares.keys() == {x.pid for x in agents[:3]} and min(shares.values()) >= 10
        names.point(NAME, *hosts)
        async with asyncio.timeout(30):
            while last.pid not in await work(4):
                pass
        assert (await work(20)).keys() == {x.pid for x in agents}

        dead.kill()
        await asyncio.to_thread(dead.wait)
        assert (await work(12)).keys() == {draining.pid, frozen.pid, last.pid}

        held = [await client.start(Job("remote/do", {"script": [["wait", "gate"]]})) for _ in range(3)]
        on = {(await stack.reached(run.run_id, "gate"))["pid"]: run.run_id for run in held}
        draining.send_signal(signal.SIGTERM)
        frozen.send_signal(signal.SIGSTOP)
        # Leaving the name, as a pod that is not ready does, takes nothing from a replica.
        names.point(NAME, *hosts[2:])
        await eventually(lambda: len(stack.effects(on[frozen.pid])) == 2)
        assert (await work(12)).keys() == {last.pid}
        stack.open("gate")
        ended = {pid: await client.wait(run_id) for pid, run_id in on.items()}
        assert {pid: (run.state, run.step("do").attempts) for pid, run in ended.items()} == {
            draining.pid: ("COMPLETED", 1),
            frozen.pid: ("COMPLETED", 2),
            last.pid: ("COMPLETED", 1),
        }

        frozen.send_signal(signal.SIGCONT)
        async with asyncio.timeout(30):
            while frozen.pid not in await work(4):
                pass


class Foreign(agent_pb2_grpc.AgentServiceServicer):
    """An agent with gRPC's own settings, which forbid frequent pings. It answers with its host."""

    def __init__(self, host):
        self.host = host
        self.health = health.aio.HealthServicer()

    async def Describe(self, request, context):
        return agent_pb2.DescribeResponse(name=self.host)

    async def Execute(self, requests, context):
        await asyncio.sleep(4)


@pytest.fixture
async def foreign(monkeypatch):
    """Two replicas, of which only the first has a health service."""
    port, agents, servers = free_port(), [Foreign("127.0.0.2"), Foreign("127.0.0.3")], []
    for agent in agents:
        servers.append(server := grpc.aio.server())
        agent_pb2_grpc.add_AgentServiceServicer_to_server(agent, server)
        if agent is agents[0]:
            health_pb2_grpc.add_HealthServicer_to_server(agent.health, server)
        server.add_insecure_port(f"{agent.host}:{port}")
        await server.start()
    monkeypatch.setattr(channels, "endpoints", lambda _: [f"{agent.host}:{port}" for agent in agents])
    replicas = Replicas(f"{NAME}:{port}", Settings(keepalive_seconds=0.2), None, agents=True)
    await replicas.ready()
    await eventually(lambda: replicas.serving == 2)
    yield replicas, agents[0].health, servers[1]
    await replicas.close()
    for server in servers:
        await server.stop(None)


async def who_answers(replicas):
    await replicas.ready()
    stub = agent_pb2_grpc.AgentServiceStub(replicas)
    return {(await stub.Describe(agent_pb2.DescribeRequest())).name for _ in range(4)}


async def test_a_replica_is_skipped_while_it_says_not_serving_and_needs_no_health_service(foreign):
    replicas, checks, other = foreign
    assert await who_answers(replicas) == {"127.0.0.2", "127.0.0.3"}
    await checks.set("", health_pb2.HealthCheckResponse.NOT_SERVING)
    await eventually(lambda: replicas.serving == 1)
    assert await who_answers(replicas) == {"127.0.0.3"}
    await other.stop(None)
    await eventually(lambda: replicas.serving == 0)
    with pytest.raises(NoReplica, match="NOT_SERVING"):
        await replicas.ready()
    await checks.set("", health_pb2.HealthCheckResponse.SERVING)
    assert await who_answers(replicas) == {"127.0.0.2"}


@pytest.mark.wide
async def test_replicas_that_forbid_frequent_pings_may_stay_silent_and_outlast_the_name_server(
    foreign, monkeypatch
):
    def no_answer(_):
        raise OSError("Temporary failure in name resolution")

    monkeypatch.setattr(channels, "endpoints", no_answer)
    streams = [agent_pb2_grpc.AgentServiceStub(foreign[0]).Execute() for _ in range(2)]
    assert [(await stream.code()).name for stream in streams] == ["OK", "OK"]
    assert len(await who_answers(foreign[0])) == 2
    unknown = Replicas(f"{NAME}:1", Settings(), None)
    with pytest.raises(NoReplica, match="name was not found"):
        await unknown.ready()
    await unknown.close()
