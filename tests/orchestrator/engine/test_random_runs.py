"""Seeded random graphs, with failures, retries, nested calls, approvals, pauses and cancels."""

import asyncio
import random
from contextlib import aclosing, suppress
from itertools import pairwise

import pytest

from crewline.client import errors
from crewline.protocol.states import TRANSITIONS, State
from harness.stacks import step


def random_steps(rng):
    steps = {}
    for number in range(rng.randint(1, 9)):
        name = f"s{number}"
        work = [["sleep", rng.random() / 30]]
        work += rng.choices(
            [
                [],
                [["fail"]],
                [["before_attempt", 2, [["fail", "BUSY", True]]]],
                [["checkpoint", 1]],
                [["approve", "?"]],
            ],
            [12, 2, 2, 2, 1],
        )[0]
        if rng.random() < 0.25:
            work = [
                ["together", [["call", "b/do", work]], [["call", "b/do", [["sleep", rng.random() / 30]]]]]
            ]
        keys = {
            "needs": rng.sample(sorted(steps), rng.randint(0, min(3, len(steps)))),
            "retry": {"delay": "5ms"},
        }
        for key, value, chance in [
            ("undo", step(["note", "undo"]), 0.7),
            ("optional", True, 0.1),
            ("approval", "Go?", 0.1),
            ("if", False, 0.1),
            ("for_each", [0, 1, 2], 0.15),
            ("fallback", step(), 0.1),
        ]:
            if rng.random() < chance:
                keys[key] = value
        steps[name] = step(["note", "start"], *work, **keys)
    return steps


async def drive(client, run_id, rng, after):
    """Watch a run to its end, answering its questions and interfering at random."""
    events = []
    async with aclosing(client.events(run_id, after=after)) as stream:
        async for event in stream:
            events.append(event)
            # The run does not wait for its watcher, so a change may come too late to be legal.
            with suppress(errors.IllegalTransition):
                if event.type == "approval_requested":
                    await (client.approve if rng.random() < 0.85 else client.reject)(run_id, event.step_id)
                elif (chance := rng.random()) < 0.015:
                    await client.cancel(run_id)
                elif chance < 0.06:
                    await client.pause(run_id)
                    await asyncio.sleep(rng.random() / 20)
                    await client.resume(run_id)
    return events


def check_round(steps, run, events):
    """Check the events of a run from a start or a retry to its end. Returns what was undone."""
    assert run.state.ended and all(x.state.ended for x in run.steps)
    assert run.error is None or run.error.code in ("BROKEN", "BUSY", "APPROVAL_REJECTED")
    states = [State(event.data["state"]) for event in events if event.type == "run_state"]
    assert states[-1] is run.state and all(b in TRANSITIONS[a] for a, b in pairwise(states))

    started, standing, undone = {}, [], []
    for event in events:
        if event.type == "skill_started":
            started.setdefault(event.step_id, event.sequence)
    last_end = {x.step_id: x.sequence for x in events if x.type == "skill_completed" or x.data.get("final")}
    for name, node in steps.items():
        for need in node["needs"] if name in started else ():
            assert last_end.get(need, 0) < started[name]
            assert run.step(need).state is State.COMPLETED or steps[need].get("optional")
    for event in (event for event in events if event.type == "skill_completed"):
        node = steps.get(event.step_id.partition("[")[0]) if not {"/", ":"} & set(event.step_id) else None
        if event.step_id.endswith(":undo"):
            undone.append(event.step_id.removesuffix(":undo"))
        elif (
            node
            and "undo" in node
            and not event.data["skipped"]
            and ("for_each" in node) == ("[" in event.step_id)
        ):
            assert not undone and event.step_id not in standing
            standing.append(event.step_id)
    # A cancel can come between a skill's success and its step's completion. The effect is undone all the same.
    overtaken = {x for x in undone if run.state is State.CANCELLED and run.step(x).state is State.CANCELLED}
    assert overtaken <= started.keys()
    assert [x for x in undone if x not in overtaken] == (
        [] if run.state is State.COMPLETED else standing[::-1]
    )
    return undone


@pytest.mark.parametrize("seeds", [range(40), pytest.param(range(40, 240), marks=pytest.mark.wide)], ids=str)
async def test_needs_come_first_every_run_ends_undo_is_in_reverse_and_events_have_no_gap(
    stack, client, seeds
):
    limit, endings = asyncio.Semaphore(8), set()

    async def one(seed):
        rng = random.Random(seed)
        steps, events, undone = random_steps(rng), [], []
        async with limit, asyncio.timeout(120):
            run = await client.start(stack.job(steps, concurrency=rng.choice([1, 2, 32])))
            for retries_left in reversed(range(rng.choice([1, 3]))):
                fresh = await drive(client, run.run_id, rng, len(events))
                events += fresh
                run = await client.get(run.run_id)
                try:
                    undone += check_round(steps, run, fresh)
                except AssertionError as error:
                    raise AssertionError(f"seed {seed}, run {run.run_id}") from error
                if run.state is State.COMPLETED or not retries_left:
                    break
                await client.retry(run.run_id)
        assert [event.sequence for event in events] == list(range(1, run.last_sequence + 1))
        assert [x["step"] for x in stack.effects(run.run_id) if x["label"] == "undo"] == [
            f"{x}:undo" for x in undone
        ]
        endings.add(run.state)

    await asyncio.gather(*map(one, seeds))
    assert endings == {State.COMPLETED, State.FAILED, State.CANCELLED}
