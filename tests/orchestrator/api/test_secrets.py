"""Skills get a run's secrets whole, and those who read the run do not."""

import asyncio

import pytest

from crewline.client import Job, RunView, State
from crewline.protocol.limits import MIB
from harness.stacks import PUPPET, PUPPETS, free_port, history, step

PASSWORD = "${{ inputs.password }}"


def login(*script, on="a", password=PASSWORD, **keys):
    return {"skill": f"{on}/login", "with": {"password": password, "script": list(script)}, **keys}


async def all_shown(client, run_id):
    parts = [await client.get(run_id, view=view) for view in RunView]
    parts += [x async for x in client.steps(run_id, page_size=1)]
    return repr([*parts, *await history(client, run_id)])


async def test_a_single_skills_secret_parameters_are_masked(stack, client):
    given = {"password": "hunter2", "env": {"KEY": "swordfish"}, "value": "postgresql://ada:letmein@db/x"}
    run = await client.run(Job("a/login", given))
    masked = {"password": "***", "env": {"KEY": "***"}, "value": "postgresql://ada:***@db/x"}
    assert run.inputs == run.step("login").parameters == masked
    [got] = stack.effects(run.run_id)
    assert (got["password"], got["env"]) == ("hunter2", {"KEY": "swordfish"})


async def test_a_secret_input_is_masked_wherever_it_goes(stack, client):
    steps = {
        "login": login(
            ["approve", f"Log in with {PASSWORD}?"], approval=f"Use {PASSWORD} as ${{{{ inputs.user }}}}?"
        ),
        "other": step(["note", "pin=${{ inputs.pin }}&user=${{ inputs.user }}"], needs="login"),
        "written": login(["call", "b/do", [["note", "swordfish"]], "-"], password="swordfish", needs="other"),
    }
    inputs = {"user": {}, "password": {}, "pin": {"writeOnly": True}}
    run = await client.run(
        stack.job(steps, {"user": "ada", "password": "hunter2", "pin": 90210417}, inputs=inputs)
    )
    for question in ("Use *** as ada?", "Log in with ***?"):
        assert run.step("login").approval == question
        await client.approve(run.run_id, "login", question=question)
        run = await client.wait(run.run_id)
    assert (run.state, run.inputs) == (State.COMPLETED, {"user": "ada", "password": "***", "pin": "***"})
    assert run.step("other").parameters["script"] == [["note", "pin=***&user=ada"]]
    assert run.step("written/do").parameters["script"] == [["note", "***"]]
    assert "pin=90210417&user=ada" in stack.labels(run.run_id)
    shown = await all_shown(client, run.run_id)
    assert [x for x in ("hunter2", "90210417", "swordfish") if x in shown] == []


async def test_neither_a_correction_nor_what_it_replaced_is_shown(stack, client):
    steps = {
        "kept": step(["note", f"saw {PASSWORD}"]),
        "login": login(["fail"], needs="kept", approval="Go?"),
    }
    run_id = (await client.run(stack.job(steps, {"password": "first-one"}, inputs={"password": {}}))).run_id
    for retry in (
        {"parameters": {"password": "second-one"}},
        {"parameters": {"password": "third-one"}, "step_id": "login"},
        None,
    ):
        await client.approve(run_id, "login")
        assert (await client.wait(run_id)).state is State.FAILED
        if retry:
            await client.retry(run_id, **retry)
            assert (await client.wait(run_id)).state is State.PAUSED
    got = [x["password"] for x in stack.effects(run_id) if x["label"] == "login"]
    assert got == ["first-one", "second-one", "third-one"]
    corrected = [
        x.data.get("inputs") or x.data["parameters"] for x in await history(client, run_id, "run_corrected")
    ]
    assert corrected == [{"password": "***"}] * 2
    assert "-one" not in await all_shown(client, run_id)


async def test_large_parameters_are_masked_too(client):
    value = "x" * 5 * MIB
    run = await client.run(Job("a/login", {"password": "hunter2", "value": f"{value} hunter2"}))
    assert run.inputs == run.step("login").parameters == {"password": "***", "value": f"{value} ***"}


@pytest.mark.wide
async def test_values_are_withheld_until_the_agent_says_which_are_secret(own_stack):
    stack = own_stack(f'{PUPPETS}\n[agents.remote]\naddress = "127.0.0.1:{free_port()}"\n')
    one = login(on="remote", approval=f"Use {PASSWORD}?")
    one["with"]["value"] = "${{ inputs.user }}"
    given = {"user": "ada", "password": "hunter2", "unused": 1}
    async with stack.client() as client:
        run = await client.run(stack.job({"one": one}, given, inputs={name: {} for name in given}))
        assert (run.step("one").approval, run.step("one").parameters) == ("Use ***?", None)
        assert run.inputs == {"user": "***", "password": "***", "unused": 1}
        with stack.command("serve", "agent", "remote", "--module", f"{PUPPET}:remote") as agent:
            assert "listening" in await asyncio.to_thread(agent.stdout.readline)
            async with asyncio.timeout(60):
                while (run := await client.get(run.run_id)).step("one").parameters is None:
                    await asyncio.sleep(0.05)
    assert run.inputs == given | {"password": "***"}
    assert run.step("one").parameters == {"password": "***", "script": [], "value": "ada"}


async def test_a_large_plan_is_masked_anew_once_a_retry_has_changed_it(stack, client):
    later = {f"s{n}": step(needs="login") for n in range(500)}
    inputs = {"user": {}, "password": {}}
    job = stack.job(
        {"login": login(["fail"]), **later}, {"user": "ada", "password": "hunter2"}, inputs=inputs
    )
    run = await client.run(job)
    assert run.inputs == {"user": "ada", "password": "***"}
    await client.retry(run.run_id, {"user": "swordfish!", "password": "swordfish"})
    assert (await client.wait(run.run_id)).inputs == {"user": "***!", "password": "***"}
