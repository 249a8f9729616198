import re
import shutil
import subprocess
import sys

import jsonschema
import pytest

from crewline.config import yamlfile
from harness.stacks import ROOT, Stack

EXAMPLES = ROOT / "examples"


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    stack = Stack(tmp_path_factory.mktemp("examples"))
    shutil.copytree(EXAMPLES, stack.home, ignore=shutil.ignore_patterns("node_modules"), dirs_exist_ok=True)
    yield stack
    stack.close()


def test_a_users_agent_answers_a_call(stack):
    run = stack.json("call", "greeter/greet", "-p", "name=Ada")
    assert (run["state"], run["result"], run["error"], run["gaps"]) == (
        "COMPLETED",
        {"text": "Hello, Countess Ada"},
        None,
        [],
    )
    assert [(x["id"], x["agent"], x["skill"], x["attempts"]) for x in run["steps"]] == [
        ("greet", "greeter", "greet", 1),
        ("greet/find", "directory", "find", 1),
    ]


def test_welcome_waits_for_its_approval_and_falls_back(stack):
    run = stack.json("run", "welcome", "-p", "who=Софья", code=5)
    assert run["steps"][1]["approval"] == 'Send "Hello, профессор Софья"?'
    run = stack.json("runs", "approve", run["run_id"], "send")
    assert run["result"] == {"channel": "sms", "body": "Hello, профессор Софья"}
    stack.cli("runs", "files", run["run_id"], "--out", "sent")
    assert [file.read_text() for file in (stack.folder / "sent").iterdir()] == ["Hello, профессор Софья"]


@pytest.mark.wide
def test_a_sentence_starts_welcome_and_a_rejection_undoes_it(stack):
    assert stack.json("ask", "welcome Grace", code=5)["plan"]["parameters"] == {"who": "Grace"}
    run = stack.json("ask", "welcome Grace", "--yes", code=5)
    assert (
        "taking back: Hello, Admiral Grace"
        in stack.cli("runs", "reject", run["run_id"], "send", code=1).stderr
    )


def test_an_unclear_sentence_lists_candidates_and_runs_nothing(stack):
    before = stack.json("runs", "list")
    found = stack.json("ask", 'send "hi"', "--yes", code=2)
    assert {x["command"] for x in found["candidates"][:2]} == {
        f"crewline call {x}/send -p body=hi" for x in ("mail", "sms")
    }
    assert len(stack.json("runs", "list")["runs"]) == len(before["runs"])
    assert stack.json("ask", 'send "hi" by sms', "--yes")["result"] == {"channel": "sms", "body": "hi"}


def test_roll_call_reports_the_unknown_as_a_gap(stack):
    run = stack.json("run", "roll-call", "-p", 'people=["Ada", "Bob"]', code=3)
    assert run["result"] == {"greetings": ["Hello, Countess Ada"], "message": "Greeted 1 of 2"}
    assert run["gaps"] == ["the optional step greet[1] failed: UNKNOWN_PERSON: nobody is called Bob"]


@pytest.mark.wide
def test_the_example_of_a_skills_test_passes(stack):
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "test_greeter.py"], cwd=stack.home, capture_output=True, text=True
    )
    assert "2 passed" in done.stdout


def test_the_clients_example_in_the_docs_runs(stack):
    program = re.search(r"```python\n(.*?)```", (ROOT / "docs/guides/client.md").read_text(), re.DOTALL)[1]
    done = subprocess.run(
        [sys.executable, "-c", program], env=stack.variables(), capture_output=True, text=True
    )
    assert done.stdout.splitlines()[-1] == "COMPLETED {'channel': 'mail', 'body': 'Hello, Countess Ada'}", (
        done.stderr
    )


def test_the_published_schema_accepts_the_workflows_and_refuses_a_misspelt_key():
    validator = jsonschema.Draft202012Validator(
        yamlfile.load((ROOT / "docs/workflow.schema.json").read_text(), "").data
    )
    files = [*EXAMPLES.glob("**/workflows/*.yaml"), *ROOT.glob("orchestrator/**/workflows/*.yaml")]
    assert len(files) >= 3
    for file in files:
        validator.validate(yamlfile.load(file.read_text(), file.name).data)
    assert not validator.is_valid({"name": "x", "steps": {"a": {"skill": "a/b", "need": []}}})
