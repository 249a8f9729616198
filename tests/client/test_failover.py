"""One name for several replicas of the orchestrator."""

import asyncio
import json
from contextlib import AsyncExitStack

import pytest

from crewline.client import Client, Job
from crewline.config.settings import Settings
from crewline.server import serve
from crewline.transport import channels
from harness.names import Names, next_line
from harness.replicas import TOKEN, Replicas
from harness.scripted import Scripted
from harness.series import Series
from harness.stacks import eventually, free_port


@pytest.mark.wide
async def test_a_watch_moves_to_a_replica_that_was_added_after_it_began(new_stack):
    stack, port, name = new_stack(), free_port(), "orchestrator.crewline.test"
    names, first, second = Names(stack), Scripted(), Scripted()
    names.point(name, "127.0.0.2")

    def serving(replica, host):
        settings = Settings(drain_seconds=0)
        return serve([replica.service], settings, token="t", listen=f"{host}:{port}", metrics_port=None)

    remote = {"CREWLINE_ADDRESS": f"{name}:{port}", "CREWLINE_TOKEN": "t", "CREWLINE_MESH_TLS": "true"}
    async with AsyncExitStack() as leaving, serving(second, "127.0.0.3"):
        await leaving.enter_async_context(serving(first, "127.0.0.2"))
        with names.command("runs", "watch", "run", "--json", **remote) as watch:
            first.emit(1)
            assert json.loads(await next_line(watch))["sequence"] == 1
            names.point(name, "127.0.0.3")
            await leaving.aclose()
            await eventually(lambda: "WatchRun" in second.calls or watch.poll() is not None)
            second.emit(2)
            assert json.loads(await next_line(watch))["sequence"] == 2


@pytest.mark.wide
async def test_a_client_leaves_an_orchestrator_that_freezes_under_its_watch(
    tmp_path, postgres_url, monkeypatch
):
    def calls(server):
        return Series(f"http://127.0.0.1:{server.metrics_port}/metrics").total("rpc_calls_total")

    async with Replicas(
        tmp_path, 2, CREWLINE_DATABASE_URL=postgres_url, CREWLINE_LEASE_SECONDS="3"
    ) as replicas:
        monkeypatch.setenv("CREWLINE_KEEPALIVE_SECONDS", "1")
        monkeypatch.setattr(channels, "endpoints", lambda _: [x.address for x in replicas.orchestrators])
        async with Client("localhost:1", token=TOKEN) as client:
            run = await client.start(Job("a/do", {"script": [["wait", "gate"]]}))
            waiting = asyncio.create_task(client.wait(run.run_id))
            await replicas.reached(run.run_id, "gate")
            (in_use,) = filter(calls, replicas.orchestrators)
            in_use.freeze()
            replicas.open("gate")
            assert (await asyncio.wait_for(waiting, 60)).state == "COMPLETED"
            assert await client.call("a/do", {"value": 1}) == 1
