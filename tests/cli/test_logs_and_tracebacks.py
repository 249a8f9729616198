import json
from contextlib import aclosing

import pytest

from crewline.client import Job, RunView
from harness.stacks import PUPPET, Stack, ended, waiting

TALKER = PUPPET.with_name("talker.py")


@pytest.fixture(scope="module")
def talking(tmp_path_factory):
    configuration = f'[agents.talker]\nmodule = "{TALKER}:agent"\nmay_call = ["talker/*"]\n'
    stack = Stack(tmp_path_factory.mktemp("talking"), configuration)
    yield stack
    stack.close()


@pytest.fixture
async def client(talking):
    async with talking.client() as client:
        yield client


async def logged(client, run_id, *step_id, **options):
    return [(x.step_id, x.message) async for x in client.logs(run_id, *step_id, **options)]


@pytest.mark.wide
def test_commands_show_where_a_nested_call_raised_and_no_secret(talking):
    number = next(n for n, line in enumerate(TALKER.read_text().split("\n"), 1) if "raise Value" in line)
    followed = talking.cli("call", "talker/relay", "-p", "text=fail", code=1).stderr
    run_id = followed.split()[1]
    shown = talking.cli("runs", "show", run_id).stdout
    logs = talking.cli("runs", "logs", run_id).stdout
    error = talking.json("runs", "show", run_id, "relay/say")["error"]

    assert all(f"Raised at {TALKER}:{number}\n" in text for text in (followed, shown))
    assert "relay/say: fail ***" in followed and "raised an exception" not in followed
    assert error["location"] == f"{TALKER}:{number}" and error["traceback"].endswith("ValueError: wrong ***")
    assert error["traceback"] in shown
    assert 'The parameters of relay/say:\n  text = "fail"\n  password = "***"\n' in shown
    assert "INFO     relay/say  talk: fail ***\n" in logs and "\n    ValueError: wrong ***\n" in logs
    assert "open-sesame" not in followed + shown + logs + str(error)


@pytest.mark.wide
async def test_a_step_stands_for_its_items_and_calls_and_for_no_namesake(talking, client):
    steps = {
        "send": {"skill": "talker/relay", "for_each": ["a"], "with": {"text": "${{ item }}"}},
        "send2": {"skill": "talker/say", "needs": "send", "with": {"text": "b"}},
    }
    run_id = (await client.run(talking.job(steps))).run_id
    assert await logged(client, run_id, "send") == [("send[0]", "relaying"), ("send[0]/say", "a ***")]
    assert await logged(client, run_id, "send[0]/say") == [("send[0]/say", "a ***")]
    [line] = talking.cli("runs", "logs", run_id, "--level", "WARNING", "--json").stdout.splitlines()
    assert json.loads(line).items() >= {"step_id": "send[0]", "level": "warning", "logger": "talk"}.items()
    assert "did you mean 'send'" in talking.cli("runs", "logs", run_id, "sned", code=2).stderr


@pytest.mark.wide
async def test_lines_can_be_read_and_followed_while_a_skill_works_and_up_to_its_clean_up(client):
    run_id = (await client.start(Job("talker/toil"))).run_id
    async with aclosing(client.logs(run_id, follow=True)) as lines:
        assert (await anext(lines)).message == "toiling"
        assert await logged(client, run_id) == [("toil", "toiling")]
        await client.cancel(run_id)
        assert [x.message async for x in lines] == ["cleaned up"]
    assert (await client.get(run_id)).gaps == []


async def test_a_plain_skill_goes_through_every_kind_of_wait_and_repeats_no_step(client):
    run_id = (await client.run(Job("talker/sell"))).run_id
    await client.approve(run_id, "sell")
    await client.answer(run_id, (await waiting(client, run_id, "answer")).id, 2)
    await waiting(client, run_id, "signal")
    await client.signal(run_id, "paid", 12)
    run = await ended(client, run_id)
    assert (run.result, run.gaps) == ([2, 12], [])
    assert await logged(client, run_id) == [("sell", "invoiced")]


@pytest.mark.wide
async def test_large_parameters_are_cut_for_a_run_and_whole_for_a_step(talking, client):
    text = "long " * 20_000
    job = talking.job({"first": {"skill": "talker/say", "with": {"text": text, "times": 0}}})
    run_id = (await client.run(job)).run_id
    shown = talking.cli("runs", "show", run_id).stdout
    assert len(shown) < 1000 and f"crewline runs show {run_id} STEP" in shown
    assert text in talking.cli("runs", "show", run_id, "first").stdout
    assert (await client.get(run_id, view=RunView.PARAMETERS)).step("first").parameters["text"] == text


@pytest.mark.wide
async def test_a_plain_skill_can_fork_workers_and_end_them_without_ending_its_agent(client):
    answers = [await client.call("talker/compute", {"numbers": [-1, -2]}) for _ in range(5)]
    assert answers == [[[1, 2], answers[0][1]]] * 5
