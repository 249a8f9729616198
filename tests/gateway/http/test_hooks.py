import asyncio
import base64
import hmac
import json
import time
from urllib.parse import urlencode

import pytest
import tomlkit

from harness.stacks import ended, unique

SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"
ECHO = """
name: hooked
inputs: {seen: {default: nothing}, count: {type: integer, default: 1}}
steps: {pause: {sleep: 1ms}}
"""
PUSH = {"verify": "github", "events": ["push", "create"], "with": {"seen": "${{ body }}"}}


class Hook:
    """A hook in the running gateway's crewline.toml, and its sender."""

    def __init__(self, gateway, http, client):
        self.gateway, self.http, self.client, self.name = gateway, http, client, unique("hook")
        self.file = gateway.stack.home / "crewline.toml"
        self.original = self.file.read_text()
        self.secret_file, self.token_file = (
            self.file.with_name(f"{self.name}.{x}") for x in ("secret", "token")
        )
        self.secret_file.write_text(f"{SECRET}\r\n")
        self.token_file.write_text(gateway.token("run"))

    def declare(self, table):
        files = {"secret_file": self.secret_file.name, "token_file": self.token_file.name}
        action = {} if "signal" in table else {"workflow": "hooked"}
        self.file.write_text(self.original + tomlkit.dumps({"hooks": {self.name: files | action | table}}))

    async def post(self, body, headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        return await self.http.post(f"/hooks/{self.name}", content=content, headers=headers)

    async def from_github(self, body, event="push", delivery="1", secret=SECRET, **headers):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        signature = hmac.digest(secret.encode(), content, "sha256").hex()
        headers |= {"x-github-event": event, "x-github-delivery": delivery}
        return await self.post(content, {"x-hub-signature-256": f"sha256={signature}", **headers})

    async def with_secret(self, body, **headers):
        return await self.post(body, {"authorization": f"Bearer {SECRET}", **headers})

    async def inputs(self):
        """Of each run that it has started, oldest first."""
        runs = [await self.client.get(x.run_id) async for x in self.client.runs(labels={"hook": self.name})]
        return [x.inputs for x in reversed(runs)]


@pytest.fixture
async def hook(gateway, stack):
    (workflow := stack.home / "workflows/hooked.yaml").write_text(ECHO)
    async with gateway.http("") as http, stack.client() as client:
        # A client that first connected after crewline.toml had been edited would replace the stack.
        await client.workflows()
        hook = Hook(gateway, http, client)
        yield hook
        hook.file.write_text(hook.original)
        workflow.unlink()
    assert SECRET not in gateway.log.read_text()


async def test_a_delivery_starts_a_workflow_as_the_hooks_token(hook):
    labels = {
        "number": "${{ body.number }}",
        "event": "${{ headers.x_github_event }}",
        "no": "${{ body.no }}",
    }
    hook.declare(PUSH | {"with": {"seen": "${{ body.title }}", "count": "${{ body.no }}"}, "labels": labels})
    response = await hook.from_github({"title": "${{ headers }}", "number": 7})
    run = await hook.client.get(response.json()["runId"])
    assert (run.inputs, run.started_by) == ({"seen": "${{ headers }}", "count": 1}, "run")
    assert run.labels == {"number": "7", "event": "push", "hook": hook.name, "delivery": "1"}


async def test_a_delivery_that_proves_nothing_starts_nothing(hook):
    hook.declare(PUSH)
    assert (await hook.from_github({}, secret="another")).status_code == 401
    assert (await hook.with_secret({})).status_code == 401
    hook.declare({"verify": "secret", "header": "X-Gitlab-Token"})
    for headers in (
        {},
        {"x-gitlab-token": SECRET[:-1]},
        {"x-gitlab-token": b"\xff"},
        {"authorization": SECRET},
    ):
        assert (await hook.post({}, headers)).status_code == 401
    assert (await hook.http.post("/hooks/none", json={})).status_code == 404
    assert await hook.inputs() == []
    assert "runId" in (await hook.post({}, {"x-gitlab-token": SECRET})).json()


async def test_pings_and_filtered_events_are_acknowledged_and_ignored(hook):
    hook.declare(PUSH | {"if": "${{ body.ref == 'main' }}"})
    for body, event in [({"ref": "main"}, "ping"), ({"ref": "other"}, "push"), ([], "push")]:
        response = await hook.from_github(body, event)
        assert (response.status_code, list(response.json())) == (200, ["ignored"])
    await hook.from_github({"ref": "main"})
    assert [x["seen"] for x in await hook.inputs()] == [{"ref": "main"}]


async def test_repeats_count_once_at_the_same_time_and_after_an_edit(hook):
    hook.declare(PUSH)
    answers = await asyncio.gather(*(hook.from_github({"n": 1}) for _ in range(8)))
    assert len({x.json()["runId"] for x in answers}) == 1
    hook.declare(PUSH | {"with": {"seen": "edited"}})
    assert "ignored" in (await hook.from_github({"n": 1})).json()
    await hook.from_github({"n": 1}, "create")
    await hook.from_github({"n": 2})
    assert [x["seen"] for x in await hook.inputs()] == [{"n": 1}, "edited", "edited"]


async def test_equal_bodies_are_distinct_events_unless_the_hook_names_an_id_in_the_body(hook):
    hook.declare(PUSH)
    first, again, second = [(await hook.from_github({}, delivery=x)).json()["runId"] for x in "112"]
    assert first == again != second
    hook.declare(PUSH | {"id": "${{ body.n }}"})
    await hook.from_github({"n": 1})
    assert "repeats an earlier" in (await hook.from_github({"n": 1}, delivery="2")).json()["ignored"]
    assert (await hook.from_github({})).status_code == 400
    hook.declare({"verify": "secret"})
    keys = [{}, {}, {"idempotency-key": "a"}, {"idempotency-key": "a"}]
    runs = [(await hook.with_secret(b"", **x)).json()["runId"] for x in keys]
    assert (len(set(runs)), runs[2]) == (3, runs[3])


async def test_a_signed_id_cannot_be_replaced_by_another_header(hook):
    hook.declare({"verify": "standard"})
    now = str(int(time.time()))
    digest = hmac.digest(base64.b64decode(SECRET[6:]), f"a.{now}.{{}}".encode(), "sha256")
    signed = {
        "webhook-id": "a",
        "webhook-timestamp": now,
        "webhook-signature": b"v1," + base64.b64encode(digest),
    }
    for more in ([], [("webhook-id", "b")], [("webhook_id", "c")]):
        assert (await hook.post({}, [*signed.items(), *more])).status_code == 200
    assert len(await hook.inputs()) == 1


async def test_stripes_retry_counts_once_and_an_old_signature_not_at_all(hook):
    async def send(age, **body):
        then, text = int(time.time()) - age, json.dumps(body)
        signature = hmac.digest(SECRET.encode(), f"{then}.{text}".encode(), "sha256").hex()
        return (await hook.post(text.encode(), {"stripe-signature": f"t={then},v1={signature}"})).status_code

    hook.declare({"verify": "stripe", "events": ["paid"], "with": {"seen": "${{ body }}"}})
    assert [await send(n, id="a", type="paid", pending_webhooks=n) for n in (2, 1)] == [200, 200]
    assert await send(400, id="b", type="paid") == 401
    assert [x["seen"]["pending_webhooks"] for x in await hook.inputs()] == [2]


async def test_slack_gets_its_challenge_back_and_a_command_starts_a_run(hook):
    async def send(text, kind):
        now = str(int(time.time()))
        signature = hmac.digest(SECRET.encode(), f"v0:{now}:{text}".encode(), "sha256").hex()
        headers = {"x-slack-signature": f"v0={signature}", "x-slack-request-timestamp": now}
        return (await hook.post(text.encode(), headers | {"content-type": f"application/{kind}"})).text

    inputs = {"seen": "${{ keys(body) }}", "count": "${{ body.text }}"}
    hook.declare({"verify": "slack", "events": ["/ship"], "with": inputs})
    assert await send('{"type": "url_verification", "challenge": "c"}', "json") == '{"challenge":"c"}'
    assert await send("token=old&command=%2Fship&text=3", "x-www-form-urlencoded") == ""
    assert await hook.inputs() == [{"seen": ["command", "text"], "count": 3}]


@pytest.mark.parametrize(
    ("content_type", "body", "seen"),
    [
        ("application/x-www-form-urlencoded", urlencode({"payload": '{"a": "é"}'}), {"a": "é"}),
        (
            "application/x-www-form-urlencoded",
            "a=1&a=2&b=%C3%A9+x&c=",
            {"a": ["1", "2"], "b": "é x", "c": ""},
        ),
        ("application/x-www-form-urlencoded", '{"a": "b=c"}', {"a": "b=c"}),
        ("application/cloudevents+json", "\ufeff[9007199254740993]", [2**53 + 1]),
        ("text/plain", "disk full", "disk full"),
    ],
)
async def test_a_body_is_read_as_its_sender_meant_it(hook, content_type, body, seen):
    hook.declare(PUSH)
    await hook.from_github(body.encode(), **{"content-type": content_type})
    assert [x["seen"] for x in await hook.inputs()] == [seen]


async def test_no_secret_or_signature_reaches_a_run(hook):
    hook.declare({"verify": "secret", "header": "x-pass", "with": {"seen": "${{ @ }}"}})
    headers = {"x-pass": SECRET, "x-copy": SECRET, "x-hub-signature": "a", "cookie": "a=b", "x-shop": "kept"}
    await hook.post({"key": SECRET}, headers)
    ((seen, _),) = [x.values() for x in await hook.inputs()]
    assert [x for x in seen["headers"] if x.startswith(("x_", "cookie"))] == ["x_shop"]
    assert seen["body"] == {"key": "***"}


async def test_a_signal_finds_its_run_by_labels_or_id_and_is_given_once(hook, stack):
    order = unique("order")
    labels = {"order": "${{ body.order }}"}
    hook.declare({"verify": "secret", "signal": "paid", "labels": labels, "id": "${{ body.sum }}"})
    early = await hook.with_secret({"order": order, "sum": 1})
    assert (early.status_code, early.headers["retry-after"]) == (503, "10")
    steps = {"first": {"wait_for": "paid"}, "second": {"needs": ["first"], "wait_for": "paid"}}
    run_id = (await hook.client.start(stack.job(steps, labels={"order": order}))).run_id
    assert (await hook.with_secret({"sum": 1})).status_code == 400
    for amount in (1, 1, 2, 2):
        assert (await hook.with_secret({"order": order, "sum": amount})).json() == {"runId": run_id}
    assert [x.result["sum"] for x in (await ended(hook.client, run_id)).steps] == [1, 2]

    hook.declare({"verify": "secret", "signal": "paid", "run": "${{ body.run }}", "value": "${{ body.sum }}"})
    assert "ignored" in (await hook.with_secret({"run": run_id, "sum": 3})).json()
    run_id = (await hook.client.start(stack.job({"first": {"wait_for": "paid"}}))).run_id
    await hook.with_secret({"run": run_id, "sum": 3})
    assert (await ended(hook.client, run_id)).steps[0].result == 3


async def test_a_sender_is_asked_to_retry_only_what_can_be_mended(hook, gateway, stack):
    async def status(body=b'{"n": 2}'):
        return (await hook.with_secret(body, **{"idempotency-key": "a"})).status_code

    table = {"verify": "secret", "with": {"count": "${{ body.n }}"}}
    hook.declare(table)
    assert [await status(x) for x in (b'{"n": "two"}', b"{broken", b"\xff\xff\xff")] == [400] * 3
    (stack.home / "workflows/broken.yaml").write_text("steps: 1")
    for change in ({"workflow": "missing"}, {"workflow": "broken"}, {"secret_file": "no"}, {"wiht": {}}):
        hook.declare(table | change)
        assert await status() == 503
    (stack.home / "workflows/broken.yaml").unlink()
    assert f"hooks.{hook.name}.wiht: unknown key" in gateway.log.read_text()
    hook.declare(table)
    for token in ("removed", gateway.token("read")):
        hook.token_file.write_text(token)
        assert await status() == 503
    hook.token_file.write_text(gateway.token("run"))
    assert await status() == 200
    hook.file.write_text(hook.original)
    assert await status() == 404
    assert [x["count"] for x in await hook.inputs()] == [2]
