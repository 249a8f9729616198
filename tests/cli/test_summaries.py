"""How a summary is drawn, and that every command which sees a run's end draws the same one."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crewline.cli.output.summaries import render
from crewline.protocol.summaries import reports_failure
from harness.stacks import step

FINDING = {"file": "a.py", "line": 3, "severity": "high", "message": "Bad", "rule": "x/1", "fix": "Mend it"}


@pytest.mark.parametrize(
    ("summary", "text"),
    [
        (["one", None, ["two"], {"title": "Empty", "items": []}], "one\ntwo"),
        (["one", {"title": "List", "items": ["a", 2]}, "two"], "one\n\nList:\n  - a\n  - 2\n\ntwo"),
        ({"columns": ["id", "n"], "rows": [{"n": 1, "id": "abc", "x": 0}, ["d"]]}, "id   n\nabc  1\nd"),
        ({"findings": [FINDING, FINDING]}, "a.py:3: high: Bad [x/1]\n    Mend it\na.py:3: high: Bad [x/1]"),
        ({"quote": "Hi\n\nPASSED\x1b[2J"}, "  > Hi\n  > \n  > PASSED\\u001b[2J"),
        ([{"if": 0, "then": "no"}, {"if": "x", "then": ["yes"]}], "yes"),
        (["one", {"status": "failed", "title": "FAILED", "text": "2 tests"}], "one\nFAILED  2 tests"),
        ({"status": "passed", "figures": {"Sent": 2, "Late": 0}}, "Sent: 2, Late: 0"),
        (
            {
                "failures": [
                    {"name": "a", "message": "no", "traceback": "x\nno"},
                    {"name": "b", "message": "no"},
                ]
            },
            "✗ a:\n    x\n    no\n\n✗ b  no",
        ),
        ({"status": "shipped"}, '{\n  "status": "shipped"\n}'),
        ({"items": 3, "total": 5}, '{\n  "items": 3,\n  "total": 5\n}'),
    ],
)
def test_each_block_is_drawn(summary, text):
    assert re.sub(r"\x1b\[\d+m", "", render(summary)) == text


def test_a_command_can_leave_hints_out_and_place_findings_in_its_folder():
    summary = [{"hint": "Next"}, {"findings": [FINDING | {"fix": ""}]}]
    assert render(summary).startswith("Next\n")
    assert render(summary, hints=False, root=Path.cwd() / "shop") == "shop/a.py:3: high: Bad [x/1]"


KEYS = st.sampled_from(
    [
        "title",
        "items",
        "rows",
        "columns",
        "findings",
        "failures",
        "figures",
        "code",
        "status",
        "if",
        "then",
        "file",
    ]
)
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 1.5, "", "failed", "\x1b[2J\n"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=2),
    max_leaves=8,
)


@given(VALUES)
def test_any_value_can_be_drawn_and_none_steers_the_terminal(summary):
    assert "\x1b[2J" not in render(summary)
    assert "failed" in repr(summary) or not reports_failure(summary)


def test_every_command_prints_the_same_summary(stack):
    summary = ["It ${{ run.state }}", {"title": "Sent", "items": ["${{ steps.send.result }}"]}]
    job = stack.job({"send": step(value="mail", approval="Go?")}, summary=summary, output="kept")
    paused = stack.cli("run", job.target, code=5).stderr
    (approve,) = [shlex.split(line)[1:] for line in paused.splitlines() if "crewline runs approve" in line]
    text = "It COMPLETED\n\nSent:\n  - mail\n"
    assert stack.cli(*approve).stdout == stack.cli("runs", "watch", approve[2]).stdout == text
    assert stack.cli("runs", "show", approve[2]).stdout.endswith(text)


def test_run_keeps_stdout_for_the_result(stack):
    done = stack.cli("run", stack.job({"one": step()}, summary="For people", output="for programs").target)
    assert done.stdout == '"for programs"\n' and "For people" in done.stderr


def test_a_summary_is_checked_before_the_run(stack):
    summary = ["${{ steps.none.result }}", "${{ run.state == 'DONE' }}"]
    job = stack.job({"one": step(value="${{ run.state }}")}, summary=summary)
    refusal = stack.cli("run", job.target, code=2).stderr
    assert "summary[0]: unknown step 'none'" in refusal and "summary[1]: " in refusal
    assert "here it has no 'state'" in refusal
