"""What a message runs, and what comes back."""

import asyncio
import json

import pytest
from a2a.client import A2AClientError
from a2a.types import Part
from a2a.utils.errors import (
    ContentTypeNotSupportedError,
    InvalidParamsError,
    PushNotificationNotSupportedError,
)

from harness.a2a_clients import a2a_client, artifact, message, result, script, state, told, value_of
from harness.stacks import step, unique


def as_json_text(value):
    return Part(text=json.dumps(value), media_type="application/json")


async def test_a_message_runs_a_skill_and_gets_its_result_files_and_gaps(each_peer, stack):
    files = [
        Part(raw=b"kept", filename="in/a.txt"),
        Part(raw=b"old", filename="b.txt"),
        Part(raw=b"?", media_type="image/png"),
    ]
    actions = ["read"], ["write", "out/c.txt", "new"], ["delete", "b.txt"], ["gap", "Nothing was checked."]
    task = await each_peer.send(script(*actions, files=files))

    assert result(task) == {"in/a.txt": "kept", "b.txt": "old", "part-4.png": "?"}
    assert list(artifact(task, "files").parts) == [
        Part(raw=b"new", filename="out/c.txt", media_type="text/plain")
    ]
    assert value_of(artifact(task, "removed-files").parts[0]) == ["b.txt"]
    [gap] = value_of(artifact(task, "gaps").parts[0])
    assert "Nothing was checked." in gap and gap in told(task)[0]
    assert (await each_peer.get(task.id)).artifacts == task.artifacts
    async with stack.client() as client:
        assert (await client.get(task.id)).workflow == "a/do"


@pytest.mark.wide
async def test_a_large_file_comes_as_a_link_that_the_token_opens(peer, http):
    task = await peer.send(script(["write", "big #1.csv", "x" * 1_100_000], ["write", "small", "y"]))
    big, small = artifact(task, "files").parts
    assert (small.raw, big.filename, big.media_type) == (b"y", "big #1.csv", "text/csv")
    assert (await http.get(big.url)).text == "x" * 1_100_000


async def test_a_failure_is_a_failed_task_with_its_code(peer):
    task = await peer.send(script(["fail", "NO_STOCK"]))
    text, data = told(task)
    assert (state(task), data["error"]["code"], data["error"]["details"]) == ("FAILED", "NO_STOCK", {"n": 1})
    assert text == "NO_STOCK: NO_STOCK on purpose\nTry less." and not task.artifacts


async def test_integers_are_never_changed_by_doubles(each_peer):
    task = await each_peer.send(message({"file": "a.py", "depth": 3.0}, skill="a/code-review"))
    assert result(task)["depth"] == 3
    signed = await each_peer.send(script(["sign", "f"], value=[2**53 - 1, 7, 0.5]))
    assert result(signed) == "f([9007199254740991, 7, 0.5])"
    with pytest.raises(InvalidParamsError, match=r"(?s)parameters.value\[0\].*2\^53.*application/json"):
        await each_peer.send(script(value=[2**53 + 1]))
    exact = await each_peer.send(message(as_json_text({"value": {"id": 2**53 + 1}}), skill="a/do"))
    assert list(artifact(exact, "result").parts) == [
        Part(text='{"id":9007199254740993}', media_type="application/json")
    ]


@pytest.mark.wide
@pytest.mark.parametrize("depth", [24, 25, 60])
async def test_a_deep_result_reaches_a_grpc_client(gateway, depth):
    value = json.loads('{"a":' * depth + "1" + "}" * depth)
    async with a2a_client(gateway, "GRPC") as peer:
        task = await peer.send(message(as_json_text({"value": value}), skill="a/do"))
        listed = (await peer.list(context_id=task.context_id, include_artifacts=True)).tasks[0]
    assert result(listed) == (value if depth < 25 else json.dumps(value, separators=(",", ":")))


@pytest.mark.wide
async def test_too_many_values_are_refused_and_fit_as_json_text(each_peer):
    many = list(range(50_001))
    with pytest.raises((InvalidParamsError, A2AClientError), match=r"50,000 values|400"):
        await each_peer.send(script(value=many))
    task = await each_peer.send(message(as_json_text({"value": [*many, '\\",[{']}), skill="a/do"))
    assert json.loads(result(task)) == [*many, '\\",[{']


@pytest.mark.wide
async def test_a_workflow_is_chosen_by_metadata_by_data_or_by_a_certain_sentence(peer, stack):
    name = "greet" + unique("x").replace("-", "")
    workflow = {"name": name, "inputs": {"who": {"type": "string"}}, "output": "${{ steps.s.result }}"}
    workflow["steps"] = {"s": step(["sign", "hello"], value="${{ inputs.who }}")}
    (stack.home / "workflows" / f"{name}.yaml").write_text(json.dumps(workflow))
    for asking in (
        message({"who": "Ada"}, skill=name),
        message("Ada", skill=name),
        message({"skill": name, "parameters": {"who": "Ada"}}),
        message(f"{name} who=Ada"),
        message(name, {"who": "Ada"}, skill="crewline.request"),
    ):
        task = await peer.send(asking)
        assert (result(task), len(task.artifacts)) == ("hello(Ada)", 1)

    with pytest.raises(InvalidParamsError, match=f"nothing was run.*Closest:.*{name}"):
        await peer.send(message(f"do not {name} who=Ada"))
    chatty = await peer.send(message("But not today.", {"who": "Ada"}, skill=name))
    assert "text was not used" in told(chatty)[0]


@pytest.mark.parametrize(
    ("asking", "error", "words"),
    [
        (message("hello there"), InvalidParamsError, "nothing was run"),
        (message({"value": 1}), InvalidParamsError, "names no skill"),
        (
            message("delete only the old ones", skill="a/do"),
            InvalidParamsError,
            "which parameter.*\n.*script, value",
        ),
        (message({}, skill="a/doo"), InvalidParamsError, "doo"),
        (message("text", skill="missing"), InvalidParamsError, "missing"),
        (message({}, skill=7), InvalidParamsError, "must be text"),
        (message({"depth": 1.5, "file": "a"}, skill="a/code-review"), InvalidParamsError, "depth"),
        (message([1], skill="a/do"), InvalidParamsError, "must hold an object"),
        (message({"value": 1}, {"value": 2}, skill="a/do"), InvalidParamsError, "two data parts"),
        (message(Part(), skill="a/do"), InvalidParamsError, "part 1 has no"),
        (message(skill="a/do"), InvalidParamsError, "at least one part"),
        (script(context="two\nlines"), InvalidParamsError, "contextId"),
        (script(files=[Part(raw=b"", filename="../up")]), InvalidParamsError, r"\.\./up"),
        (script(files=[Part(raw=b"", filename="a")] * 2), InvalidParamsError, "two files"),
    ],
)
async def test_an_unclear_or_wrong_message_runs_nothing(peer, asking, error, words):
    before = (await peer.list(page_size=1)).total_size
    with pytest.raises(error, match=words):
        await peer.send(asking)
    assert (await peer.list(page_size=1)).total_size == before


async def test_no_address_in_a_message_is_contacted(each_peer):
    contacts = []
    async with await asyncio.start_server(lambda *x: contacts.append(x), "127.0.0.1") as server:
        url = f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}/"
        with pytest.raises(ContentTypeNotSupportedError, match="does not fetch"):
            await each_peer.send(script(files=[Part(url=url)]))
        with pytest.raises(PushNotificationNotSupportedError):
            await each_peer.send(script(), task_push_notification_config={"url": url})
    assert contacts == []


async def test_a_repeated_message_gives_the_same_task(each_peer, stack):
    asking = script(["note", "once"], files=[Part(raw=b"1", filename="a")])
    sent = await asyncio.gather(*(each_peer.send(asking) for _ in range(3)))
    assert len({(x.id, x.context_id) for x in sent}) == 1
    assert stack.labels(sent[0].id) == ["once"]
    with pytest.raises(InvalidParamsError, match="already used"):
        await each_peer.send(script(["note", "other"], id=asking.message_id))


async def test_callers_share_neither_message_ids_nor_contexts(gateway, peer):
    context, first_id = unique("chat"), unique("message")
    recall = {"skill": "a/recall", "context": context}
    mine = await peer.send(script(["set_context", "project", "mine"], id=first_id, context=context))
    assert result(await peer.send(message({}, **recall))) == {"project": "mine"}
    async with a2a_client(gateway, "JSONRPC", gateway.token("run")) as other:
        with pytest.raises(InvalidParamsError, match="project"):
            await other.send(message({}, **recall))
        theirs = await other.send(script(id=first_id, context=context))
        assert [x.id for x in (await other.list(context_id=context)).tasks] == [theirs.id]
    assert theirs.id != mine.id and theirs.context_id == mine.context_id == context


async def test_a_context_that_the_gateway_made_can_be_continued(peer):
    first = await peer.send(script(["set_context", "project", "shop"]))
    second = await peer.send(message({}, skill="a/recall", context=first.context_id))
    assert result(second) == {"project": "shop"}
    assert (await peer.send(script())).context_id != first.context_id
