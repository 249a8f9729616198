"""`crewline-sdk`, as plain pip installs it into a new environment."""

import json
import os
import subprocess
import sys
import tomllib
from contextlib import contextmanager

import psutil
import pytest
import trustme
from packaging.requirements import Requirement

from harness.certificates import Volume, issue, trusting
from harness.stacks import ROOT, free_port

SOURCE = ROOT / "clients/python"
WORDS = """
import logging
import sys

from pydantic import BaseModel

from crewline.sdk import Agent, SkillContext

agent = Agent("words")


class Text(BaseModel):
    text: str


@agent.skill()
async def shout(params: Text, ctx: SkillContext) -> Text:
    logging.getLogger("words").warning("shouting")
    done = await ctx.run(["echo", params.text.upper()])
    return Text(text=done.stdout.strip())
"""
CALL = """
import asyncio
from crewline.client import Client

async def main():
    async with Client() as client:
        print((await client.call("words/shout", {"text": "hello"}))["text"])

asyncio.run(main())
"""
RUN_SKILL = """
import asyncio
from crewline.sdk.testing import run_skill
from words import agent

print(asyncio.run(run_skill(agent, "shout", {"text": "hello"})).result["text"])
"""
ASK = """
import asyncio
from crewline import model
from crewline.sdk import Agent, SkillContext, testing

agent = Agent("poet")

@agent.skill()
async def write(ctx: SkillContext) -> str:
    async with model.session(ctx) as chat:
        return await chat.ask("poem", "Rhyme.", "Roses", output=str)

def run():
    print(asyncio.run(testing.run_skill(agent, "write")).result)
"""


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv/bin/python"
        subprocess.run([sys.executable, "-m", "venv", folder / "venv"], check=True)
        (folder / "words.py").write_text(WORDS)

    def run(self, *arguments, code=0, **variables):
        done = subprocess.run(
            [self.python, *arguments],
            cwd=self.folder,
            env=os.environ | variables,
            capture_output=True,
            text=True,
        )
        assert done.returncode == code, done.stderr
        return done

    def install(self, package):
        self.run("-m", "pip", "install", "--quiet", package)

    def packages(self):
        return {x["name"] for x in json.loads(self.run("-m", "pip", "list", "--format=json").stdout)}

    def size(self):
        return sum(file.lstat().st_size for file in (self.folder / "venv/lib").rglob("*"))

    @contextmanager
    def serving(self, address, **variables):
        command = [
            self.python,
            "-m",
            "crewline.sdk",
            "words",
            "--module=words.py:agent",
            f"--listen={address}",
        ]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self.folder, env=os.environ | variables, **pipes) as process:
            try:
                assert process.stdout.readline() == f"words is listening on {address}\n", (
                    process.stderr.read()
                )
                yield process
            finally:
                process.kill()


@pytest.fixture(scope="module")
def light(tmp_path_factory):
    environment = Environment(tmp_path_factory.mktemp("light"))
    packages, size = environment.packages(), environment.size()
    environment.install(SOURCE)
    environment.added_packages = environment.packages() - packages
    environment.added_bytes = environment.size() - size
    return environment


def logs_at_exit(process):
    process.terminate()
    _, stderr = process.communicate()
    assert process.returncode == 0, stderr
    return [json.loads(line) for line in stderr.splitlines() if line.startswith("{")]


def test_both_distributions_ask_for_the_same_versions():
    light, whole = (tomllib.loads((x / "pyproject.toml").read_text())["project"] for x in (SOURCE, ROOT))
    assert (light["version"], light["requires-python"]) == (whole["version"], whole["requires-python"])
    # The whole distribution gets the tracing API through the tracing SDK.
    only_light = {*light["dependencies"]}.union(*light["optional-dependencies"].values()) - {
        *whole["dependencies"]
    }
    assert [Requirement(line).name for line in only_light] == ["opentelemetry-api"]


@pytest.mark.wide
def test_it_is_small_and_has_neither_the_orchestrator_nor_the_crew(light):
    assert "crewline-sdk" in light.added_packages
    assert len(light.added_packages) <= 25
    assert light.added_bytes <= 45_000_000
    (package,) = light.folder.glob("venv/lib/*/site-packages/crewline")
    shared = {"v1", "protocol", "files", "config", "transport"}
    assert {x.name for x in package.iterdir()} == shared | {
        "sdk",
        "server",
        "client",
        "local",
        "model",
        "findings",
    }


@pytest.mark.wide
def test_it_serves_an_agent_and_calls_it_through_an_orchestrator(light, new_stack):
    address = f"127.0.0.1:{free_port()}"
    stack = new_stack(f'[agents.words]\naddress = "{address}"\n')
    with light.serving(address, CREWLINE_AGENT_TOKEN=stack.cli("token", "--agent", "words").stdout) as agent:
        stack.cli("runs", "list")
        info = stack.info
        by_address = light.run("-c", CALL, CREWLINE_ADDRESS=info["address"], CREWLINE_TOKEN=stack.token)
        by_home = light.run("-c", CALL, CREWLINE_HOME=str(stack.home))
        assert (by_address.stdout, by_home.stdout) == ("HELLO\n", "HELLO\n")
        assert stack.info == info
        logs = logs_at_exit(agent)
    assert [(x["message"], "trace_id" in x) for x in logs if x["level"] != "info"] == [("shouting", True)] * 2


@pytest.mark.wide
def test_a_stack_starts_an_agent_in_it_and_its_sync_client_calls_that(light, new_stack):
    entry = f'directory = "{light.folder}"\nmodule = "words.py:agent"\npython = "venv/bin/python"'
    # The light environment knows no agent named tester.
    stack = new_stack(f"[agents.words]\n{entry}\n[agents.tester]\nconcurrency = 1")
    assert stack.json("call", "words/shout", "-p", "text=one")["result"] == {"text": "ONE"}
    call = "from crewline.client import SyncClient; print(SyncClient().call('words/shout', {'text': 'two'}))"
    done = light.run("-c", call, CREWLINE_HOME=str(stack.home))
    assert (done.stdout, done.stderr) == ("{'text': 'TWO'}\n", "")

    with stack.command("serve", "agent", "words") as served:
        address = served.stdout.readline().removeprefix("words is listening on ").strip()
        assert psutil.Process(served.pid).cmdline()[0] == str(light.python)
        token = stack.cli("token", "--agent", "words").stdout
        stack.cli("agents", "check", address, CREWLINE_AGENT_TOKEN=token)
    stack.cli("agents", "check", "words", "--example", "shout", "-p", "text=three")


@pytest.mark.wide
def test_it_serves_with_mutual_tls(light, new_stack, tmp_path):
    authority, address, stack = trustme.CA(), f"127.0.0.1:{free_port()}", new_stack("")
    files = Volume(tmp_path, issue(authority) | trusting(authority)).variables()
    variables = files | {"CREWLINE_TLS_CLIENT_CA": files["CREWLINE_TLS_CA"], "CREWLINE_AGENT_TOKEN": "secret"}
    with light.serving(address, **variables):
        checks = stack.json("agents", "check", address, **variables)["checks"]
    assert {x["check"]: x["verdict"] for x in checks}["execute-token"] == "passed"


@pytest.mark.wide
def test_a_client_with_no_orchestrator_says_what_to_do(light, tmp_path):
    last_line = light.run("-c", CALL, code=1, CREWLINE_HOME=str(tmp_path)).stderr.splitlines()[-1]
    assert "Unreachable" in last_line and "Set CREWLINE_ADDRESS" in last_line


@pytest.mark.wide
def test_a_collector_without_the_exporter_costs_one_warning(light):
    collector = {"OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{free_port()}"}
    with light.serving(f"127.0.0.1:{free_port()}", CREWLINE_AGENT_TOKEN="secret", **collector) as agent:
        (warning,) = [x["message"] for x in logs_at_exit(agent) if x["level"] != "info"]
    assert "extra `otlp`" in warning


@pytest.mark.wide
def test_a_model_without_the_extra_names_it(light):
    asked = light.run("-c", f"{ASK}run()", code=1, CREWLINE_MODEL="openai:any")
    scripted = light.run("-c", f"{ASK}testing.ScriptedModel", code=1)
    assert "without the packages that a model needs" in asked.stderr and "extra `model`" in scripted.stderr


@pytest.mark.wide
def test_with_the_extra_an_agent_can_ask_a_model(tmp_path, model_server):
    environment = Environment(tmp_path)
    uv = [ROOT / ".venv/bin/uv", "pip", "install", "--quiet", "--python", environment.python]
    subprocess.run([*uv, f"{SOURCE}[model]"], check=True)
    model_server.say("are red")
    program = f"{ASK}run()\nwith testing.ScriptedModel('are blue'): run()"
    assert environment.run("-c", program).stdout == "are red\nare blue\n"


@pytest.mark.wide
def test_a_module_that_cannot_be_loaded_is_one_message(light):
    done = light.run("-m", "crewline.sdk", "words", "--module=missing.py:agent", code=2)
    assert done.stderr == "Error: cannot load words: there is no file missing.py\n"


@pytest.mark.wide
def test_it_installs_from_git_and_works_beside_the_whole_distribution(new_stack, tmp_path):
    environment = Environment(tmp_path)
    environment.install(f"git+{ROOT.as_uri()}#subdirectory=clients/python")
    assert environment.run("-c", RUN_SKILL).stdout == "HELLO\n"

    uv = [ROOT / ".venv/bin/uv", "pip", "install", "--quiet", "--python", environment.python]
    subprocess.run([*uv, f"git+{ROOT.as_uri()}"], check=True)
    stack = new_stack(f'[agents.words]\nmodule = "{tmp_path}/words.py:agent"\n')
    assert environment.run("-c", CALL, **stack.environment).stdout == "HELLO\n"
    assert {"crewline", "crewline-sdk"} <= environment.packages()


@pytest.mark.wide
def test_run_workflow_says_what_to_install(light):
    program = "import asyncio, crewline.sdk.testing as x; asyncio.run(x.run_workflow('welcome'))"
    assert "has the whole `crewline`" in light.run("-c", program, code=1).stderr.splitlines()[-1]
