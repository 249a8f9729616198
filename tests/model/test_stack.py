import json
import os
import threading
from pathlib import Path

import pytest

from crewline.client import Job
from crewline.config import variables
from harness.model_server import KEY, NAME, ModelServer
from harness.stacks import eventually, history

pytestmark = pytest.mark.wide

PROBE = Path(__file__).with_name("probe.py")
AGENTS = f"""
[agents]
plain = {{ module = "{PROBE}:plain" }}
usual = {{ module = "{PROBE}:usual", model = "default" }}
own = {{ module = "{PROBE}:own", model = "ollama:qwen3" }}
"""


def test_a_key_reaches_only_the_agents_with_that_provider_and_no_sandbox(model_server, new_stack):
    stack = new_stack(AGENTS, OLLAMA_API_KEY="ollama-key-5521", MAPS_API_KEY="maps-key-8810")
    marks = json.dumps(variables.marks(os.environ))
    expected = {
        "plain": (None, ["MAPS_API_KEY"]),
        "usual": (NAME, ["MAPS_API_KEY", "OPENAI_API_KEY"]),
        "own": ("ollama:qwen3", ["MAPS_API_KEY", "OLLAMA_API_KEY"]),
    }
    for agent, wanted in expected.items():
        seen = stack.json("call", f"{agent}/look", "-p", f"marks={marks}")["result"]
        assert (seen["model"], seen["keys"]) == wanted
        assert "TMPDIR" in seen["sandbox"]
        assert KEY not in seen["sandbox"] and "ollama-key" not in seen["sandbox"]
        # Deployer would ask about each of these.
        assert (seen["differences"], seen["imported"]) == ([], False)


async def test_a_rate_limit_a_pause_and_a_crash_pay_for_no_answer_twice(model_server, new_stack):
    stack, never = new_stack(AGENTS, CREWLINE_MODEL_RETRY_SECONDS="0"), threading.Event()
    model_server.fail(429, f"slow down, {KEY}", headers={"Retry-After": "2"})
    model_server.say("first", usage=(900, 50))
    model_server.say("lost", gate=never)
    model_server.say("second", usage=(10, 5))
    async with stack.client() as client:
        run = await client.start(Job("usual/talk", {}, token_budget=2000))
        events = await history(client, run.run_id)
        [failed] = [event for event in events if event.type == "skill_failed"]
        assert failed.data["code"] == "MODEL_RATE_LIMITED" and failed.data["retry_in"] >= 2
        assert ((await client.get(run.run_id)).tokens_used, len(model_server.requests)) == (950, 2)
    with stack.command("runs", "resume", run.run_id, "--token-budget", 9000):
        await eventually(lambda: len(model_server.requests) == 3)
    stack.kill()
    stack.cli("runs", "watch", run.run_id)
    ended = stack.json("runs", "show", run.run_id)
    assert ended["result"] == ["first", "second"]
    assert [request.last for request in model_server.requests] == ["one", "one", "two", "two"]
    # The request that the crash cut short is charged in full.
    assert ended["tokens_used"] > 950 + 1100 + 15
    assert [
        file for file in stack.home.rglob("*") if file.is_file() and KEY.encode() in file.read_bytes()
    ] == []


def test_a_retry_asks_the_failed_question_anew_and_at_the_new_base_url(model_server, new_stack):
    stack = new_stack(AGENTS)
    model_server.say("first")
    for _ in range(3):
        model_server.say("sec", finish="length")
    failed = stack.json("call", "usual/talk", code=1)
    assert (failed["error"]["code"], failed["tokens_used"]) == ("MODEL_OUTPUT_CUT_OFF", 480)
    with ModelServer() as other:
        other.say("2")
        assert stack.json("runs", "retry", failed["run_id"], **other.environment)["result"] == ["first", "2"]


def test_review_says_what_it_sends_and_sends_no_ignored_file(model_server, new_stack):
    stack = new_stack("")
    files = {"pyproject.toml": "", ".gitignore": "local.py", "a.py": '"""A."""\n', "local.py": '"""B."""\n'}
    for name, text in files.items():
        (stack.folder / "app").mkdir(exist_ok=True)
        (stack.folder / "app" / name).write_text(text)
    model_server.answer({"remarks": [{"file": "a.py", "line": 1, "text": "Critical fault!"}]})
    done = stack.cli("review", "app", "--strict")
    assert f"sending 1 file to the model {NAME}" in done.stderr
    assert "app/a.py:1: model: Critical fault!" in done.stdout and "No faults in what" in done.stdout
    assert "ignored by .gitignore" in stack.json("review", "app/local.py", code=3)["gaps"][0]
    assert len(model_server.requests) == 1
    model_server.say("late", delay=600)
    late = stack.json("review", "app", "--timeout", "8s", code=3)
    assert late["result"]["fault_count"] == 0 and "in the time" in late["gaps"][0]
