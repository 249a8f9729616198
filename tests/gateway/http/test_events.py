import asyncio

import pytest

from crewline.gateway.http import streaming
from harness.gateways import server_sent_events
from harness.stacks import eventually, step, unique


async def test_events_come_live_and_a_reconnect_after_the_end_is_told_to_stop(http, stack):
    gate, seen = unique("gate"), []
    async with stack.client() as client:
        run = await client.start(stack.job({"one": step(["log", "two\nlines\u2028"], ["wait", gate])}))
        address = f"/runs/{run.run_id}/events"
        async with http.stream("GET", address) as response:
            assert response.headers["content-type"] == "text/event-stream"
            async for event in server_sent_events(response):
                seen.append((int(event["id"]), event["data"]["type"], event["data"].get("message", "")))
                if event["data"]["type"] == "log":
                    stack.open(gate)
        assert seen == [(x.sequence, x.type, x.message) async for x in client.events(run.run_id)]

    async def ids(query, **headers):
        response = await http.get(address + query, headers=headers)
        return [int(x["id"]) async for x in server_sent_events(response)] or response.status_code

    last, log = len(seen), next(number for number, kind, _ in seen if kind == "log")
    assert await ids("?after=2") == list(range(3, last + 1))
    assert await ids("?after=1", **{"last-event-id": str(last - 1)}) == [last]
    assert await ids("", **{"last-event-id": str(last)}) == 204
    assert await ids("?type=log&step=one") == [log]
    assert await ids(f"?type=log&after={log}") == 204
    (ending,) = [x async for x in server_sent_events(await http.get(f"{address}?plain&after={last - 1}"))]
    assert ending["data"]["data"]["state"] == "COMPLETED"


async def test_a_stream_is_refused_with_a_status_before_it_starts(gateway, http, stack):
    async with stack.client() as client:
        address = f"/runs/{(await client.run(stack.job({'one': {'approval': 'Go?'}}))).run_id}/events"
    for query in ("?after=x", "?after=-1", "?type=lgo", "?afer=1", "?after=" + "9" * 30):
        assert (await http.get(address + query)).status_code == 400
    assert (await http.get("/runs/none/events")).status_code == 404
    assert (await http.head(address)).status_code == 200
    async with gateway.http("wrong") as stranger, gateway.signed_in() as browser:
        assert (await stranger.get(address)).status_code == 401
        assert "approval_requested" in (await browser.get(f"{address}?until_paused")).text


@pytest.mark.wide
async def test_a_stream_ends_when_its_token_is_removed(gateway, stack):
    name, token = gateway.new_token("read")
    async with stack.client() as client, gateway.http(token) as http:
        run = await client.run(stack.job({"one": {"approval": "Go?"}}))
        async with http.stream("GET", f"/runs/{run.run_id}/events") as response:
            stack.cli("token", "remove", name)
            *_, last = [x async for x in server_sent_events(response)]
    assert (last["event"], last["data"]["code"]) == ("error", "unauthenticated")


@pytest.mark.wide
async def test_an_event_source_gets_each_event_once_and_then_closes(gateway, stack, browser):
    async with stack.client() as client:
        run = await client.run(stack.job({"one": step()}))
    page = await browser.open(gateway, "/healthz")
    follow = """address => new Promise(resolve => {
        const source = new EventSource(address), ids = [];
        source.onmessage = event => ids.push(Number(event.lastEventId));
        source.onerror = () => source.readyState === EventSource.CLOSED && resolve(ids);
    })"""
    assert await page.evaluate(follow, f"/runs/{run.run_id}/events") == list(range(1, run.last_sequence + 1))


async def test_a_silent_stream_has_heartbeats_and_is_closed_when_its_reader_leaves(monkeypatch):
    monkeypatch.setattr(streaming, "HEARTBEAT_SECONDS", 0.01)
    sent, closed = [], []

    async def pieces():
        try:
            yield b"first"
            await asyncio.Event().wait()
        finally:
            closed.append(True)

    async def send(message):
        sent.append(message.get("body"))

    async def receive():
        await eventually(lambda: len(sent) >= 4)
        return {"type": "http.disconnect"}

    await streaming.Stream(pieces(), {}, b"beat")({"method": "GET"}, receive, send)
    assert (sent[:4], closed) == ([None, b"first", b"beat", b"beat"], [True])
