"""Looking at a run, and steering it."""

import hashlib
import shlex

import pytest

from harness.stacks import free_port, step, unique, until


def test_show_tells_what_a_run_was_given_and_what_it_waits_for(stack):
    inputs = {"who": {"type": "string"}, "pin": {"type": "string", "writeOnly": True}}
    job = stack.job({"send": step(value="${{ inputs.who }}", approval="Send it?")}, inputs=inputs)
    paused = stack.cli("run", job.target, "-p", "who=Ada", "-p", "pin=open-sesame", code=5).stderr
    assert 'value = "Ada"' in paused
    run = stack.json("runs", "show", run_id := paused.split()[1])
    (send,) = run["steps"]
    assert (run["inputs"]["who"], send["kind"], send["parameters"]["value"]) == ("Ada", "skill", "Ada")
    assert (send["wait"]["kind"], send["wait"]["key"]) == ("approval", "send")
    assert f"runs approve {run_id} send --question {send['wait']['id']}\n" in paused
    shown = stack.cli("runs", "show", run_id).stdout
    for words in ('who = "Ada"', f"Started by: {run['started_by']}", "asks: Send it?", 'value = "Ada"'):
        assert words in shown
    assert "open-sesame" not in shown + paused + str(run)


def test_show_can_leave_results_out(stack):
    run_id = stack.json("call", "a/do", "-p", "value=large")["run_id"]
    assert stack.json("runs", "show", run_id)["steps"][0]["result"] == "large"
    run = stack.json("runs", "show", run_id, "--no-results")
    assert (run["result"], run["steps"][0]["result"], run["state"]) == (None, None, "COMPLETED")


async def test_show_tells_of_a_timer(stack, client):
    job = stack.job({"one": step(["fail"], retry={"on": "BROKEN", "delay": "1h", "max_delay": "1h"})})
    run_id = (await client.start(job)).run_id
    await until(client, run_id, "skill_failed")
    wait = stack.json("runs", "show", run_id)["steps"][0]["wait"]
    assert wait["kind"] == "timer" and wait["until"]
    assert "waits (timer) until 2" in stack.cli("runs", "show", run_id).stdout
    stack.cli("runs", "cancel", run_id)


@pytest.mark.wide
def test_a_wait_for_an_absent_agent_is_shown(new_stack):
    stack = new_stack(f'[agents.away]\naddress = "127.0.0.1:{free_port()}"\n')
    shown = stack.cli("call", "away/do", "--timeout", "2s", code=1).stderr
    assert "do: waiting up to 2 s for away" in shown


def test_a_printed_approval_answers_only_the_asking_that_was_shown(stack):
    job = stack.job({"pay": step(["approve", "Pay?"], ["approve", "Pay?"])})
    paused = stack.cli("run", job.target, code=5).stderr
    (first,) = [shlex.split(line)[1:] for line in paused.splitlines() if "crewline runs approve" in line]
    request = ("--request-id", unique("answer"))
    stack.cli(*first, *request, code=5)
    stack.cli(*first, *request, code=5)
    stack.cli(*first, code=2)
    stack.cli(*first[:-1], hashlib.sha256(b"Pay?").hexdigest()[:8])


def test_a_partial_result_that_replaces_earlier_ones_says_so(stack):
    script = [["partial", "draft"], ["before_attempt", 2, [["fail", "BROKEN", True]]]]
    shown = stack.cli("run", stack.job({"one": step(*script, retry={"delay": 0})}).target).stderr
    assert shown.count('"draft"') == 2
    assert shown.count('(in place of its partial results from number 1 on) "draft"') == 1


@pytest.mark.wide
def test_an_owed_undo_is_named_and_can_be_tried_again(stack):
    undo = step(["unless_open", gate := unique("gate"), [["fail"]]])
    job = stack.job({"one": step(undo=undo), "two": step(["fail"], needs="one")})
    failed = stack.cli("run", job.target, code=1).stderr
    run_id = failed.split()[1]
    assert f"Not undone: one. Try again with: crewline runs undo {run_id}" in failed
    stack.cli("runs", "undo", run_id, code=3)
    stack.open(gate)
    run = stack.json("runs", "undo", run_id)
    assert (run["state"], run["owed_undos"]) == ("FAILED", [])
    stack.cli("runs", "undo", run_id, code=2)
