"""Reading, listing, following and cancelling tasks."""

import asyncio
import re

import pytest
from a2a.types import TaskState
from a2a.utils.errors import (
    InvalidParamsError,
    TaskNotCancelableError,
    TaskNotFoundError,
    UnsupportedOperationError,
)

from harness.a2a_clients import message, script, state, told, value_of
from harness.stacks import unique


def statuses(updates, event=None):
    found = [x.status_update for x in updates if x.HasField("status_update")]
    return [x for x in found if event is None or dict(x.status.message.metadata).get("event") == event]


async def test_a_stream_has_the_task_its_progress_its_text_its_result_and_its_end(each_peer, stack):
    gate, updates = unique("gate"), []
    actions = (
        ["progress", 40, "Reading"],
        ["partial", {"rows": 2}],
        ["wait", gate],
        ["stream_words", "one ", "two ", "three"],
    )
    async for update in each_peer.stream(script(*actions, value="done")):
        updates.append(update)
        stack.open(gate)

    assert updates[0].HasField("task")
    reading, partial = statuses(updates, "skill_progress")
    assert (told(reading), reading.status.message.metadata["percent"]) == (["Reading"], 40)
    assert told(partial)[1] == {"rows": 2}
    assert "".join(told(x)[0] for x in statuses(updates, "text_written")) == "one two three"
    assert value_of(updates[-2].artifact_update.artifact.parts[0]) == "done"
    assert [state(x) for x in statuses(updates)][-2:] == ["WORKING", "COMPLETED"]


async def test_a_sender_s_stream_ends_at_a_question_and_a_subscriber_s_at_the_end(each_peer, stack):
    gate = unique("gate")
    sending = each_peer.stream(script(["wait", gate], ["ask", "How many?"]))
    task = (await anext(sending)).task
    await stack.reached(task.id, gate)
    following = each_peer.subscribe(task.id)
    assert state((await anext(following)).task) == "WORKING"
    stack.open(gate)
    asked = statuses([x async for x in sending])[-1]
    assert state(asked) == "INPUT_REQUIRED" and told(asked)[0].startswith("How many?")
    assert await anext(x async for x in following if state(x.status_update) == "INPUT_REQUIRED") is not None

    answered = [x async for x in each_peer.stream(message(4, task=task.id))]
    assert "COMPLETED" in (state(answered[-1].task), state(answered[-1].status_update))
    *_, last_artifact, end = [x async for x in following]
    assert (value_of(last_artifact.artifact_update.artifact.parts[0]), state(end.status_update)) == (
        [4],
        "COMPLETED",
    )
    with pytest.raises(UnsupportedOperationError):
        await anext(each_peer.subscribe(task.id))


@pytest.mark.wide
async def test_a_subscriber_that_races_with_the_end_never_misses_it(peer):
    async def race(delay):
        task = await peer.send(script(["sleep", delay], value=1), return_immediately=True)
        try:
            return state([x async for x in peer.subscribe(task.id)][-1].status_update)
        except UnsupportedOperationError:
            return state(await peer.get(task.id))

    assert set(await asyncio.gather(*(race(x / 100) for x in range(12)))) == {"COMPLETED"}


async def test_cancel_stops_the_work(each_peer, stack):
    gate = unique("gate")
    task = await each_peer.send(script(["wait", gate]), return_immediately=True)
    assert state(task) in ("SUBMITTED", "WORKING")
    await stack.reached(task.id, gate)
    following = each_peer.subscribe(task.id)
    await anext(following)
    await each_peer.cancel(task.id)
    await stack.reached(task.id, f"{gate} cut")
    assert state([x async for x in following][-1].status_update) == "CANCELED"
    with pytest.raises(TaskNotCancelableError):
        await each_peer.cancel(task.id)


async def test_an_unknown_task_is_not_found(each_peer):
    for call in (
        each_peer.get("none"),
        each_peer.cancel("none"),
        anext(each_peer.subscribe("none")),
        each_peer.send(message("yes", task="none")),
    ):
        with pytest.raises(TaskNotFoundError):
            await call


async def test_tasks_are_listed_by_their_last_change_with_filters_and_pages(each_peer):
    context = unique("chat")
    asking = await each_peer.send(script(["ask", "A?"], ["ask", "B?"], context=context))
    done = await each_peer.send(script(value=1, context=context))
    failed = await each_peer.send(script(["fail"], context=context))
    await each_peer.send(message(1, task=asking.id))

    first = await each_peer.list(context_id=context, page_size=2)
    second = await each_peer.list(context_id=context, page_size=2, page_token=first.next_page_token)
    assert [x.id for x in (*first.tasks, *second.tasks)] == [asking.id, failed.id, done.id]
    assert (first.total_size, second.total_size, second.next_page_token) == (3, 3, "")
    assert told(first.tasks[0])[0].startswith("B?") and not second.tasks[0].artifacts
    completed = await each_peer.list(
        context_id=context, status=TaskState.TASK_STATE_COMPLETED, include_artifacts=True
    )
    assert [x.artifacts for x in completed.tasks] == [done.artifacts]
    recent = await each_peer.list(context_id=context, status_timestamp_after=failed.status.timestamp)
    assert [x.id for x in recent.tasks] == [asking.id, failed.id]
    assert not (await each_peer.list(status=TaskState.TASK_STATE_REJECTED)).tasks
    for bad in ({"page_token": "x"}, {"page_size": 101}):
        with pytest.raises(InvalidParamsError):
            await each_peer.list(**bad)
    await each_peer.cancel(asking.id)


@pytest.mark.wide
async def test_a_blocking_call_ends_when_its_client_leaves_and_the_run_goes_on(each_peer, stack, gateway):
    gate = unique("gate")
    asking = script(["wait", gate])
    task = await each_peer.send(asking, return_immediately=True)
    metrics = re.search(r"metrics at (http\S+/metrics)", gateway.log.read_text())[1]

    async def until_open_calls(count):
        async with gateway.http("") as http, asyncio.timeout(30):
            while f"crewline_http_requests_active {count}.0" not in (await http.get(metrics)).text:
                await asyncio.sleep(0.02)

    await until_open_calls(0)
    blocked = asyncio.create_task(each_peer.send(asking))
    await until_open_calls(1)
    blocked.cancel()
    await until_open_calls(0)
    stack.open(gate)
    assert state(await each_peer.send(asking)) == "COMPLETED" and (await each_peer.get(task.id)).id == task.id
