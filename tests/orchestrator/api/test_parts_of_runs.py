"""GetRun and WatchRun give only the steps and the events that were asked for."""

import asyncio
import itertools

import grpc
import pytest

from crewline.client import State
from crewline.v1 import orchestrator_pb2 as pb
from crewline.v1 import run_pb2
from harness.stacks import run_when, step, unique

# Values that look like parts of a step's stored record, and that PostgreSQL's JSON functions refuse.
LOOKALIKE = {"id": "gate", "parent_id": "each", "phase": "completed", "wait": {"x": "\0 100% _"}}


def pages(raw, run_id, **fields):
    request, found = pb.GetRunRequest(run_id=run_id, **fields), []
    while request.page_token or not found:
        reply = raw("GetRun", request)
        found.append(reply.run)
        request.page_token = reply.next_page_token
    return found


async def test_filters_combine_with_each_other_and_with_pages(stack, client, raw):
    gate = unique("never")
    steps = {
        "done": step(["call", "b/do"], value=LOOKALIKE),
        "each": step(value="${{ item }}", for_each=[LOOKALIKE] * 3),
        "each_2": step(["wait", gate], for_each=[LOOKALIKE] * 3, needs=["each", "done", "bad"]),
        "bad": step(["fail"], value=LOOKALIKE, optional=True),
        "gate": step(value=LOOKALIKE, approval="Go?"),
        "later": step(needs="gate"),
    }
    run_id = (await client.start(stack.job(steps, concurrency=2))).run_id
    await stack.reached(run_id, gate)
    await run_when(client, run_id, lambda run: run.step("each_2[1]").state is State.RUNNING)
    for ended in (False, True):
        whole = raw("GetRun", pb.GetRunRequest(run_id=run_id)).run.steps
        assert len({x.state for x in whole}) == (3 if ended else 5)
        choices = itertools.product(
            [[], ["each[1]", "nowhere", "gate", "each", "done/do"]],
            [None, "", "each", "each_2", "eac_", "done"],
            [[], *([x.wire] for x in State), [State.FAILED.wire, State.PAUSED.wire]],
        )
        for ids, parent, states in choices:
            expected = [
                (x.id, x.result, x.parameters)
                for x in whole
                if x.id in (ids or [x.id])
                and parent in (None, x.parent_id)
                and x.state in (states or [x.state])
            ]
            found = pages(raw, run_id, step_ids=ids, parent_id=parent, states=states, page_size=2)
            assert [[(x.id, x.result, x.parameters) for x in page.steps] for page in found] == [
                expected[at : at + 2] for at in range(0, len(expected) or 1, 2)
            ], (ids, parent, states)
            assert {page.step_count for page in found} == {len(whole)}
        if not ended:
            await client.cancel(run_id)
            await client.wait(run_id, until_paused=False)


async def test_a_filter_reaches_past_many_steps_and_events(stack, client, raw):
    steps = {"each": {"sleep": 0, "for_each": list(range(300))}, "last": step(["log", "here"], needs="each")}
    run_id = (await client.run(stack.job(steps))).run_id
    [items] = pages(raw, run_id, parent_id="each", view=run_pb2.RUN_VIEW_STEPS)
    assert [x.id for x in items.steps] == [f"each[{index}]" for index in range(300)]
    assert not items.steps[0].HasField("result")
    for count in (2, 150):
        ids = [f"each[{index}]" for index in range(0, 2 * count, 2)]
        assert [x.id async for x in client.steps(run_id, ids=["nowhere", *ids[::-1]])] == ids
    everything = [x.event for x in raw("WatchRun", pb.WatchRunRequest(run_id=run_id))]
    for step_id, types in [("last", []), ("each[299]", []), ("last", ["log"]), ("", ["skill_completed"])]:
        for stored_only in (False, True):
            request = pb.WatchRunRequest(run_id=run_id, step_id=step_id, types=types, stored_only=stored_only)
            expected = [x for x in everything if step_id in ("", x.step_id) and x.type in (types or [x.type])]
            assert [x.event for x in raw("WatchRun", request)] == expected != []
    assert list(raw("WatchRun", pb.WatchRunRequest(run_id=run_id, step_id="nowhere"))) == []
    batches = list(raw("WatchRun", pb.WatchRunRequest(run_id=run_id, batches=True)))
    assert [event for x in batches for event in (x.event, *x.following)] == everything
    assert len(batches) < len(everything) / 10

    def read_back(**fields):
        return [
            x.event for x in raw("WatchRun", pb.WatchRunRequest(run_id=run_id, newest_first=True, **fields))
        ]

    assert read_back() == everything[::-1]
    assert read_back(after_sequence=10, before_sequence=500) == everything[10:499][::-1]
    assert [x.message for x in read_back(step_id="last", types=["log"])] == ["here"]


async def test_the_runs_own_values_can_be_left_out(stack, client, raw):
    job = stack.job({"one": step(value=1)}, {"n": 2}, inputs={"n": {}}, output="out", summary="sum")
    [run] = pages(raw, (await client.run(job)).run_id, steps_only=True)
    assert (run.inputs.json, run.result.json, run.summary.json) == ("", "null", "")
    assert (run.steps[0].parameters.json, run.steps[0].result.json) == ('{"script":[],"value":1}', "1")


async def test_a_watch_of_one_step_follows_a_live_run_to_its_end(stack, client, raw):
    gate = unique("gate")
    steps = {
        "first": step(["log", "other"]),
        "mine": step(["wait", gate], ["log", "mine"], needs="first"),
        "last": step(["log", "other"], needs="mine"),
    }
    run_id = (await client.start(stack.job(steps))).run_id
    watch = raw("WatchRun", pb.WatchRunRequest(run_id=run_id, step_id="mine"))
    seen = [await asyncio.to_thread(next, watch)]
    stack.open(gate)
    seen += await asyncio.to_thread(list, watch)
    assert [(x.event.step_id, x.event.type) for x in seen] == [
        ("mine", kind) for kind in ("skill_started", "log", "skill_completed")
    ]
    assert (await client.get(run_id)).state is State.COMPLETED


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"step_ids": ["x"] * 101}, "step_ids: may have at most 100"),
        ({"step_ids": ["x", "a\0"]}, r"step_ids\[1\]: must be one line"),
        ({"parent_id": "a\0"}, "parent_id: must be one line"),
        ({"states": [0]}, "states: holds something that is not a state"),
    ],
)
def test_a_bad_filter_is_named(raw, fields, words):
    with pytest.raises(grpc.RpcError, match=words):
        raw("GetRun", pb.GetRunRequest(run_id="any", **fields))
