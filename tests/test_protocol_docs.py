"""The commands and the agent in docs/reference/grpcurl.md and docs/reference/protocol.md, run as they are written."""

import asyncio
import re
import shutil
import socket
import subprocess
import sys
from contextlib import ExitStack

import pytest
import trustme

from crewline.conformance._report import FIXES
from harness.certificates import Volume, issue, trusting
from harness.stacks import CREWLINE, ROOT, eventually, free_port

pytestmark = pytest.mark.wide


def blocks(text, language):
    return "".join(re.findall(rf"^```{language}\n(.*?)^```$", text, re.M | re.S))


def shell(stack, script):
    variables = stack.variables()
    variables["PATH"] = f"{CREWLINE.parent}:{variables['PATH']}"
    done = subprocess.run(
        ["bash", "-euo", "pipefail", "-c", script],
        cwd=stack.folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert done.returncode == 0, done.stdout
    return done.stdout


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


async def test_the_grpcurl_recipes(new_stack):
    stack = new_stack("")
    for name in ("crewline.toml", "greeter.py", "office.py"):
        shutil.copy(ROOT / "examples" / name, stack.home)
    shutil.copytree(ROOT / "examples/workflows", stack.home / "workflows")
    authority = trustme.CA()
    volume = Volume(stack.folder, issue(authority) | trusting(authority))
    for name, source in {"ca.pem": "ca", "client.pem": "cert", "client.key": "key"}.items():
        (stack.folder / name).write_bytes(volume.files[source])
    plain, secure = free_port(), free_port()
    text = (
        (ROOT / "docs/reference/grpcurl.md")
        .read_text()
        .replace("7501", str(plain))
        .replace("7502", str(secure))
    )
    script = "".join(
        f"echo '## {section.splitlines()[0]}'\n{blocks(section, 'sh')}" for section in text.split("\n## ")
    )
    with ExitStack() as agents:
        for port, variables in ((plain, {}), (secure, volume.variables(mutual=True))):
            agents.enter_context(
                stack.command("serve", "agent", "directory", f"--listen=127.0.0.1:{port}", **variables)
            )
        await asyncio.to_thread(stack.cli, "workflows", "list")
        await eventually(lambda: is_open(plain) and is_open(secure))
        printed = shell(stack, script)
        address = stack.info["address"]
        assert "Unauthenticated" in shell(stack, f"! grpcurl -plaintext {address} list")
    said = dict(part.split("\n", 1) for part in printed.split("## ")[1:])
    expected = {
        "List and describe": ["crewline.v1.WorkspaceService\n", "message Job {", "\nadmin\n", "\nwelcome\n"],
        "Health": ['"SERVING"'],
        "Watch": ["approval_requested"],
        "Approve": ['Send \\"Hello, Countess Ada\\"?'],
        "Resume a watch": ["run_state COMPLETED", '{"channel":"mail","body":"Hello, Countess Ada"}'],
        "Signal and answer": ["discount: What discount?\n[12,0.1]\n"],
        "Read a large run": ['"STATE_COMPLETED"\nhello\n["STATE_COMPLETED"]\nskill_completed\n'],
        "Download a file": ["mail-"],
        "Cancel": ["CANCELLED"],
        "Read an error": [
            "InvalidArgument",
            "PARAMETER_INVALID",
            '"field": "name"',
            "exit code 67",
            "UNKNOWN_PERSON",
        ],
        "Call an agent directly": ['find\n{"title":"профессор Софья"}'],
        "TLS": ["crewline.v1.AgentService"],
    }
    assert [
        (x, said[title]) for title, wanted in expected.items() for x in wanted if x not in said[title]
    ] == []
    sequences = re.findall(r"^\d+", said["Watch"] + said["Resume a watch"], re.M)
    assert sequences == [str(n + 1) for n in range(len(sequences))]
    assert (stack.folder / "message.txt").read_text() == "Hello, Countess Ada"


async def test_the_smallest_agent_passes_the_check_and_answers_a_call(new_stack):
    port = free_port()
    text = (ROOT / "docs/reference/protocol.md").read_text().replace("7501", str(port))
    stack = new_stack(blocks(text, "toml"))
    variables = stack.variables(CREWLINE_AGENT_TOKEN=stack.cli("token", "--agent", "shouter").stdout.strip())
    with subprocess.Popen([sys.executable, "-c", blocks(text, "python")], env=variables) as agent:
        try:
            await eventually(lambda: is_open(port))
            printed = shell(stack, blocks(text, "sh"))
        finally:
            agent.kill()
    assert "13 passed, 0 failed, 3 not checked" in printed
    assert "HELLO" in printed
    assert [check for check in FIXES if f"`{check}`" not in text] == []
