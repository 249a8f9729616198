"""Runs that wait, from the command line: signals, questions, labels, repair, forks and schedules."""

import json
import os
import pty
import shlex
import subprocess
from contextlib import suppress

import pytest

from harness.stacks import CREWLINE, step, unique


def printed_command(text, name):
    (line,) = [x for x in text.splitlines() if f"crewline runs {name} " in x]
    return shlex.split(line[line.index("crewline runs") :])[1:]


def test_a_follower_says_how_to_signal_and_to_answer(stack):
    label, name = f"order={unique('order')}", "it's; paid"
    steps = {
        "paid": {"wait_for": name},
        "size": {"needs": "paid", "ask": "Size?", "schema": {"type": "string"}},
    }
    job = stack.job(steps, output=["${{ steps.paid.result }}", "${{ steps.size.result }}"])
    with stack.command("run", job.target, "--label", label) as follower:
        waiting = next(line for line in follower.stderr if "waiting for the signal" in line)
        stack.cli(*printed_command(waiting, "signal")[:-1], '{"n": 1}')
        paused = follower.stderr.read()
        assert follower.wait() == 5
    assert "Waiting for an answer: Size? (text)" in paused
    assert stack.json(*printed_command(paused, "answer")[:-1], "042")["result"] == [{"n": 1}, "042"]


@pytest.mark.wide
def test_runs_are_found_and_signalled_by_label(stack):
    label, request_id = f"order={unique('order')}", unique("request")
    job = stack.job({"paid": {"wait_for": "paid"}}, output="${{ steps.paid.result }}")
    run_id = stack.json("run", job.target, "--label", label, "--request-id", request_id, "--detach")["run_id"]
    (row,) = stack.cli("runs", "list", "--label", label, "--workflow=test", "--since=1d").stdout.splitlines()[
        1:
    ]
    assert row.startswith(run_id) and row.endswith(label)
    assert [x["run_id"] for x in stack.json("runs", "list", "--request-id", request_id)["runs"]] == [run_id]
    assert stack.json("runs", "list", "--label", label, "--before=1d") == {"runs": []}
    assert "the name alone" in stack.cli("runs", "signal", "paid", code=2).stderr
    assert stack.json("runs", "signal", "--label", label, "paid", "--value=7", "--follow")["result"] == 7


@pytest.mark.wide
def test_on_a_terminal_a_question_is_asked_until_its_answer_fits(stack):
    schema = {"type": "integer", "maximum": 10}
    job = stack.job({"count": {"ask": "How many?", "schema": schema}}, output="${{ steps.count.result }}")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"some\n11\n7\n")
    command = [CREWLINE, "run", job.target]
    streams = {"stdin": terminal, "stderr": terminal, "stdout": subprocess.PIPE}
    with (
        subprocess.Popen(command, env=stack.variables(), **streams) as run,
        os.fdopen(keyboard, "rb", 0) as screen,
    ):
        os.close(terminal)
        shown = b""
        # Linux ends a terminal's output with an error, and macOS with an empty read.
        with suppress(OSError):
            while more := screen.read(65536):
                shown += more
        assert (run.stdout.read(), run.wait()) == (b"7\n", 0), shown
    assert shown.count(b"count asks: How many? [a whole number; Enter for later]") == 3
    assert b"not valid JSON" in shown and b"10" in shown.rpartition(b"not valid JSON")[2]


@pytest.mark.wide
def test_a_child_beside_the_file_is_approved_through_its_parent(stack):
    child = stack.job({"gate": {"approval": "Ship it?"}}, output="shipped").target.stem
    middle = stack.job({"inner": {"workflow": child}}, output="${{ steps.inner.result }}").target.stem
    job = stack.job({"ship": {"workflow": middle}}, output="${{ steps.ship.result }}")
    assert f"ship  -  Runs the workflow {middle}." in stack.cli("run", job.target, "--dry-run").stdout
    paused = stack.cli("run", job.target, code=5).stderr
    approve, run_id = printed_command(paused, "approve"), paused.split()[1]
    assert approve[2:4] == [run_id, "ship"]
    assert "Ship it?" in stack.cli("runs", "waiting", "--limit=10000").stdout
    run = stack.json(*approve)
    (started,) = stack.json("runs", "list", "--parent", run_id)["runs"]
    assert (run["result"], run["steps"][0]["child_run_id"]) == ("shipped", started["run_id"])
    assert f"Child of: {run_id}" in stack.cli("runs", "show", started["run_id"]).stdout


@pytest.mark.wide
def test_a_run_is_repaired_and_then_forked(stack):
    steps = {"first": step(["note", "first"]), "second": step(value="${{ inputs.n }}", needs="first")}
    steps["second"]["with"]["script"] = "${{ inputs.script }}"
    inputs = {"n": {"default": 1}, "script": {"default": []}}
    job = stack.job(steps, inputs=inputs, on_failure="pause", output="${{ steps.second.result }}")
    held = stack.cli("run", job.target, "-p", 'script=[["fail"]]', code=5).stderr
    run_id = held.split()[1]
    assert "Failed at second with BROKEN" in held
    assert printed_command(held, "cancel") == ["runs", "cancel", run_id]
    waits = stack.json("runs", "waiting", "--limit=10000")["waits"]
    assert [x["wait"]["kind"] for x in waits if x["run"]["run_id"] == run_id] == ["repair"]
    assert stack.json(*printed_command(held, "retry"), "--remove", "script")["result"] == 1
    fork = stack.json("runs", "fork", run_id, "--from", "second", "-p", "n=2")
    assert (fork["result"], fork["forked_from"], stack.labels(fork["run_id"])) == (2, run_id, [])


@pytest.mark.wide
def test_a_large_fan_out_is_a_count_and_its_failures(stack):
    scripts = [[["fail"]] if index == 37 else [["progress", 50, "half"]] for index in range(100)]
    job = stack.job(
        {
            "send": {
                "skill": "a/do",
                "for_each": scripts,
                "with": {"script": "${{ item }}"},
                "keep_going": True,
            }
        }
    )
    followed = stack.cli("run", job.target, code=3).stderr
    shown = stack.cli("runs", "show", followed.split()[1]).stdout
    assert "99 of 100 items done, 1 failed" in followed and "100 items: 99 completed, 1 failed" in shown
    for text in (followed, shown):
        assert "send[37]" in text and "send[36]" not in text and text.count("\n") < 25
    assert "send[36]" in stack.cli("runs", "show", followed.split()[1], "--items").stdout


@pytest.mark.wide
def test_a_schedule_is_listed_paused_triggered_and_resumed(new_stack):
    stack, schedule = new_stack(), {"cron": "0 2 29 2 *", "timezone": "Europe/Berlin"}
    (stack.home / "workflows").mkdir()
    leap = {"name": "leap", "schedule": schedule, "steps": {"rest": {"sleep": 0}}, "output": "done"}
    (stack.home / "workflows/leap.yaml").write_text(json.dumps(leap))
    assert stack.json("schedules", "pause", "leap")["paused"]
    run = stack.json("schedules", "trigger", "leap")
    assert run["result"] == "done"
    row = stack.cli("schedules", "list").stdout.splitlines()[1]
    assert row.split() == ["leap", *schedule["cron"].split(), "Europe/Berlin", "paused", run["run_id"]]
    assert "-02-29T01:00:00" in stack.json("schedules", "resume", "leap")["next_time"]
    stack.cli("schedules", "pause", "leep", code=2)
