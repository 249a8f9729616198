"""Drafts, checkpoints and approvals on a real stack, across restarts."""

from pathlib import Path

import pytest

pytestmark = pytest.mark.wide

MAILER = f'agents.mailer = {{ module = "{Path(__file__).with_name("mailer.py")}:agent", model = "default" }}'
PAUSED = 5


def approve(stack, run, **options):
    return stack.json("runs", "approve", run["run_id"], run["steps"][0]["id"], **options)


def outbox(stack):
    return (stack.home / "outbox").read_text().splitlines()


@pytest.mark.parametrize("notice_first", ["true", "false"])
def test_the_approved_draft_is_sent_and_a_guarded_notice_goes_once(model_server, new_stack, notice_first):
    stack = new_stack(MAILER)
    model_server.say("draft 1")
    model_server.say("draft 2")
    run = stack.json("call", "mailer/send", "-p", f"notice_first={notice_first}", code=PAUSED)
    stack.kill()
    assert approve(stack, run)["result"] == "draft 1"
    assert (outbox(stack), len(model_server.requests)) == (["a letter is coming", "draft 1"], 1)


def test_a_draft_that_changes_under_its_approval_is_put_to_the_person_again(model_server, new_stack):
    stack = new_stack(MAILER)
    model_server.say("Dear Ada")
    model_server.say("Dear Bob")
    (stack.home / "inbox").write_text("From Ada")
    run = stack.json("call", "mailer/answer", code=PAUSED)
    (stack.home / "inbox").write_text("From Bob")
    again = approve(stack, run, code=PAUSED)
    assert "Asked again" in str(again) and not (stack.home / "outbox").exists()
    assert approve(stack, run)["result"] == "Dear Bob"
    assert outbox(stack) == ["Dear Bob"]


def test_a_watcher_sees_the_wait_and_a_raised_cap_waits_for_its_budget(model_server, new_stack):
    stack = new_stack(MAILER)
    (stack.home / "inbox").write_text("From Ada")
    model_server.fail(503, "Overloaded")
    model_server.say("", thinking="Hmm.", finish="length", usage=(100, 8192))
    model_server.say("Dear Ada")
    done = stack.cli("call", "mailer/answer", "--token-budget", 20_000, code=PAUSED)
    assert "Trying again in 1 s" in done.stderr and "Overloaded" in done.stderr
    assert [request.cap for request in model_server.requests] == [8192, 8192]
    [run] = stack.json("runs", "list")["runs"]
    resumed = stack.json("runs", "resume", run["run_id"], "--token-budget", 50_000, code=PAUSED)
    assert (resumed["tokens_used"], model_server.requests[-1].cap) == (8292 + 120, 32_768)
