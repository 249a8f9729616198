"""`crewline mcp`, with an operator's own agents."""

import json
import os
import signal
import subprocess
from contextlib import contextmanager

import pytest

from crewline.gateway.process.discovery import find_gateway
from harness.assistants import APPROVE, NEWEST, OLDER, Person, over_stdio
from harness.folders import texts
from harness.stacks import CREWLINE, unique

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


@contextmanager
def by_hand(stack):
    """A server after the oldest revision's handshake, and a function that sends it a request and reads a line."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([CREWLINE, "mcp"], env=stack.variables(), **pipes) as server:

        def send(method, **params):
            message = {"jsonrpc": "2.0", "id": method, "method": method, "params": params}
            print(json.dumps(message), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        try:
            client = {"name": "test", "version": "1"}
            assert send("initialize", protocolVersion="2024-11-05", capabilities={}, clientInfo=client)[
                "result"
            ]
            yield server, send
        finally:
            server.kill()


@pytest.mark.wide
async def test_a_run_outlives_its_server_and_the_next_one_gives_a_link_that_works(gateway, stack):
    gate = unique("gate")
    with by_hand(stack) as (server, send):
        arguments = {"script": [["wait", gate], *REFUND]}
        started = send("tools/call", name="a_do", arguments=arguments, _meta={"progressToken": 1})
        run_id = started["params"]["message"].split()[-1]
        await stack.reached(run_id, gate)
        output, errors = server.communicate(timeout=60)
        assert (server.returncode, errors) == (0, "")
        assert {json.loads(line)["jsonrpc"] for line in output.splitlines()} <= {"2.0"}
    stack.open(gate)

    # The assistant's variables differ from those of the shell that opened the console, which must stay.
    console = stack.json("console", CREWLINE_ADDRESS=stack.info["address"])
    pid = find_gateway(stack.home).pid
    with by_hand(stack) as (server, send):
        reply = send("tools/call", name="get_run", arguments={"run_id": run_id})
        (wait,) = json.loads(reply["result"]["content"][0]["text"])["waiting_for_a_person"]
        server.send_signal(signal.SIGINT)
        assert server.wait(60) == -signal.SIGINT
    async with gateway.http("", follow_redirects=True) as browser:
        await browser.get(console["login_url"])
        assert "Refund 12?" in (await browser.get(wait["link"])).text and find_gateway(stack.home).pid == pid
    os.kill(pid, signal.SIGKILL)
