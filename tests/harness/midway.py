"""Runs that are left in every unfinished condition, and what finishes them.

`stored/make.py` plays this on released versions, so it may use only what the oldest of them has.
"""

import asyncio

from harness.stacks import eventually, step, undoable, until

GATE = "gate"
WAIT = ["wait", GATE]
FAIL_UNTIL_OPEN = ["unless_open", GATE, [["fail"]]]
# Long enough for the sample to be taken first.
BACK_OFF = {"attempts": 2, "delay": "20s"}


def noted(name, *script, **keys):
    return step(["note", name], *script, **keys)


def after_one(two):
    return {"one": undoable("one"), "two": two | {"needs": "one"}, "last": noted("last", needs="two")}


def nested(name, *script):
    return ["call", "b/do", [["note", name], *script]]


def half_undone(last):
    """When it is cut short, the undo of `three` is done, that of `two` is under way, and `one` is still owed."""
    two = noted("two", needs="one", undo=noted("undo two", WAIT))
    return {"one": undoable("one"), "two": two, "three": undoable("three", needs="two"), "last": last}


ITEM = noted("item ${{ item }}", ["write", "${{ item }}", "x"], ["wait", "${{ item }}"])
WORKFLOWS = {
    "approval": after_one(noted("two", approval="Go?")),
    "skill approval": after_one(
        noted(
            "two",
            ["unless_saved", [["note", "draft"], ["checkpoint", "drafted"]]],
            nested("first call"),
            nested("second call"),
            ["approve", "Send it?"],
            nested("third call"),
        )
    ),
    "second approval": after_one(
        noted("two", ["approve", "First?"], ["approve", "Second?"], ["note", "sent"])
    ),
    "pause": after_one(noted("two", ["wait", "pause"])),
    "budget": after_one(
        noted("two", ["unless_saved", [["spend", 70], ["remember", "spent"]]], ["spend", 70])
    ),
    "failed": {"one": noted("one"), "two": noted("two", FAIL_UNTIL_OPEN, needs="one")},
    "failed and undone": after_one(noted("two", FAIL_UNTIL_OPEN)),
    "retried": after_one(noted("two", ["unless_open", "retry", [["fail"]]], WAIT)),
    "back-off": after_one(noted("two", ["before_attempt", 2, [["fail", "BUSY", True]]], retry=BACK_OFF)),
    "undo": half_undone(noted("last", ["fail"], needs="three")),
    "cancel": half_undone(noted("last", needs="three", approval="Go?")),
    "attempt": after_one(noted("two", ["unless_saved", [["checkpoint", "half"]]], WAIT)),
    "call": after_one(noted("two", nested("first call"), nested("second call", WAIT))),
    "for_each": {
        "each": ITEM | {"for_each": ["open", GATE]},
        "last": noted("last", ["read"], needs="each"),
    },
    "fallback": after_one(noted("two", ["fail"], fallback=noted("fallback", WAIT, value="fell back"))),
    "recover": after_one(
        noted(
            "two",
            ["unless_file", "fix", [["fail"]]],
            recover=noted("recover", WAIT, ["write", "fix", "x"], value={"action": "retry"}),
        )
    ),
}


async def reach(client, run_id, condition):
    async with asyncio.timeout(60):
        while not condition(await client.get(run_id)):
            await asyncio.sleep(0.05)


async def leave_midway(stack, client):
    """Start the runs, and give their ids by name once each is where its name says."""
    ids = {}
    stack.open("open")
    for name, steps in WORKFLOWS.items():
        job = stack.job(steps, job={"token_budget": 100})
        ids[name] = (await client.start(job, request_id=name)).run_id

    await stack.reached(ids["pause"], "pause")
    await client.pause(ids["pause"])
    stack.open("pause")
    await until(client, ids["pause"], "skill_completed", "two")
    for name in ("approval", "skill approval", "second approval", "budget", "cancel"):
        assert (await client.wait(ids[name])).state == "PAUSED"
    for name in ("failed", "failed and undone", "retried"):
        assert (await client.wait(ids[name])).state == "FAILED"
    await client.approve(ids["second approval"], "two")
    await reach(client, ids["second approval"], lambda run: run.step("two").approval == "Second?")
    await client.cancel(ids["cancel"])
    stack.open("retry")
    await client.retry(ids["retried"], {"value": "corrected"}, step_id="two")
    await until(client, ids["for_each"], "skill_completed", "each[0]")
    await until(client, ids["back-off"], "skill_failed")
    for name in ("retried", "undo", "cancel", "attempt", "call", "for_each", "fallback", "recover"):
        await eventually(lambda run_id=ids[name]: GATE in stack.labels(run_id))
    return ids


async def finish(stack, client, ids):
    """Give each run what it waits for, and give the runs by name once they have ended."""
    for gate in ("open", "pause", "retry", GATE):
        stack.open(gate)
    for name in ("approval", "skill approval", "second approval"):
        await client.approve(ids[name], "two")
    await client.resume(ids["pause"])
    await client.resume(ids["budget"], token_budget=140)
    for name in ("failed", "failed and undone"):
        await client.retry(ids[name])
    async with asyncio.timeout(120):
        return {name: await client.wait(run_id) for name, run_id in ids.items()}


def effects_by_name(stack, ids):
    """What the agents did, less their waits at gates."""
    return {
        name: [
            {key: effect[key] for key in ("label", "step", "key", "checkpoint")}
            for effect in stack.effects(run_id)
            if effect["label"].removesuffix(" cut") not in ("open", "pause", GATE)
        ]
        for name, run_id in ids.items()
    }
