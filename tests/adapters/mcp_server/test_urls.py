import json
import socket
import subprocess
import sys

import httpx
import pytest

from crewline.protocol import masking
from crewline.protocol.errors import AgentUnavailable, ConfigurationError
from crewline.sdk.testing import run_skill
from harness.mcp_servers import Project, questions
from harness.stacks import ROOT, free_port

pytestmark = pytest.mark.wide

PAY = {"a": {"skill": "t/pay"}}
PAGE = {"content": "<p>Sign in", "media_type": "text/html"}


class Site:
    def __init__(self, folder, port, spare_port):
        self.folder, self.port, self.spare_port = folder, port, spare_port

    def project(self, path, port=None):
        url = f"http://127.0.0.1:{port or self.port}/{path}"
        keys = 'headers.X-Key = {variable = "SHOP", prefix = "Bearer "}'
        return Project(self.folder, server=f'url = "{url}"', keys=keys)

    def give(self, name, value):
        (self.folder / f"{name}.json").write_text(json.dumps(value))

    def keys(self):
        return set((self.folder / "keys").read_text().splitlines())


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    folder, sockets = tmp_path_factory.mktemp("site"), [socket.create_server(("127.0.0.1", 0)) for _ in "ab"]
    site, descriptors = Site(folder, *(x.getsockname()[1] for x in sockets)), [x.fileno() for x in sockets]
    command = [sys.executable, "-P", ROOT / "tests/harness/mcp_site.py", *map(str, descriptors)]
    with subprocess.Popen(command, cwd=folder, pass_fds=descriptors) as process:
        for listener in sockets:
            listener.close()
        yield site
        process.kill()


@pytest.fixture
def site(running, monkeypatch):
    monkeypatch.setattr(masking, "_secrets", masking.known_secrets())
    monkeypatch.setenv("SHOP", "open-sesame")
    for file in running.folder.iterdir():
        file.unlink()
    return running


@pytest.mark.parametrize("path", ["new", "old", "sse"])
async def test_each_transport_carries_the_headers_and_a_large_result(path, site):
    outcome = await run_skill(site.project(path).agent(), "large")
    assert len(outcome.result["result"]) == 3_000_000
    assert site.keys() == {f"{site.port} Bearer open-sesame"}


async def test_a_token_that_is_renewed_in_its_file_is_used_by_the_next_call(site):
    (token := site.folder / "token").write_text("the-first-token")
    url = f'url = "http://127.0.0.1:{site.port}/old"'
    project = Project(site.folder, server=url, keys='headers.X-Key = {file = "token"}')

    def renew(_):
        token.write_text("the-second-token")
        return {"result": ""}

    steps = {"first": {"skill": "t/large"}, "a": {"skill": "t/pay", "needs": ["first"]}}
    assert (await project.run(steps, calls={"t/large": renew})).error is None
    assert site.keys() == {f"{site.port} the-first-token", f"{site.port} the-second-token"}


async def test_parallel_calls_on_an_old_revision_each_get_their_own_question(site):
    steps = {x: {"skill": "t/greet", "with": {"who": x}} for x in "ab"}
    answers = {f"t/greet: Who is {x}?\nAnswer null to decline.": {"name": x.upper()} for x in "ab"}
    outcome = await (project := site.project("old")).run(steps, answers=answers)
    assert [outcome.steps[x].result for x in "ab"] == [{"result": "A"}, {"result": "B"}]
    assert sorted(project.effects) == ["a", "b"]


@pytest.mark.parametrize(("path", "status"), [("new", 429), ("old", 404), ("old", 400)])
async def test_a_call_that_the_server_did_not_take_is_retried_without_a_question(path, status, site):
    site.give("faults", [{"status_code": status}] * 3)
    outcome = await (project := site.project(path)).run(PAY)
    assert (outcome.steps["a"].result, project.effects) == ({"result": "paid"}, ["pay"])


@pytest.mark.parametrize(
    "fault",
    [
        {"status_code": 502},
        {"status_code": 202},
        PAGE,
        {"content": "{", "media_type": "application/json"},
        {"media_type": "text/event-stream"},
    ],
)
async def test_a_call_whose_answer_is_lost_goes_to_a_person(fault, site):
    site.give("faults", [fault])
    outcome = await (project := site.project("new")).run(PAY, "repeat")
    assert (outcome.error, len(questions(outcome)), project.effects) == (None, 1, ["pay"])


async def test_headers_do_not_follow_a_redirect_to_another_origin(site):
    redirect = {"status_code": 307, "headers": {"location": f"http://127.0.0.1:{site.spare_port}/new"}}
    site.give("faults", [redirect])
    outcome = await site.project("new").run(PAY)
    site.give("always", redirect)
    with pytest.raises(ConfigurationError, match="not followed"):
        await site.project("new").call()
    assert (outcome.error.code, site.keys()) == ("TOOL_REFUSED", {f"{site.port} Bearer open-sesame"})


async def test_a_call_to_a_server_that_has_gone_is_known_not_to_have_been_sent(site):
    def close(_):
        httpx.get(f"http://127.0.0.1:{site.port}/close", trust_env=False)
        return {"result": ""}

    steps = {"first": {"skill": "t/large"}, "a": {"skill": "t/pay", "needs": ["first"]}}
    outcome = await site.project("new", site.spare_port).run(steps, calls={"t/large": close})
    assert (outcome.error.code, outcome.steps["a"].attempts) == ("SERVER_UNAVAILABLE", 5)


@pytest.mark.parametrize(
    ("answer", "error", "message"),
    [
        ({"status_code": 401}, ConfigurationError, "HTTP 401 Unauthorized"),
        ({"status_code": 404}, ConfigurationError, "HTTP 404 Not Found"),
        (PAGE, ConfigurationError, "did not answer as one"),
        ({"status_code": 503}, AgentUnavailable, "HTTP 503"),
    ],
)
async def test_a_url_that_is_no_server_says_why(answer, error, message, site):
    site.give("always", answer)
    with pytest.raises(error, match=message):
        await site.project("new").call()


async def test_a_url_where_nothing_listens_is_an_agent_that_is_away(site):
    with pytest.raises(AgentUnavailable, match="cannot be reached"):
        await site.project("new", free_port()).call()
