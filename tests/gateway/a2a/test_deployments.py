"""Restarts, a second gateway, TLS, a proxy, and the local gateway."""

import asyncio
import socket
import ssl
from contextlib import AsyncExitStack
from types import SimpleNamespace

import grpc
import httpx
import pytest
import trustme

from crewline.config.settings import Settings
from crewline.gateway.server import run_gateway
from crewline.protocol.errors import ConfigurationError
from harness.a2a_clients import TRANSPORTS, a2a_client, message, result, script, state
from harness.certificates import Volume, issue
from harness.gateways import Gateway
from harness.stacks import PUPPETS, free_port, without_the_crew

pytestmark = pytest.mark.wide

CARD = "/.well-known/agent-card.json"


async def test_tasks_outlive_the_orchestrator_and_the_gateway(new_stack):
    stack = new_stack(without_the_crew(PUPPETS))
    with Gateway(stack) as first, Gateway(stack) as second:
        async with AsyncExitStack() as opened:
            peers = [await opened.enter_async_context(a2a_client(first, x)) for x in TRANSPORTS]
            others = [await opened.enter_async_context(a2a_client(second, x)) for x in TRANSPORTS]
            actions = ["once", "first", [["note", "charged"]]], ["wait", "gate"], ["ask", "How many?"]
            messages = [script(*actions) for _ in peers]
            streams = [peer.stream(x) for peer, x in zip(peers, messages, strict=True)]
            tasks = [(await anext(x)).task for x in streams]
            for task in tasks:
                await stack.reached(task.id, "gate")

            stack.kill()
            stack.open("gate")
            for stream in streams:
                assert state([x async for x in stream][-1].status_update) == "INPUT_REQUIRED"

            first.stop()
            subscriptions = []
            for other, sent, task in zip(others, messages, tasks, strict=True):
                again = await other.send(sent)
                assert (again.id, again.context_id, state(again)) == (
                    task.id,
                    task.context_id,
                    "INPUT_REQUIRED",
                )
                subscriptions.append(other.subscribe(task.id))
                await anext(subscriptions[-1])

            # The clients go on with the card that they read before the restart.
            await asyncio.to_thread(first.start)
            for peer, task, subscription in zip(peers, tasks, subscriptions, strict=True):
                assert result(await peer.send(message("5", task=task.id))) == [5]
                assert state([x async for x in subscription][-1].status_update) == "COMPLETED"
                assert stack.labels(task.id).count("charged") == 1


def as_gateway(url, token, **options):
    return SimpleNamespace(
        url=url, token=lambda: token, http=lambda _: httpx.AsyncClient(trust_env=False, timeout=60, **options)
    )


async def test_with_tls_every_interface_uses_it(gateway, tmp_path):
    authority = trustme.CA()
    site, pem = Volume(tmp_path, issue(authority, "localhost")), authority.cert_pem.bytes()
    files = {"tls_cert": site.folder / "cert", "tls_key": site.folder / "key"}
    gateway.stack.cli("call", "a/do")
    settings = Settings(
        home=gateway.stack.home, address=gateway.stack.info["address"], a2a_grpc_port=0, **files
    )
    async with run_gateway(settings, "127.0.0.1:0", None) as running:
        url = running.url.replace("127.0.0.1", "localhost")
        secure = as_gateway(url, gateway.token(), verify=ssl.create_default_context(cadata=pem.decode()))
        for transport in TRANSPORTS:
            async with a2a_client(
                secure,
                transport,
                open_channel=lambda x: grpc.aio.secure_channel(x, grpc.ssl_channel_credentials(pem)),
            ) as peer:
                assert result(await peer.send(script(value=transport))) == transport
        async with a2a_client(secure, "GRPC") as plain:
            with pytest.raises(Exception, match="UNAVAILABLE"):
                await plain.send(script())


async def interfaces(tmp_path, host=None, **settings):
    async with (
        run_gateway(Settings(home=tmp_path, **settings), "127.0.0.1:0", None) as running,
        httpx.AsyncClient(trust_env=False, headers={"host": host} if host else {}) as http,
    ):
        return [x["url"] for x in (await http.get(running.url + CARD)).json()["supportedInterfaces"]]


async def test_behind_a_proxy_the_card_has_the_public_addresses(tmp_path):
    proxied = {"console_url": "https://crew.example", "a2a_grpc_port": 0}
    for host in ("crew.example", None):
        assert await interfaces(tmp_path, host=host, **proxied) == ["https://crew.example/a2a"] * 2
    assert (await interfaces(tmp_path, a2a_grpc_address="grpc.crew.example:443", **proxied))[
        2
    ] == "grpc.crew.example:443"


async def test_the_grpc_port_can_be_chosen_or_turned_off(tmp_path):
    port = free_port()
    with socket.create_server(("127.0.0.1", port)):
        assert len(await interfaces(tmp_path, a2a_grpc_port="off")) == 2
        with pytest.raises(ConfigurationError, match=f"{port}: the port is taken"):
            await interfaces(tmp_path, a2a_grpc_port=port)


async def test_the_local_gateway_speaks_grpc(new_stack):
    stack = new_stack(without_the_crew(PUPPETS))
    local = as_gateway(stack.json("console")["url"], stack.cli("token").stdout.strip())
    async with a2a_client(local, "GRPC") as peer:
        assert peer.card.supported_interfaces[2].url.startswith("127.0.0.1:")
        assert result(await peer.send(script(value="hello"))) == "hello"
