import gc
import urllib.request

import grpc
import pytest
import trustme
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc
from pydantic import BaseModel

from crewline.config.settings import Settings
from crewline.protocol import errors
from crewline.sdk import Agent, SkillContext
from crewline.sdk._service import agent_service
from crewline.server import serve
from crewline.transport import channels
from crewline.v1 import agent_pb2, values_pb2
from crewline.v1.agent_pb2 import AgentMessage

agent = Agent("edge")
ran = []


class Count(BaseModel):
    n: int


@agent.skill()
async def echo(params: Count, ctx: SkillContext) -> Count:
    ran.append(params)
    return params


TOKEN = channels.call_metadata("the right token")


@pytest.fixture
async def served():
    ran.clear()
    async with (
        serve([agent_service(agent)], Settings(), token="the right token") as listening,
        channels.open_channel(listening.address, Settings()) as channel,
    ):
        yield listening, channel


def request(parameters='{"n": 1}', **changes):
    skill = agent_pb2.SkillRequest(skill_name="echo", parameters=values_pb2.Json(json=parameters))
    fields = {
        "message_id": "m1",
        "to_agent": "edge",
        "message_type": agent_pb2.MESSAGE_TYPE_REQUEST,
        "request": skill,
    }
    return AgentMessage(**fields | changes)


async def execute(channel, message, metadata=TOKEN):
    # With the headers and the message in one write, since grpc.aio loses a status that crosses a later one.
    call = channel.unary_stream(
        "/crewline.v1.AgentService/Execute", AgentMessage.SerializeToString, AgentMessage.FromString
    )
    return [reply async for reply in call(message, metadata=metadata)]


async def test_calls_leave_no_objects_behind(served):
    async def objects_after(calls):
        for _ in range(calls):
            await execute(served[1], request())
        ran.clear()
        gc.collect()
        return sum(callable(x) for x in gc.get_objects())

    before = await objects_after(5)
    assert await objects_after(100) - before < 50


async def test_a_reply_has_a_new_id_and_names_its_request(served):
    (reply,) = await execute(served[1], request())
    assert (reply.context.request_id, reply.from_agent, reply.response.result.json) == (
        "m1",
        "edge",
        '{"n":1}',
    )
    assert reply.message_id not in ("", "m1") and reply.message_type == agent_pb2.MESSAGE_TYPE_RESPONSE


@pytest.mark.parametrize(
    ("message", "metadata", "code", "words"),
    [
        (request(), (), "UNAUTHENTICATED", "token"),
        (request(), channels.call_metadata("wrong"), "UNAUTHENTICATED", "token"),
        (
            request(message_id="", to_agent=""),
            TOKEN,
            "INVALID_ARGUMENT",
            "message_id: required\n  to_agent: required",
        ),
        (request(message_type=agent_pb2.MESSAGE_TYPE_LOG), TOKEN, "INVALID_ARGUMENT", "message_type"),
        (request(request=None), TOKEN, "INVALID_ARGUMENT", "request.skill_name"),
        (request(to_agent="other"), TOKEN, "NOT_FOUND", "this is edge"),
    ],
)
async def test_a_bad_request_is_refused_before_anything_runs(served, message, metadata, code, words):
    with pytest.raises(grpc.aio.AioRpcError) as caught:
        await execute(served[1], message, metadata)
    assert (caught.value.code().name, ran) == (code, [])
    assert words in caught.value.details()


async def test_bad_parameters_are_an_error_that_names_them(served):
    (reply,) = await execute(served[1], request('{"n": "many"}'))
    assert (reply.error.code, ran) == ("PARAMETER_INVALID", [])
    assert "n: " in reply.error.message and "many" not in reply.error.message


async def test_health_and_metrics_are_open_and_reflection_is_not(served):
    listening, channel = served
    check = health_pb2.HealthCheckRequest(service="crewline.v1.AgentService")
    assert (
        await health_pb2_grpc.HealthStub(channel).Check(check)
    ).status == health_pb2.HealthCheckResponse.SERVING
    await execute(channel, request())
    with urllib.request.urlopen(listening.metrics_url) as page:
        assert b'crewline_skill_attempts_total{agent="edge",outcome="completed",skill="echo"}' in page.read()
    reflect = reflection_pb2_grpc.ServerReflectionStub(channel).ServerReflectionInfo
    listing = [reflection_pb2.ServerReflectionRequest(list_services="")]
    (answer,) = [x async for x in reflect(iter(listing), metadata=TOKEN)]
    assert "crewline.v1.AgentService" in [service.name for service in answer.list_services_response.service]
    assert await reflect(iter(listing)).code() == grpc.StatusCode.UNAUTHENTICATED


async def test_a_server_refuses_to_listen_beyond_loopback_without_tls_or_on_a_taken_port(served):
    for listen, words in [
        ("0.0.0.0:0", "needs TLS"),
        (served[0].address, "port is taken"),
        ("7420", "host:port"),
    ]:
        with pytest.raises(errors.ConfigurationError, match=words):
            async with serve([], Settings(), token="t", listen=listen):
                pass


async def test_with_a_certificate_the_server_speaks_only_tls(tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(tmp_path / "ca")
    issued = authority.issue_cert("127.0.0.1")
    issued.private_key_pem.write_to_path(tmp_path / "key")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert")
    settings = Settings(tls_cert=tmp_path / "cert", tls_key=tmp_path / "key", tls_ca=tmp_path / "ca")
    async with serve(
        [agent_service(agent)], settings, token="the right token", metrics_port=None
    ) as listening:
        async with channels.open_channel(listening.address, settings) as channel:
            assert (await execute(channel, request()))[0].HasField("response")
        async with channels.open_channel(listening.address, Settings()) as channel:
            with pytest.raises(grpc.aio.AioRpcError):
                await execute(channel, request())
