import shutil
import sys
import threading
from contextlib import suppress
from pathlib import Path

import psutil
import pytest

from crewline.client import Job
from harness.model_server import ModelServer
from harness.skill_folders import skill_md, write_files
from harness.stacks import ROOT, Stack, ended, eventually, free_port, history, waiting

pytestmark = pytest.mark.wide

AGENTS = f"""
[agents.billing]
module = "{Path(__file__).with_name("billing.py")}:agent"
needs_approval = ["refund"]

[agents.support]
instructions = "Answer questions about orders."
may_call = ["billing/*", "expert/ask"]
max_turns = 6

[agents.expert]
instructions = "You know the rules."
may_call = ["*"]

[agents.office]
skills = "skills"
python = "{sys.executable}"
may_call = ["billing/*"]
"""
SKILLS = {
    "skills/tally/SKILL.md": skill_md("Counts."),
    "skills/tally/add.sh": 'echo "$1" >> "$2"; wc -l < "$2"',
}
MODELS = ["anthropic:claude-sonnet-4-5", "openai-chat:scripted", "openai-responses:scripted"]


@pytest.fixture(scope="module")
def served(tmp_path_factory, no_crew):
    with ModelServer() as server:
        stack = Stack(tmp_path_factory.mktemp("adapters"), AGENTS + no_crew, **server.environment)
        write_files(stack.home, SKILLS)
        yield stack, server
        stack.close()


@pytest.fixture
def stack(served, monkeypatch):
    for name, value in served[0].environment.items():
        monkeypatch.setenv(name, value)
    return served[0]


@pytest.fixture
def model(served):
    served[1].reset()
    return served[1]


def add(line, file="count.txt"):
    return "run_script", {"path": "add.sh", "arguments": [line, file]}


def files_of(stack, run_id):
    stack.cli("runs", "files", run_id, "--out", run_id)
    return {file.name: file.read_text() for file in (stack.folder / run_id).iterdir()}


def kill_everything(stack):
    # Stopped first, so that it starts no agent again. A process may end by itself once another is dead.
    (orchestrator := psutil.Process(stack.info["pid"])).suspend()
    for process in orchestrator.children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            process.kill()
    stack.kill()


@pytest.mark.parametrize("name", MODELS)
async def test_a_kill_in_mid_conversation_repeats_no_response_call_or_script(name, new_stack, no_crew):
    with ModelServer() as model:
        stack = new_stack(
            AGENTS.replace('"expert/ask"', '"office/*"') + no_crew, **model.environment_for(name)
        )
        write_files(stack.home, SKILLS)
        read = ("read_file", {"path": "invoice-7.txt"})
        model.calls(("billing__find", {"order": "7"}), ("billing__find", {"order": "0"}))
        model.call("office__tally", text="Count.")
        model.calls(read, add("a", "invoice-7.txt"), ("billing__find", {"order": "8"}))
        model.calls(add("b", "invoice-8.txt"), read)
        model.say("lost", gate=threading.Event())
        model.calls(add("c", "invoice-7.txt"))
        model.say("Counted.")
        model.say("It is 120.")
        run_id = stack.json("call", "support/ask", "-p", "text=Order 7?", "--detach")["run_id"]
        await eventually(lambda: len(model.requests) == 5)
        kill_everything(stack)
        stack.cli("runs", "watch", run_id)
    run = stack.json("runs", "show", run_id)
    assert (run["result"], run["gaps"], len(model.requests)) == ({"text": "It is 120."}, [], 8)
    assert model.requests[5].results == model.requests[4].results
    assert (model.requests[4].results[0], model.requests[4].results[-1]) == ("120\n", "120\na\n")
    assert "NO_ORDER" in model.requests[-1].results[1] and "Counted." in model.requests[-1].results[2]
    assert sorted(stack.labels(run_id)) == ["find 0", "find 7", "find 8"]
    assert files_of(stack, run_id) == {"invoice-7.txt": "120\na\nc\n", "invoice-8.txt": "120\nb\n"}


@pytest.mark.parametrize("skill", ["support/ask", "office/tally"])
@pytest.mark.parametrize("agrees", [True, False])
async def test_a_call_waits_for_the_approval_that_the_operator_demands(skill, agrees, stack, model):
    model.calls(add("a") if skill == "office/tally" else ("billing__find", {"order": "7"}))
    model.call("billing__refund", order="7")
    model.say("Seen to.")
    async with stack.client() as client:
        run = await client.start(Job(skill, {"text": "Refund order 7."}))
        step = await waiting(client, run.run_id, "approval")
        assert '"order": "7"' in step.wait.message and "refund 7" not in stack.labels(run.run_id)
        await (client.approve if agrees else client.reject)(run.run_id, step.id)
        run = await ended(client, run.run_id)
    assert (run.result, len(model.requests)) == ({"text": "Seen to."}, 3)
    assert stack.labels(run.run_id).count("refund 7") == agrees
    assert ("refunded" if agrees else "APPROVAL_REJECTED") in model.requests[-1].results[-1]
    assert list(files_of(stack, run.run_id).values()) in (["a\n"], ["120\n"])


async def test_the_answer_streams_and_a_session_keeps_the_conversation(stack, model):
    for text in ("Hello, Ada. How can I help?", "You are Ada.", "I do not know."):
        model.say(text)
    async with stack.client() as client:
        await client.sessions.create("ada")
        first = await client.start(Job("support/ask", {"text": "I am Ada."}, session="ada"))
        pieces = [event.data["text"] for event in await history(client, first.run_id, "text_written")]
        for session in ("ada", ""):
            await client.run(Job("support/ask", {"text": "Who am I?"}, session=session))
    assert "".join(pieces) == "Hello, Ada. How can I help?"
    assert "I am Ada." in model.requests[1].text and "Hello, Ada." in model.requests[1].text
    assert "Ada" not in model.requests[2].text


@pytest.mark.parametrize("session", ["", "desk"])
async def test_the_items_of_a_loop_share_no_conversation(session, stack, model):
    each = {"for_each": ["Ada", "Bob"], "skill": "support/ask", "with": {"text": "${{ item }}"}}
    last = {"needs": ["each"], "skill": "support/ask", "with": {"text": "Cy"}}
    for _ in range(3):
        model.say("Hello.")
    async with stack.client() as client:
        if session:
            await client.sessions.create(session)
        run = await client.run(stack.job({"each": each, "last": last}, job={"session": session}))
    assert run.state == "COMPLETED"
    assert [len(request.body["messages"]) for request in model.requests] == [2, 2, 2]


async def test_agents_that_may_call_each_other_never_go_in_a_circle(stack, model):
    model.call("expert__ask", text="What is the rule?")
    model.call("support__ask", text="What was the question?")
    model.say("Refund within a month.")
    model.say("A month.")
    async with stack.client() as client:
        run = await client.run(Job("support/ask", {"text": "How long?"}))
    assert (run.result, len(run.steps)) == ({"text": "A month."}, 2)
    assert "expert__ask" not in model.requests[1].tools
    assert "expert may not call support/ask, which is waiting" in model.requests[2].results[0]


def test_a_retry_after_max_turns_runs_the_scripts_anew(stack, model):
    for _ in range(20):
        model.calls(("run_script", {"path": "later.sh"}))
    failed = stack.json("call", "office/tally", "-p", "text=Go", code=1)
    assert failed["error"]["code"] == "MODEL_REQUESTS_EXHAUSTED"
    write_files(stack.home, {"skills/tally/later.sh": "echo Here now"})
    model.calls(("run_script", {"path": "later.sh"}))
    model.say("Done.")
    stack.cli("runs", "retry", failed["run_id"])
    assert model.requests[-1].results == ["Exit code 0.\nOutput:\nHere now"]


def test_with_no_model_skills_are_listed_and_follow_their_files(new_stack, no_crew):
    stack = new_stack(
        '[agents.office]\nskills = "skills"\n[agents.support]\ninstructions = "Help."\n' + no_crew
    )
    skills = stack.home / "skills"

    def listed():
        [agent] = [x for x in stack.json("agents", "list")["agents"] if x["name"] == "office"]
        return agent["error"] or {x["name"]: x["description"] for x in agent["skills"]}

    assert "is not a folder" in listed()
    write_files(skills, {"a/SKILL.md": skill_md("One."), "more/b/notes.md": ""})
    assert listed() == {"a": "One."}
    write_files(skills, {"more/b/SKILL.md": skill_md("Two.")})
    assert listed() == {"a": "One.", "b": "Two."}
    write_files(skills, {"a/SKILL.md": "---\nname: a\ndescription: [\n---\n"})
    assert f"Cannot be used: {skills}/a/SKILL.md:4: not valid YAML" in stack.cli("agents", "list").stdout
    for skill in ("office/b", "support/ask"):
        assert "Set CREWLINE_MODEL" in stack.cli("call", skill, "-p", "text=Go", code=1).stderr
    # A new stack has only the stored description to go by.
    stack.cli("down")
    shutil.rmtree(skills / "a")
    assert listed() == {"b": "Two."}


async def test_a_served_agent_passes_the_protocol_check(stack, model):
    address, token = f"127.0.0.1:{free_port()}", {"CREWLINE_AGENT_TOKEN": "a-token-for-this-test-0123456789"}
    for _ in range(8):
        model.say("Hello.")
    with stack.command("serve", "agent", "office", "--listen", address, **token) as server:
        assert "is listening" in server.stdout.readline()
        report = stack.json("agents", "check", address, "--example", "tally", "-p", "text=Hi", **token)
    assert {x["check"]: x["verdict"] for x in report["checks"]}["result"] == "passed"


def test_the_example_works(model_server, new_stack):
    stack = new_stack("")
    shutil.copytree(ROOT / "examples/helpdesk", stack.home, dirs_exist_ok=True)
    model_server.call("run_script", path="scripts/total.py", arguments=["march.csv", "amount"])
    model_server.say("139.90")
    stack.cli(
        "call", "office/sum-column", "-p", "text=March?", "--files", stack.home / "sales", "--out", "out"
    )
    assert (stack.folder / "out/total.txt").read_text() == "139.90\n"
    model_server.call("billing__status", number=42)
    model_server.call("billing__refund", number=42)
    asked = stack.cli("call", "support/ask", "-p", "text=Order 42 never came.", code=5)
    assert model_server.requests[-1].results == ["lost"] and "May billing/refund run" in asked.stderr
