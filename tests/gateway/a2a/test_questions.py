"""Questions, approvals and other pauses."""

import asyncio

import pytest
from a2a.client import A2AClientError
from a2a.utils.errors import InvalidParamsError, UnsupportedOperationError

from harness.a2a_clients import a2a_client, message, result, script, state, told
from harness.stacks import step


def questions(task):
    assert state(task) == "INPUT_REQUIRED", task
    return {x["text"]: x["id"] for x in told(task)[1]["questions"]}


async def test_a_question_and_an_approval_are_answered_by_follow_ups(each_peer, gateway):
    task = await each_peer.send(script(["ask", "How many?"], ["approve", "Ship them?"]))
    text, data = told(task)
    assert text.startswith("How many?") and text.endswith(f"{gateway.url}/runs/{task.id}")
    assert data["questions"][0]["schema"]["type"] == "integer"
    with pytest.raises(InvalidParamsError, match="integer"):
        await each_peer.send(message("a few", task=task.id))
    with pytest.raises(InvalidParamsError, match="contextId"):
        await each_peer.send(message("3", task=task.id, context="another"))

    assert list(questions(await each_peer.send(message("3", task=task.id)))) == ["Ship them?"]
    yes = message(" Yes.", task=task.id, context=task.context_id)
    assert result(await each_peer.send(yes)) == [3]
    assert result(await each_peer.send(yes)) == [3]
    with pytest.raises(UnsupportedOperationError, match="has ended"):
        await each_peer.send(message("yes", task=task.id))


async def test_an_approval_needs_a_plain_yes_or_no(peer, stack):
    task = await peer.send(script(["approve", "Delete it?"], ["note", "deleted"]))
    for parts in (
        ["yes, but not yet"],
        ["yes?"],
        ["ok"],
        ["yes", "no"],
        [1],
        [{"approved": "no"}],
        [{"approved": True, "if": 1}],
    ):
        with pytest.raises(InvalidParamsError):
            await peer.send(message(*parts, task=task.id))
    rejected = await peer.send(message({"approved": False, "comment": "Too soon"}, task=task.id))
    assert told(rejected)[1]["error"]["code"] == "APPROVAL_REJECTED" and "Too soon" in told(rejected)[0]
    assert stack.labels(task.id) == []


@pytest.mark.parametrize(
    ("transport", "refusal"), [("JSONRPC", "403"), ("HTTP+JSON", "403"), ("GRPC", "PERMISSION_DENIED")]
)
@pytest.mark.wide
async def test_only_a_token_with_the_role_answers(gateway, transport, refusal):
    async with (
        a2a_client(gateway, transport, gateway.token("run")) as starter,
        a2a_client(gateway, transport, gateway.token("approve")) as approver,
    ):
        task = await starter.send(script(["approve", "Pay?"], value="paid"))
        with pytest.raises(A2AClientError, match=refusal):
            await starter.send(message("yes", task=task.id))
        with pytest.raises(A2AClientError, match=refusal):
            await approver.send(script())
        with pytest.raises(A2AClientError, match=refusal):
            await approver.cancel(task.id)
        assert result(await approver.send(message(True, task=task.id))) == "paid"


@pytest.mark.parametrize("in_child", [False, True])
async def test_a_repeated_yes_does_not_approve_the_next_question(peer, add_workflow, in_child):
    first = {"approval": "First?"}
    if in_child:
        first = {"workflow": add_workflow({"gate": first})}
    name = add_workflow({"first": first, "second": {"needs": ["first"], "approval": "Second?"}})
    task = await peer.send(message({}, skill=name))
    assert list(questions(task)) == ["First?"]
    yes = message("yes", task=task.id)
    for reply in [*await asyncio.gather(peer.send(yes), peer.send(yes)), await peer.send(yes)]:
        assert list(questions(reply)) == ["Second?"]
    assert state(await peer.send(message("yes", task=task.id))) == "COMPLETED"


async def test_a_late_yes_does_not_approve_a_question_that_its_sender_has_not_seen(peer, gateway):
    task = await peer.send(script(["approve", "Test?"], ["approve", "Deploy?"]))
    async with a2a_client(gateway, "JSONRPC", gateway.token("approve")) as colleague:
        now = await colleague.send(message("yes", task=task.id))
    with pytest.raises(InvalidParamsError, match=r"gone on to another question.*Deploy"):
        await peer.send(message("yes", task=task.id))
    with pytest.raises(InvalidParamsError, match="not asking"):
        await peer.send(message("yes", task=task.id, question=questions(task)["Test?"]))
    assert (
        state(await peer.send(message("yes", task=task.id, question=questions(now)["Deploy?"])))
        == "COMPLETED"
    )


async def test_one_of_several_questions_must_be_named(peer, add_workflow):
    steps = {
        "code": {"ask": "Code?", "schema": {"type": "string"}},
        "price": {"ask": "Price?", "schema": {"type": "number"}},
    }
    task = await peer.send(
        message(
            {}, skill=add_workflow(steps, output=["${{ steps.code.result }}", "${{ steps.price.result }}"])
        )
    )
    with pytest.raises(InvalidParamsError, match="several"):
        await peer.send(message("12", task=task.id))
    task = await peer.send(message("12", task=task.id, question=questions(task)["Code?"]))
    assert list(questions(task)) == ["Price?"]
    assert result(await peer.send(message("12", task=task.id))) == ["12", 12]


@pytest.mark.wide
async def test_other_pauses_say_why_and_link_to_the_console(peer, client, gateway, add_workflow):
    held = await peer.send(message({}, skill=add_workflow({"s": step(["fail"])}, on_failure="pause")))
    costly = await peer.send(script(["spend", 2_000_000]))
    asleep = await peer.send(script(["nap", 600]), return_immediately=True)
    await client.pause(asleep.id)
    await client.wait(asleep.id)
    for task, kind, words in (
        (held, "repair", "BROKEN"),
        (costly, "budget", "2,000,000"),
        (await peer.get(asleep.id), "resume", "resumed"),
    ):
        text, data = told(task)
        assert (state(task), data["paused"], data["console"]) == (
            "INPUT_REQUIRED",
            kind,
            f"{gateway.url}/runs/{task.id}",
        )
        assert words in text and text.endswith(data["console"])
        with pytest.raises(UnsupportedOperationError, match="not asking anything"):
            await peer.send(message("yes", task=task.id))
        assert state(await peer.cancel(task.id)) == "CANCELED"
