"""`crewline serve` as a deployment runs it: a health port, and a credential for each service."""

import asyncio
import signal
from contextlib import ExitStack

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc

from crewline.config.settings import Settings
from crewline.transport import channels
from harness.certificates import Volume, issue, trusting
from harness.names import next_line
from harness.stacks import PUPPET, eventually, free_port, step

pytestmark = pytest.mark.wide

DESCRIBE, LIST_RUNS = "crewline.v1.AgentService/Describe", "crewline.v1.OrchestratorService/ListRuns"


def probe(port, service):
    with grpc.insecure_channel(f"127.0.0.1:{port}") as channel:
        answer = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(service=service), 10)
    return health_pb2.HealthCheckResponse.ServingStatus.Name(answer.status)


async def code(address, method, token, **settings):
    async with channels.open_channel(address, Settings(**settings)) as channel:
        call = channel.unary_unary(f"/{method}")(b"", metadata=channels.call_metadata(token))
        return (await call.code()).name


async def test_the_health_port_is_plaintext_serves_nothing_else_and_outlasts_the_drain(new_stack, tmp_path):
    port, authority = free_port(), trustme.CA()
    tls = Volume(tmp_path, issue(authority) | trusting(authority)).variables(mutual=True)
    # The agent that the orchestrator starts sees these variables too, and must not want the port.
    stack = new_stack(CREWLINE_HEALTH_PORT=str(port), **tls)
    with stack.command("serve", "orchestrator", "--listen", "127.0.0.1:0") as orchestrator:
        assert "listening" in await next_line(orchestrator)
        assert (probe(port, ""), probe(port, "liveness")) == ("SERVING", "SERVING")
        assert await code(f"127.0.0.1:{port}", LIST_RUNS, stack.token, tls_ca=None) == "UNIMPLEMENTED"
        async with stack.client() as client:
            run = await client.start(stack.job({"one": step(["wait", "gate"])}))
        await stack.reached(run.run_id, "gate")

        address = stack.info["address"]
        orchestrator.send_signal(signal.SIGTERM)
        await eventually(lambda: probe(port, "") == "NOT_SERVING")
        while await code(address, LIST_RUNS, "") != "UNAVAILABLE":
            pass
        assert probe(port, "liveness") == "SERVING"
        stack.open("gate")
        assert await asyncio.to_thread(orchestrator.wait) == 0


async def test_an_agents_token_and_certificate_open_neither_another_agent_nor_the_api(new_stack, tmp_path):
    stack, authority, health = new_stack(), trustme.CA(), free_port()
    addresses = {name: f"127.0.0.1:{free_port()}" for name in ("a", "b", "orchestrator")}
    volumes = {name: Volume(tmp_path, issue(authority) | trusting(authority)) for name in addresses}
    tokens = {name: stack.cli("token", "--agent", name).stdout.strip() for name in ("a", "b")}
    with ExitStack() as running:

        def start(name, *arguments, **variables):
            variables |= volumes[name].variables(mutual=True)
            command = stack.command("serve", *arguments, "--listen", addresses[name], **variables)
            return running.enter_context(command)

        def start_agent(name, *options):
            (tmp_path / f"{name}.token").write_text(f"{tokens[name]}\n")
            apart = {
                "CREWLINE_HOME": str(tmp_path / "no home"),
                "CREWLINE_AGENT_TOKEN_FILE": str(tmp_path / f"{name}.token"),
            }
            return start(name, "agent", name, "--module", f"{PUPPET}:{name}", *options, **apart)

        agents = [start_agent("a", "--health-port", health), start_agent("b")]
        for process in (*agents, start("orchestrator", "orchestrator")):
            assert "listening" in await next_line(process)
        assert probe(health, "") == "SERVING"

        async def tried(**files):
            calls = {"a": DESCRIBE, "b": DESCRIBE, "orchestrator": LIST_RUNS}
            return [await code(addresses[name], calls[name], tokens["a"], **files) for name in calls]

        # Even a certificate that passes as a client's opens nothing by itself.
        assert await tried(**volumes["a"].settings()) == ["OK", "UNAUTHENTICATED", "UNAUTHENTICATED"]
        volumes["a"].swap(issue(authority, server_only=True))
        assert await tried(**volumes["a"].settings()) == ["UNAVAILABLE"] * 3
    assert not (tmp_path / "no home").exists()
