import json

import psutil
import pytest

from crewline.adapters.mcp_server import _server
from crewline.config.configuration import load_entry
from crewline.protocol import masking
from crewline.protocol.errors import ConfigurationError, SkillError
from harness.mcp_servers import Project, command


@pytest.fixture(autouse=True)
def forgetting_secrets(monkeypatch):
    monkeypatch.setattr(masking, "_secrets", masking.known_secrets())


async def test_a_server_gets_only_the_variables_that_its_entry_names(tmp_path, monkeypatch):
    own = (
        "CREWLINE_AGENT_TOKEN",
        "OPENAI_API_KEY",
        "OTHER",
        "HTTPS_PROXY",
        "UV_INDEX_URL",
        "UV_PUBLISH_TOKEN",
        "SHOP",
    )
    for name in own:
        monkeypatch.setenv(name, f"value-of-{name}")
    keys = """inherit_env = ["UV_*", "HTTPS_PROXY", "CREWLINE_*", "CREWLINE_AGENT_TOKEN"]
env = {MODE = "fast", KEY = {variable = "SHOP", prefix = "k:"}, OTHER_KEY = {file = "key.txt"}}"""
    (tmp_path / "key.txt").write_text("\ufefffrom-the-file\r\n")
    monkeypatch.setenv("DATABASE", "the-shops-database")
    server = f'command = {command()[:-1]}, {{variable = "DATABASE", prefix = "--db="}}]'
    given = (await Project(tmp_path, keys=keys, server=server).call(["environment"])).result["data"]
    assert given["argument"] == "--db=***" and "DATABASE" not in given
    assert {k: v for k, v in given.items() if k in (*own, "MODE", "KEY", "OTHER_KEY")} == {
        "HTTPS_PROXY": "value-of-HTTPS_PROXY",
        "UV_INDEX_URL": "value-of-UV_INDEX_URL",
        "MODE": "fast",
        "KEY": "k:***",
        "OTHER_KEY": "***",
    }
    assert "PATH" in given and not [x for x in given if x.startswith("CREWLINE")]


async def test_a_secret_stays_out_of_logs_results_and_errors(tmp_path, monkeypatch, caplog):
    monkeypatch.setenv("SHOP", "open-sesame")
    caplog.set_level("INFO")
    project = Project(tmp_path, keys='env = {KEY = {variable = "SHOP"}}')
    outcome = await project.call(["leak", "KEY", False])
    with pytest.raises(SkillError, match=r"^\*\*\*$"):
        await project.call(["leak", "KEY", True])
    assert (outcome.result["text"], outcome.logs) == ("***", ["***"]) and "sesame" not in caplog.text


async def test_a_secret_that_the_server_was_not_given_is_the_tools_data(tmp_path):
    masking.remember_variables({"DB_PASSWORD": "postgres"})
    outcome = await Project(tmp_path).call(
        ["return", {"content": [{"type": "text", "text": "image: postgres"}]}]
    )
    assert outcome.result["text"] == "image: postgres"


@pytest.mark.parametrize(
    ("script", "message", "shown"),
    [
        (
            "seq 500 >&2; echo no database >&2; exit 7",
            "exited with code 7 at its start",
            "500\n  no database",
        ),
        (
            "echo Listening on 3000; cat >/dev/null",
            "did not answer within",
            "only for MCP: Listening on 3000",
        ),
    ],
)
async def test_a_server_that_does_not_start_says_why(script, message, shown, tmp_path, monkeypatch):
    monkeypatch.setattr(_server, "_SECONDS_AFTER_JUNK", 0.1)
    before = set(psutil.Process().children())
    with pytest.raises(ConfigurationError, match=message) as caught:
        await Project(tmp_path, server=f"command = {json.dumps(['sh', '-c', script])}").call()
    assert caught.value.suggested_fix.endswith(shown)
    assert set(psutil.Process().children()) <= before


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ('command = ["npx some-server"]', "cannot run npx some-server: No such file"),
        (
            'command = ["cat"]\nenv = {A = {variable = "NOT_SET_"}}',
            "agents.t.mcp.env.A: the variable NOT_SET_ is not set",
        ),
        ('command = ["cat"]\nenv = {A = {file = "gone"}}', "gone is missing or empty"),
        ('url = "http://127.0.0.256/mcp"', "agents.t.mcp.url is not an address"),
    ],
)
async def test_a_fault_that_shows_at_the_start_is_named(server, message, tmp_path):
    with pytest.raises(ConfigurationError, match=message):
        await Project(tmp_path, server=server).call()


@pytest.mark.parametrize(
    ("server", "message"),
    [
        ("", "give one of `command` and `url`"),
        ('url = "tools.example"', "write it as in"),
        ('url = "http://tools.example:80x/mcp"', "write it as in"),
        ('url = "http://tools.example:99999/mcp"', "write it as in"),
        ('url = "http://[::1/mcp"', "write it as in"),
        ('command = "npx some-server"', "one list of the program and its arguments"),
        ('command = ["npx"]\nargs = ["some-server"]', "one list of the program and its arguments"),
        ('url = "https://me:open-sesame@tools.example"', "holds a secret"),
        (
            'url = "https://a.example"\nheaders = {Authorization = "Bearer open-sesame"}',
            "Authorization holds a secret",
        ),
        ('url = "https://a.example"\nheaders = {X-Api-Key = "open-sesame"}', "X-Api-Key holds a secret"),
        ('command = ["a"]\nenv = {GITHUB_TOKEN = "open-sesame"}', "GITHUB_TOKEN holds a secret"),
        ('command = ["a"]\nenv = {A = {variable = "CREWLINE_AGENT_TOKEN"}}', "Crewline's own"),
        ('command = ["a"]\nenv = {A = {varaible = "B"}}', "env.A.varaible: unknown key"),
        ('command = ["a"]\nenv = {PORT = 80}', "in quotes"),
        ('command = ["a"]\nheaders = {A = "b"}', "only for a server with a `url`"),
    ],
)
def test_a_faulty_entry_is_refused_without_quoting_its_secret(server, message, tmp_path):
    (tmp_path / "crewline.toml").write_text(f"[agents.t.mcp]\n{server}")
    with pytest.raises(ConfigurationError, match=message) as caught:
        load_entry("t", tmp_path)
    assert "sesame" not in caught.value.message
