"""How a run's end is reported, whichever command sees it."""

import shlex

import pytest

from harness.stacks import step
from pyenv.wheelhouse import write_files


@pytest.mark.parametrize(
    ("steps", "code"),
    [
        ({"one": step(["fail", "PARAMETER_INVALID"]), "two": step(needs="one")}, 2),
        ({"one": step(), "two": step(["fail", "PARAMETER_INVALID"], needs="one")}, 1),
        pytest.param(
            {"one": step(["call", "b/do", [["fail", "PARAMETER_MISSING"]]])}, 1, marks=pytest.mark.wide
        ),
    ],
    ids=["first", "after other work", "nested"],
)
def test_input_that_a_skill_refuses_exits_2_only_if_nothing_else_ran(stack, steps, code):
    assert stack.json("run", stack.job(steps).target, code=code)["error"]["code"].startswith("PARAMETER_")


def approve(stack, paused, code):
    [line] = [x for x in paused.stderr.splitlines() if "crewline runs approve" in x]
    return stack.cli(*shlex.split(line)[1:], code=code)


@pytest.mark.wide
@pytest.mark.parametrize("name", ["create", "fix", "diagnose", "change"])
def test_a_workflow_named_like_a_built_in_one_prints_its_own_result(stack, name):
    job = stack.job({"one": step(value="mine", approval="Go?")}, name=name, output="${{ steps.one.result }}")
    assert approve(stack, stack.cli("run", job.target, code=5), 0).stdout == '"mine"\n'


@pytest.mark.wide
def test_a_deploy_that_is_approved_later_ends_with_its_summary(new_stack, tmp_path):
    stack = new_stack("")
    files = {"notes.py": "", "test_notes.py": "import notes\ndef test_it(): pass"}
    folder = write_files(tmp_path / "notes", files)
    refused = stack.json("deploy", folder, "--env", "PIN=open-sesame", code=2)
    assert refused["error"]["code"] == "START_MISSING"
    assert refused["inputs"]["env"] and "open-sesame" not in str(refused)
    shown = approve(stack, stack.cli("deploy", folder, "--command", "echo sent", code=5), 3).stdout
    assert shown.startswith("Tests: 1 passed.\n")
    assert shown.endswith("notes is deployed, but not verified.\n")


@pytest.mark.wide
@pytest.mark.parametrize(
    ("command", "words", "code"),
    [
        (["test"], "PASSED  1 passed", 0),
        (["fix"], "PASSED  1 passed", 0),
        (["review", "--strict"], "Failed: 1 fault.", 1),
        (["diagnose"], "No faults in what was checked", 3),
    ],
)
async def test_a_run_that_is_retried_ends_as_its_first_command_would(
    new_stack, tmp_path, command, words, code
):
    stack = new_stack("")
    folder = write_files(tmp_path / "app", {"app.py": "import os\n", "test_app.py": "def test_it(): pass"})
    with stack.command(*command, folder) as first:
        run_id = first.stderr.readline().split()[1]
        async with stack.client() as client:
            await client.cancel(run_id)
            assert (await client.wait(run_id)).state == "CANCELLED"
    assert words in stack.cli("runs", "retry", run_id, code=code).stdout
