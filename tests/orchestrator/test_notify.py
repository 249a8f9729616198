"""`[notify]` starts one run for each wait for a person."""

import asyncio
import json
import signal
from datetime import timedelta

import pytest

from crewline.client import Job, State
from crewline.orchestrator.workflow.notify_table import read_notify
from crewline.protocol.errors import ConfigurationError
from harness.databases import execute
from harness.replicas import Replicas
from harness.stacks import PUPPET, PUPPETS, eventually, is_gone, step

NOTIFY = """
[notify]
skill = "b/do"
with.script = [["note", "${{ wait.kind }}|${{ wait.step }}|${{ wait.message }}|${{ link }}"]]
with.value = "${{ run }}"
"""


def sent(stack):
    return [effect["label"] for effect in stack.effects()]


async def notifications(client, run_id, count):
    """The runs that tell of this one, oldest first, once there are so many and they have stopped."""
    async with asyncio.timeout(60):
        while len(found := [x async for x in client.runs(labels={"notify-run": run_id})]) < count:
            await asyncio.sleep(0.02)
        return [await client.wait(x.run_id) for x in reversed(found)]


async def catch_up(stack, client):
    """Waits are taken oldest first, so once a new one has its notification, no earlier one will get any."""
    run = await client.run(stack.job({"last": {"approval": "Last?"}}))
    await notifications(client, run.run_id, 1)


async def test_each_kind_of_wait_is_told_once_with_its_link(new_stack, monkeypatch):
    monkeypatch.setenv("CREWLINE_CONSOLE_URL", "https://crew.example")
    stack = new_stack(PUPPETS + NOTIFY)
    steps = {
        "each": step(approval="Take ${{ item }}?", for_each=["${{ '${{ link }}' }}"]),
        "ask": step(["ask", "How many?"], needs="each"),
        "spend": step(["spend", 10], needs="ask"),
        "bad": step(["fail"], needs="spend"),
    }
    job = stack.job(steps, on_failure="pause", job={"token_budget": 5, "labels": {"team": "ops"}})
    async with stack.client() as client:
        run_id = (await client.start(job)).run_id
        moves = [
            lambda: client.approve(run_id, "each[0]"),
            lambda: client.answer(run_id, "ask/question", 3),
            lambda: client.resume(run_id, token_budget=100),
            lambda: client.retry(run_id),
        ]
        for count, move in enumerate(moves, 1):
            await notifications(client, run_id, count)
            await client.wait(run_id)
            await move()
        told = await notifications(client, run_id, 5)
    link = f"https://crew.example/inbox/{run_id}"
    assert sent(stack) == [
        f"approval|each[0]|Take ${{{{ link }}}}?|{link}?step=each%5B0%5D",
        f"answer|ask/question|How many?|{link}?step=ask%2Fquestion",
        f"budget||a budget of 10 tokens|{link}",
        *[f"repair||BROKEN: BROKEN on purpose|{link}"] * 2,
    ]
    assert [x.labels["notify-kind"] for x in told] == ["approval", "answer", "budget", "repair", "repair"]
    assert told[0].result == {
        "id": run_id,
        "workflow": "test",
        "labels": {"team": "ops"},
        "started_by": "admin",
    }


@pytest.mark.wide
async def test_a_crash_or_a_prune_neither_loses_nor_repeats_a_notification(own_stack):
    stack = own_stack()
    async with stack.client() as client:
        runs = [(await client.run(stack.job({x: {"approval": "Go?"}}))).run_id for x in ("pruned", "cut")]
    # What is stored now is what a crash between a wait and its notification leaves.
    stack.kill()
    (stack.home / "crewline.toml").write_text(PUPPETS + NOTIFY)
    async with stack.client() as client:
        [pruned], _ = [await notifications(client, run_id, 1) for run_id in runs]
        await catch_up(stack, client)
        execute(stack, f"UPDATE crewline_runs SET ended_at = 1 WHERE id = '{pruned.run_id}'")
        assert (await client.prune(timedelta(days=1))).runs == 1
    stack.kill()
    # As after a crash between the start of the notification and the note of it.
    assert execute(stack, f"DELETE FROM crewline_requests WHERE run_id = '{runs[1]}'") == 1
    (stack.home / "gateway.json").write_text(json.dumps({"url": "http://127.0.0.1:9", "pid": None}))
    async with stack.client() as client:
        await catch_up(stack, client)
        assert [len(await notifications(client, run_id, 0)) for run_id in runs] == [0, 1]
    assert sorted(sent(stack)[:2]) == [
        f"approval|cut|Go?|crewline runs show {runs[1]}",
        f"approval|pruned|Go?|crewline runs show {runs[0]}",
    ]
    assert [x.split("|")[3][:25] for x in sent(stack)[3:]] == ["http://127.0.0.1:9/inbox/"]


async def test_a_notification_that_waits_fails_or_cannot_start_disturbs_nothing(new_stack):
    table = '[notify]\nworkflow = "tell"\nwith.to = "${{ run.labels.owner }}"\n'
    stack = new_stack(PUPPETS + table)
    (stack.home / "workflows").mkdir()
    workflows = {
        "tell": {"inputs": {"to": {"type": "string"}}, "steps": {"child": {"workflow": "asking"}}},
        "asking": {"steps": {"one": step(["fail"], approval="Send?")}},
    }
    for name, content in workflows.items():
        (stack.home / f"workflows/{name}.yaml").write_text(json.dumps({"name": name, **content}))
    async with stack.client() as client:

        async def start(**labels):
            return (await client.run(stack.job({"gate": {"approval": "Go?"}}, job={"labels": labels}))).run_id

        unowned, owned = await start(), await start(owner="ada")
        [told] = await notifications(client, owned, 1)
        assert (told.state, told.inputs) == (State.PAUSED, {"to": "ada"})
        await notifications(client, await start(owner="bob"), 1)
        assert len([x async for x in client.runs(workflow="tell")]) == 2
        await client.approve(told.run_id, "child")
        assert (await client.wait(told.run_id, until_paused=False)).state is State.FAILED
        for run_id in (unowned, owned):
            await client.approve(run_id, "gate")
            assert (await client.wait(run_id)).state is State.COMPLETED
    log = (stack.home / "logs/orchestrator.log").read_text()
    assert log.count(f"could not start, and will be tried again, for the run {unowned}: bad parameters") == 1


@pytest.mark.wide
async def test_an_unused_stack_stays_until_a_slow_notification_is_sent(new_stack):
    stack = new_stack(f'[agents.b]\nmodule = "slow.py:b"\n{NOTIFY}', CREWLINE_IDLE_SECONDS="0.5")
    (source := stack.home / "slow.py").write_text(PUPPET.read_text())
    async with stack.client() as client:
        await client.workflows("none")
        # The notification must now load its agent anew, and no run has work meanwhile.
        source.write_text(f"{PUPPET.read_text()}\ntime.sleep(2)\n")
        await client.start(stack.job({"gate": {"approval": "Go?"}}))
        pid = stack.info["pid"]
    await eventually(lambda: is_gone(pid))
    assert len(sent(stack)) == 1


@pytest.mark.wide
async def test_replicas_that_find_the_same_waits_start_one_run_for_each(tmp_path, postgres_url):
    async with Replicas(tmp_path, 2, CREWLINE_DATABASE_URL=postgres_url) as stack:
        first, second = stack.orchestrators
        async with first.client() as client:
            job = stack.job(
                {"each": {"approval": "${{ item }}?", "for_each": list(range(100))}}, concurrency=100
            )
            run_id = (await client.run(job)).run_id
        await asyncio.gather(*(x.stop(signal.SIGKILL) for x in stack.orchestrators))
        for replica in stack.orchestrators:
            with replica.log.with_name("crewline.toml").open("a") as file:
                file.write(NOTIFY)
        await asyncio.gather(first.start(), second.start())
        async with second.client() as client:
            await catch_up(stack, client)
            assert len(await notifications(client, run_id, 100)) == 100
        assert len(sent(stack)) == len(set(sent(stack))) == 101
        assert first.logged_errors() + second.logged_errors() == []


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ('skil = "a/do"', "notify.skil: unknown key; did you mean 'skill'"),
        ('skill = "send"', "notify.skill: write it as agent/skill"),
        ('skill = "a/do"\nworkflow = "tell"', "notify: give one of `skill` and `workflow`"),
        ('skill = "a/do"\nwith = "text"', "notify.with: must be a mapping"),
        ('skill = "a/do"\nwith.day = 2030-01-31', "notify.with.day: "),
        (
            'skill = "a/do"\nwith.to = ["${{ lnk }}"]',
            r"notify.with.to\[0\]: unknown name 'lnk'; did you mean 'link'",
        ),
        ('skill = "a/do"\nwith.to = "${{ wait.mesage }}"', "wait has no 'mesage'; did you mean 'message'"),
        ('skill = "a/do"\nwith.to = "${{ link"', "notify.with.to: .* has no closing"),
    ],
)
def test_a_fault_in_the_table_is_named(tmp_path, table, words):
    (tmp_path / "crewline.toml").write_text(f"[notify]\n{table}")
    with pytest.raises(ConfigurationError, match=words):
        read_notify(tmp_path)


def test_without_parameters_the_skill_gets_one_text(tmp_path):
    (tmp_path / "crewline.toml").write_text('[notify]\nskill = "a/do"')
    given = read_notify(tmp_path).fill_in(link="L", wait={"kind": "K", "message": "M"}, run={"workflow": "W"})
    assert given == {"text": "W is waiting for a person (K): M\nL"}


@pytest.mark.wide
@pytest.mark.parametrize(
    ("table", "faults"),
    [
        ('skill = "a/doo"', ["notify.skill: unknown skill 'a/doo'; did you mean 'a/do'?"]),
        (
            'skill = "a/code-review"\nwith = {depth = "${{ length(link) }}", strict = 1, fle = "${{ link }}"}',
            ["notify.with.file: required", "notify.with.fle: unknown key", "notify.with.strict: "],
        ),
    ],
    ids=["skill", "parameters"],
)
async def test_a_local_stack_does_not_start_with_what_could_never_be_sent(new_stack, table, faults):
    async with new_stack(f"{PUPPETS}[notify]\n{table}").client() as client:
        with pytest.raises(ConfigurationError) as caught:
            await client.run(Job("a/do"))
    assert [x for x in faults if x not in caught.value.message] == []
    assert "depth" not in caught.value.message
