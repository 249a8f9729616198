"""What HTTP callers see when the link to the orchestrator, the orchestrator or the gateway goes away."""

import asyncio
import random
import re
import zipfile
from io import BytesIO

import httpx
import pytest

from harness.gateways import Gateway, server_sent_events
from harness.links import Link
from harness.stacks import PUPPETS, Stack, eventually, step, without_the_crew

pytestmark = pytest.mark.wide

HOOK = """
[hooks.go]
verify = "secret"
secret_env = "GO_SECRET"
token_env = "GO_TOKEN"
workflow = "nap"
"""
SECRET = "a secret that is long enough"


@pytest.fixture
def stack(tmp_path, monkeypatch):
    stack = Stack(tmp_path, without_the_crew(PUPPETS) + HOOK)
    (stack.home / "workflows").mkdir()
    (stack.home / "workflows/nap.yaml").write_text("name: nap\nsteps: {one: {sleep: 1ms}}")
    for name, value in stack.environment.items():
        monkeypatch.setenv(name, value)
    yield stack
    stack.close()


async def test_a_broken_link_loses_no_event_repeats_no_command_and_fakes_no_download(stack, tmp_path):
    (folder := tmp_path / "files").mkdir()
    (folder / "noise").write_bytes(random.Random(1).randbytes(64 * 2**20))
    async with stack.client() as client:
        snapshot_id = (await client.upload(folder)).snapshot_id
        async with Link(stack.info["address"]) as link:
            gateway = Gateway(stack, CREWLINE_ADDRESS=link.address)
            await asyncio.to_thread(gateway.start)
            try:
                async with gateway.http(stack.token) as http:
                    await start_with_a_lost_answer(http, client, link, stack)
                    for path in (".zip", "/files/noise"):
                        await break_a_download(http, link, f"/snapshots/{snapshot_id}{path}")
                    await leave_a_stream(http, client, stack)
                    await outlast_a_long_outage(http, client, link, stack)
            finally:
                gateway.__exit__()


async def start_with_a_lost_answer(http, client, link, stack):
    runs = "/crewline.v1.OrchestratorService"
    await http.post(f"{runs}/GetCaller", json={})
    job = {"skill": "a/do", "parameters": {"script": [["wait", "gate"]]}}
    starting = asyncio.create_task(http.post(f"{runs}/StartRun?plain", json={"job": job, "wait": "30s"}))
    await stack.reached(None, "gate")
    link.cut()
    stack.open("gate")
    assert [(await starting).json()["run"]["runId"]] == [x.run_id async for x in client.runs()]


async def break_a_download(http, link, address):
    received = BytesIO()
    with pytest.raises(httpx.RemoteProtocolError):
        async with http.stream("GET", address) as response:
            link.cut()
            async for piece in response.aiter_bytes():
                received.write(piece)
    assert not zipfile.is_zipfile(received)


async def leave_a_stream(http, client, stack):
    def watches_ended():
        text = httpx.get(stack.info["metrics_url"], trust_env=False).text
        return sum(map(float, re.findall(r"(?m)^crewline_rpc_calls_total{.*WatchRun.*} (\S+)", text)))

    run = await client.start(stack.job({"one": {"approval": "Go?"}}))
    before = watches_ended()
    async with http.stream("GET", f"/runs/{run.run_id}/events") as response:
        events = server_sent_events(response)
        await anext(events)
        await events.aclose()
    # One checked the request, and one followed the run.
    await eventually(lambda: watches_ended() == before + 2)


async def outlast_a_long_outage(http, client, link, stack):
    run = await client.start(stack.job({"one": {"wait_for": "go"}}))
    address = f"/runs/{run.run_id}/events"
    async with http.stream("GET", address) as response:
        link.accept = lambda near: near.transport.abort()
        link.cut()
        await client.signal(run.run_id, "go")
        # So that the open stream runs out of the connection's patience before these two requests do.
        await asyncio.sleep(1)
        new, resumed = await asyncio.gather(
            http.get(address), http.get(address, headers={"last-event-id": "1"})
        )
        del link.accept
        seen = [int(x["id"]) async for x in server_sent_events(response)]
    assert seen == [x.sequence async for x in client.events(run.run_id)]
    assert (new.status_code, resumed.status_code) == (503, 200)
    assert [x["data"]["code"] async for x in server_sent_events(resumed)] == ["unavailable"]


async def test_events_and_hooks_carry_on_through_restarts(stack):
    token = stack.cli("token", "add", "hook", "--role", "run").stdout.strip()
    delivery = {"authorization": f"Bearer {SECRET}", "idempotency-key": "a"}
    with Gateway(stack, GO_SECRET=SECRET, GO_TOKEN=token) as gateway:
        async with stack.client() as client, gateway.http() as http:
            first = (await http.post("/hooks/go", headers=delivery)).json()["runId"]
            run = await client.start(stack.job({"one": step(["log", "here"], ["wait", "gate"])}))
            seen = []
            async with http.stream("GET", f"/runs/{run.run_id}/events?type=log&type=run_state") as response:
                async for event in server_sent_events(response):
                    seen.append(int(event["id"]))
                    if event["data"]["type"] == "log" and not (stack.home / "gates/gate").exists():
                        stack.kill()
                        stack.open("gate")
            assert seen == [x.sequence async for x in client.events(run.run_id, types=["log", "run_state"])]
            gateway.stop()
            gateway.start()
            assert (await http.post("/hooks/go", headers=delivery)).json() == {"runId": first}
