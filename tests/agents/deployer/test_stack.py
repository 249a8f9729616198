"""Deploys through the real command line, orchestrator and agents."""

import re
import signal
from pathlib import Path

import httpx
import psutil
import pytest

from crewline.agents.deployer._app import App
from harness.apps import sign_in
from harness.collector import attributes, collecting
from harness.stacks import eventually

pytestmark = pytest.mark.wide

WIPE = """
from alembic import op

revision, down_revision = "0002", "0001"


def upgrade():
    # Harmless on the tests' empty database.
    if op.get_bind().exec_driver_sql("DELETE FROM customers").rowcount:
        op.get_bind().exec_driver_sql("COMMIT")
        raise RuntimeError("the migration broke")


def downgrade():
    pass
"""


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def kill_deployer(stack):
    children = psutil.Process(stack.info["pid"]).children()
    (agent,) = (x for x in children if x.cmdline()[-1:] == ["deployer"])
    agent.kill()


async def test_the_generated_crm_deploys_and_a_broken_release_rolls_back(new_stack, tmp_path):
    stack, crm = new_stack("", CREWLINE_ADVISORY_URL="off"), tmp_path / "crm"
    stack.cli("create", "Create a CRM with customers, products and orders", "--out", crm, "--yes")
    # `create` has just run all of the app's tests. Each deploy needs only those that run its migrations.
    settings = crm / "solution/mvp/pyproject.toml"
    settings.write_text(
        settings.read_text().replace('testpaths = ["tests"]', 'testpaths = ["tests/test_service.py"]')
    )
    before = files(crm)
    try:
        # With no advisory service, the run has that one gap.
        run = stack.json("deploy", crm, code=3)
        assert len(run["gaps"]) == 1
        skills = {step["id"]: f"{step['agent']}/{step['skill']}" for step in run["steps"]}
        assert {(skills.get(x["parent_id"]), skills[x["id"]], x["state"]) for x in run["steps"]} == {
            (None, "deployer/deploy", "COMPLETED"),
            ("deployer/deploy", "tester/test", "COMPLETED"),
            ("tester/test", "reviewer/code-analysis", "COMPLETED"),
            ("reviewer/code-analysis", "reviewer/doc-check", "COMPLETED"),
            ("deployer/deploy", "deployer/build", "COMPLETED"),
            ("deployer/build", "security/dependency-check", "COMPLETED"),
            ("deployer/deploy", "deployer/verify", "COMPLETED"),
            ("deployer/verify", "monitor/health-check", "COMPLETED"),
        }
        assert files(crm) == before
        log = stack.cli("apps", "logs", "crm-mvp").stdout
        file = Path(re.search(r"with what is in (.+)", log)[1])
        password = file.read_text().strip()
        assert password not in log and file.stat().st_mode & 0o777 == 0o600
        stack.cli("down")
        urls = run["result"]["urls"]
        with httpx.Client(base_url=urls["API_PORT"], trust_env=False, timeout=60) as api:
            sign_in(api, password)
            api.post("/customers", json={"name": "Ada", "email": "ada@example.com"}).raise_for_status()
            customers = api.get("/customers").json()
            assert "Ada" in str(customers)

            (crm / "solution/mvp/migrations/versions/0002_wipe.py").write_text(WIPE)
            error = stack.json("deploy", crm / "solution/mvp", code=1)["error"]
            assert error["details"] == {"release": 2, "rolled_back_to": 1, "healthy": True}
            assert "the migration broke" in error["message"]
            assert api.get("/customers").json() == customers
            assert "streamlit" in api.get(urls["PAGES_PORT"]).text.lower()
        assert stack.json("apps", "status", "crm-mvp")["apps"][0]["release"] == 1
    finally:
        for app in stack.json("apps", "status")["apps"]:
            stack.cli("apps", "stop", app["name"])


async def test_a_cancel_a_pause_or_a_crash_in_a_trial_leaves_one_release(home, new_stack, project, ask):
    stack, folder = new_stack(""), project("1")
    url = stack.json("deploy", folder)["result"]["urls"]["PORT"]
    ask(url, "kept")
    app = App(stack.home / "apps/notes")

    async def on_trial(version):
        """Deploys a release that has damaged the data, and will not listen until its folder has `go`."""
        start = "rm notes.db*; touch damaged; until [ -e go ]; do sleep 0.05; done; python notes.py"
        run = stack.json(
            "deploy", project(version, folder=folder), "--start", start, "--wait", "5m", "--detach"
        )
        await eventually((app.live / "app/damaged").exists)
        return run["run_id"]

    async def is_back():
        await eventually(lambda: app.condition().is_up(1))
        assert (ask(url)["version"], ask(url)["notes"]) == ("1", ["kept"])

    run_id = await on_trial("2")
    stack.cli("runs", "cancel", run_id)
    await is_back()

    run_id = await on_trial("3")
    stack.kill(signal.SIGKILL)
    await is_back()
    async with stack.client() as client:
        await client.get(run_id)
        await eventually((app.live / "app/damaged").exists)
        number = app.condition().release
        kill_deployer(stack)
        await eventually(lambda: (app.condition().release or 0) > number and app.condition().started)
        await client.pause(run_id)
        (app.live / "app/go").touch()
        assert (await client.wait(run_id)).state == "PAUSED"
        await is_back()

        await client.resume(run_id)
        await eventually((app.live / "app/damaged").exists)
        (app.live / "app/go").touch()
        run = await client.wait(run_id)
    assert (run.state, ask(url)["version"]) == ("COMPLETED", "3")
    assert all(step.state.ended for step in run.steps)
    assert list(app.read().done.values()) == [1, run.result["release"]]
    assert [step.attempts for step in run.steps if step.skill == "test"] == [1]


async def test_yes_covers_typed_commands_and_a_crash_runs_none_twice(home, new_stack, project, tmp_path):
    stack, ledger, gate = new_stack(""), tmp_path / "ledger", tmp_path / "gate"
    folder = project(table=f"command = 'echo from the file >> {ledger}'")
    assert "$ echo from the file" in stack.cli("deploy", folder, "--yes", code=5).stderr

    command = f"echo typed >> {ledger}; until [ -e {gate} ]; do sleep 0.05; done"
    run_id = stack.json("deploy", folder, "--command", command, "--yes", "--detach")["run_id"]
    try:
        await eventually(ledger.exists)
        stack.kill(signal.SIGKILL)
    finally:
        gate.touch()
    assert stack.cli("runs", "watch", run_id, code=3)
    assert ledger.read_text() == "typed\n"

    (folder / "test_notes.py").unlink()
    assert stack.json("deploy", folder, "--command", command, "--yes", code=1)["error"]["code"] == "NO_TESTS"
    assert ledger.read_text() == "typed\n"


async def test_the_nested_calls_are_one_trace_with_the_right_parents(home, new_stack, project):
    branches = {
        "reviewer/doc-check": ["deployer", "tester", "reviewer", "reviewer"],
        "security/dependency-check": ["deployer", "deployer", "security"],
        "monitor/health-check": ["deployer", "deployer", "monitor"],
    }
    with collecting() as (collector, variables):
        stack = new_stack("", **variables)
        run = stack.json("deploy", project())
        stack.cli("down")

    assert collector.orphans() == []
    (root,) = collector.named("crewline deploy")
    assert {span.trace_id for span in collector.spans.values()} == {root.trace_id}
    for skill, callers in branches.items():
        lineage = collector.lineage(collector.named(f"skill {skill}")[0])
        assert lineage == [
            *("crewline deploy", "OrchestratorService/StartRun", "invoke_workflow deployer/deploy"),
            *(f"invoke_agent {agent}" for agent in callers),
            *("AgentService/Execute", f"skill {skill}"),
        ]

    def step_of(span):
        return attributes(span).get("crewline.step.id", "")

    attempts, skills = (collector.of_run(run["run_id"], x) for x in ("invoke_agent", "skill"))
    assert {step_of(x) for x in attempts} == {step_of(x) for x in skills} == {x["id"] for x in run["steps"]}
    for span in attempts:
        assert step_of(collector.parent(span)) == step_of(span).rpartition("/")[0]
    for span in skills:
        assert step_of(collector.parent(collector.parent(span))) == step_of(span)
    tools = [span for span in collector.spans.values() if span.name.startswith("execute_tool")]
    assert tools and all(collector.parent(span).name.startswith("skill ") for span in tools)
