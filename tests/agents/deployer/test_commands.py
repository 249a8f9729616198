import asyncio
import os

import psutil
import pytest

from crewline.config import variables
from crewline.sdk import SkillError
from harness.stacks import eventually

HEALTH = "http://127.0.0.1:9/health"
RESUMED = {"idempotency_key": "same", "checkpoint": {"requested": 1, "orders": 1}}
FIRST = {"idempotency_key": "same", "checkpoint": {"requested": 1}}


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    """The lines that the commands have written to $LEDGER."""
    (file := tmp_path / "ledger").touch()
    monkeypatch.setenv("LEDGER", str(file))
    return lambda: file.read_text().splitlines()


def commands(then="true", health=HEALTH):
    command = f'echo "up $(cat VERSION)$CREWLINE_HOME" >> "$LEDGER"; {then}'
    undo = 'echo "down $(tar -xzOf "$PREVIOUS_ARTIFACT" VERSION)" >> "$LEDGER"'
    return {"command": command, "undo": undo, "health": health}


def verdicts(*healthy):
    answers = iter(healthy)
    return {"deployer/verify": lambda _: {} if next(answers) else SkillError("VERIFY_FAILED", "HTTP 500")}


@pytest.mark.wide
async def test_a_command_runs_once_and_an_unhealthy_release_is_undone(deploy, project, ledger, failure):
    first = project("1")
    for options in (FIRST, RESUMED):
        assert (await deploy(first, commands(), verdicts(True), **options)).result["verified"]
    error = await failure(deploy(project("2"), commands(), verdicts(False, True)))
    assert error.message == "notes is not healthy: HTTP 500\nThe undo command has run.\nIt is healthy again."
    assert ledger() == ["up 1", "up 2", "down 1"]


async def test_it_asks_when_it_cannot_know_whether_the_command_ran(deploy, project, ledger):
    outcome = await deploy(project(), commands(health=None), **RESUMED)
    assert outcome.approvals[1].startswith("It is not known whether the deploy command ran")
    assert outcome.gaps == ["The release was not verified: no `health` address was given."]
    assert (outcome.result["verified"], ledger()) == (False, ["up 1"])


@pytest.mark.wide
async def test_it_asks_when_the_stack_has_another_environment(deploy, project):
    theirs = variables.marks({**os.environ, "KUBECONFIG": "staging", "SHLVL": "9"})
    outcome = await deploy(project(), {"command": "true", "caller_variables": theirs})
    assert "would get other values of KUBECONFIG. Go on?" in outcome.approvals[1]


@pytest.mark.wide
async def test_a_failed_command_that_did_no_harm_is_not_undone(deploy, project, ledger, failure):
    error = await failure(deploy(project(), commands("echo denied; exit 7"), verdicts(True)))
    assert error.code == "COMMAND_FAILED"
    assert error.message.splitlines()[:2] == ["The deploy command exited with code 7.", "denied"]
    assert ledger() == ["up 1"]


@pytest.mark.wide
async def test_a_cancelled_command_is_stopped_and_undone(deploy, project, ledger, monkeypatch):
    monkeypatch.setattr("crewline.agents.deployer._commands.PATIENCE", 0.2)
    await deploy(project("1"), commands(), verdicts(True))
    attempt = asyncio.create_task(deploy(project("2"), commands("sleep 600")))
    await eventually(lambda: len(ledger()) == 2)
    attempt.cancel()
    await asyncio.wait([attempt])
    await eventually(lambda: ledger() == ["up 1", "up 2", "down 1"])


@pytest.mark.wide
async def test_a_runner_that_dies_under_its_command_leads_to_a_question(
    deploy, project, ledger, failure, tmp_path
):
    folder, gate = project(), tmp_path / "gate"
    parameters = commands(f'echo $PPID >> "$LEDGER"; until [ -e {gate} ]; do sleep 0.05; done')
    attempt = asyncio.create_task(failure(deploy(folder, parameters, **FIRST)))
    await eventually(lambda: len(ledger()) == 2)
    psutil.Process(int(ledger()[1])).kill()
    gate.touch()
    assert ((await attempt).code, (await attempt).retryable) == ("RUNNER_FAILED", True)
    outcome = await deploy(folder, parameters, verdicts(True), **RESUMED)
    assert outcome.approvals[1].startswith("It is not known whether the deploy command ran")
