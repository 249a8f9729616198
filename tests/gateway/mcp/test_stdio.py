"""`crewline mcp`, with an operator's own agents."""

import asyncio
import json
import signal
import subprocess

import pytest

from crewline.gateway.process.discovery import find_gateway
from harness.assistants import APPROVE, NEWEST, OLDER, Person, over_stdio
from harness.folders import texts
from harness.stacks import CREWLINE, eventually, unique

REFUND = [["approve", "Refund 12?"], ["note", "refunded"]]


@pytest.mark.parametrize("revision", [pytest.param(NEWEST, marks=pytest.mark.wide), OLDER])
async def test_an_assistant_runs_skills_on_local_folders_and_its_person_approves(stack, tmp_path, revision):
    (folder := tmp_path / "мой проект").mkdir()
    (folder / "a.txt").write_text("hello")
    (link := tmp_path / "link").symlink_to(stack.home)
    async with over_stdio(stack, revision, person=Person(APPROVE), only=["a/*", "review_code"]) as assistant:
        tools = await assistant.tools()
        assert {"a_do", "review_code", "save_files"} <= tools.keys() and not tools.keys() & {
            "b_do",
            "test_project",
        }

        parameters = {"script": [["progress", 50, "Halfway"], *REFUND, ["write", "a.txt", "!"]]}
        reply = await assistant.call("run_skill", name="a/do", parameters=parameters, folder=str(folder))
        assert reply["state"] == "COMPLETED" and stack.labels(reply["run_id"]) == ["refunded"]
        assert any("Halfway" in text for _, text in assistant.progress)

        async def save(where):
            return await assistant.call("save_files", run_id=reply["run_id"], folder=str(where))

        assert "not empty" in (await save(folder))["error"]["message"]
        await save(tmp_path / "out")
        assert (texts(folder), texts(tmp_path / "out")) == ({"a.txt": "hello"}, {"a.txt": "hello!"})

        assert "Crewline's home" in (await save(link / "workflows/new"))["error"]["message"]
        for path, words in [(link / "token", "Crewline's home"), ("~", "not a project"), ("", "not a path")]:
            assert words in (await assistant.call("review_code", path=str(path)))["error"]["message"]


@pytest.mark.wide
async def test_a_run_outlives_its_server_and_the_next_one_gives_a_link_that_works(gateway, stack, client):
    gate = unique("gate")
    async with over_stdio(stack) as assistant:
        call = asyncio.create_task(assistant.call("a_do", script=[["wait", gate], *REFUND]))
        run_id = (await eventually(lambda: assistant.progress))[0][1].split()[-1]
        await stack.reached(run_id, gate)
        call.cancel()
        await asyncio.wait([call])
    stack.open(gate)
    # The assistant's variables differ from those of the shell that opened the console, which must stay.
    console = stack.json("console", PIP_TIMEOUT="9", CREWLINE_ADDRESS=stack.info["address"])
    pid = find_gateway(stack.home).pid
    async with over_stdio(stack, OLDER) as assistant:
        (wait,) = (await assistant.call("get_run", run_id=run_id))["waiting_for_a_person"]
        refused = await assistant.call("save_files", run_id=run_id, folder=str(stack.folder / gate))
    assert "PAUSED" in refused["error"]["message"] and find_gateway(stack.home).pid == pid
    async with gateway.http("", follow_redirects=True) as browser:
        await browser.get(console["login_url"])
        assert "Refund 12?" in (await browser.get(wait["link"])).text


@pytest.mark.wide
@pytest.mark.parametrize("ending", ["end of input", "Ctrl-C"])
def test_stdout_holds_only_protocol_and_the_server_ends_when_told_to(stack, ending):
    hello = {"protocolVersion": "2024-11-05", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}}
    requests = [
        ("initialize", hello),
        ("tools/list", {}),
        ("tools/call", {"name": "a_do", "arguments": {"value": 5}}),
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([CREWLINE, "mcp"], env=stack.variables(), **pipes) as server:
        try:
            for number, (method, params) in enumerate(requests):
                message = {"jsonrpc": "2.0", "id": number, "method": method, "params": params}
                print(json.dumps(message), file=server.stdin, flush=True)
                assert (reply := json.loads(server.stdout.readline()))["id"] == number
            assert reply["result"]["content"][0]["text"].endswith('"result": 5}')
            server.send_signal(signal.SIGINT) if ending == "Ctrl-C" else server.stdin.close()
            assert server.wait(60) == (-signal.SIGINT if ending == "Ctrl-C" else 0)
            assert (server.stdout.read(), server.stderr.read()) == ("", "")
        finally:
            server.kill()
