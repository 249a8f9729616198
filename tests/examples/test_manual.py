"""The pages on writing an agent, followed block by block."""

import os
import re
import shutil
import sys
import textwrap

import pytest

from crewline.sdk.testing import run_skill
from harness.manual import blocks, follow, script
from harness.stacks import ROOT, free_port
from harness.toolchains import BUILT


@pytest.mark.wide
def test_python_in_five_minutes_and_then_elsewhere(tmp_path):
    start = blocks("guides/agents.md", "Python in five minutes")
    call = next(x for x in start if x.language == "console")
    commands = "".join(map(script, [*start, *blocks("guides/agents.md", "Running elsewhere")]))
    port = free_port()
    commands += f"until (: </dev/tcp/127.0.0.1/{port}) 2>/dev/null; do kill -0 $!; sleep 0.1; done\n"
    commands += f"{script(call)}crewline agents check 127.0.0.1:{port}\n"
    assert "1 passed" in follow(commands.replace("7501", str(port)), tmp_path, dict(os.environ))


async def test_the_test_of_a_nested_call():
    greeter, test = {"__name__": "greeter"}, {}
    exec(compile((ROOT / "examples/greeter.py").read_text(), "greeter.py", "exec"), greeter)
    [block] = blocks("guides/agents.md", "Testing")
    source = f"async def test():\n{textwrap.indent(block.text, '    ')}    return outcome"
    exec(source, {"agent": greeter["agent"], "run_skill": run_skill}, test)
    assert (await test["test"]()).progress == [(50, "looking up")]


@pytest.mark.wide
def test_building_joining_running_and_checking_the_other_languages(tmp_path):
    for folder in ("proto", "clients/go", "clients/node", "examples"):
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=BUILT)
    shutil.copy(ROOT / "buf.yaml", tmp_path)
    (tmp_path / "gopath/src").mkdir(parents=True)
    (tmp_path / "gopath/src/crewline").symlink_to(tmp_path / "clients/go")

    page = blocks("guides/other-languages.md")
    settings = tmp_path / "examples/three-languages/crewline.toml"
    [excerpt] = [x for x in page if x.language == "toml"]
    assert excerpt.text in settings.read_text()
    commands = "".join(script(x) for x in page if x is not excerpt)
    for shown in ("7501", "7502"):
        port = str(free_port())
        commands = re.sub(rf"\b{shown}\b", port, commands)
        settings.write_text(settings.read_text().replace(f':{shown}"', f':{port}"'))

    tools = {
        "GO111MODULE": "off",
        "GOPATH": f"{tmp_path}/gopath:/usr/share/gocode",
        "npm_config_prefer_offline": "true",
        "npm_config_audit": "false",
    }
    assert follow(commands, tmp_path, os.environ | tools).count(" 0 failed") == 2


def test_the_tests_of_the_order_process(monkeypatch):
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "path", [*sys.path])
    page = {}
    exec(blocks("guides/testing.md")[0].text, page)
    first, second = (test for name, test in page.items() if name.startswith("test_"))
    first()
    second()
