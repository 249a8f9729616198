import json

import pytest

from harness.stacks import step, unique
from harness.terminals import on_a_terminal


def script(*actions):
    return "-p", f"script={json.dumps(actions)}"


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["call", "a"], "is not AGENT/SKILL"),
        (["call", "a/do", "-p", "value"], "is not KEY=VALUE"),
        (["call", "a/do", "--params", "missing.json"], "cannot read missing.json"),
        (["call", "a/do", "--files", "missing"], "missing is not a folder"),
        (["call", "a/do", "--timeout", "soon"], "write a time"),
        (
            ["call", "a/code-review", "-p", "strict=maybe"],
            "strict: must be of type boolean\n  file: required",
        ),
        (["run", "craete"], "did you mean 'create'?"),
        (["runs", "show", "nope"], "there is no run 'nope'"),
        (["runs", "list", "--state", "runing"], "did you mean 'RUNNING'?"),
        (["secrets", "home/crewline.toml"], "home/crewline.toml is not a folder"),
        (["create"], "either a sentence or --spec"),
        (["call", "a/do", "-p", "value=\udcff"], "not UTF-8"),
    ],
)
def test_bad_input_gets_one_clear_message_and_exit_code_2(stack, arguments, words):
    done = stack.cli(*arguments, code=2)
    assert done.stdout == "" and done.stderr.startswith("Error: ") and words in done.stderr


def test_an_agents_text_cannot_steer_the_terminal(stack):
    text = "\x1b[2J\x9b[bold]\u202e"
    done = stack.cli("call", "a/do", *script(["log", text], ["gap", text]), "-p", f"value={text}", code=3)
    assert not {"\x1b", "\x9b", "\u202e"} & set(done.stdout + done.stderr)
    assert json.loads(done.stdout) == text


def test_watch_prints_one_event_a_line_from_a_sequence(stack):
    run = stack.json("call", "a/do", *script(["fail"]), code=1)
    assert (run["error"]["code"], run["steps"][0]["error"]["details"]) == ("BROKEN", {"n": 1})
    lines = stack.cli("runs", "watch", run["run_id"], "--json", "--after", "2", code=1).stdout.splitlines()
    assert [(x["sequence"], x["type"]) for x in map(json.loads, lines)] == [
        (3, "skill_started"),
        (4, "skill_failed"),
        (5, "run_state"),
    ]
    assert stack.json("runs", "retry", run["run_id"], *script(), "-p", "value=ok")["result"] == "ok"


@pytest.mark.wide
async def test_pause_resume_and_cancel(stack):
    gate = unique("gate")
    job = stack.job(
        {"one": step(["wait", gate], undo=step(["fail"])), "end": step(approval="Go?", needs="one")}
    )
    run_id = stack.cli("run", job.target, "--detach").stdout.strip()
    await stack.reached(run_id, gate)
    assert stack.json("runs", "pause", run_id)["state"] == "PAUSED"
    assert "runs resume" in stack.cli("runs", "watch", run_id, code=5).stderr
    stack.open(gate)
    assert f"crewline runs approve {run_id} end" in stack.cli("runs", "resume", run_id, code=5).stderr
    assert "one was not undone" in stack.cli("runs", "cancel", run_id, code=3).stderr
    assert "cannot become CANCELLED" in stack.cli("runs", "cancel", run_id, code=2).stderr


def test_show_draws_the_tree_and_the_plan(stack):
    job = stack.job({"top": step(["call", "b/do", [["call", "a/do"]]]), "end": step(needs="top")})
    run_id = stack.json("run", job.target)["run_id"]
    tree = stack.cli("runs", "show", run_id).stdout.splitlines()[-4:]
    assert [line.partition("COMPLETED")[0].rstrip() for line in tree] == [
        "├─ top              a/do",
        "│  └─ top/do        b/do",
        "│     └─ top/do/do  a/do",
        "└─ end              a/do",
    ]
    assert all(line.endswith(" s") for line in tree)
    assert stack.cli("runs", "show", run_id, "--mermaid").stdout.split("\n    ") == [
        *("flowchart TD", 's0["top<br>a/do"]', 's1["end<br>a/do"]', "s0 --> s1\n")
    ]


def test_a_person_at_the_terminal_is_asked_in_place(stack):
    job = stack.job(
        {"send": step(["progress", 5, "[red]x"], value="sent", approval="Send it?")},
        output="${{ steps.send.result }}",
    )
    code, screen = on_a_terminal(stack, ["run", job.target], [("[y/n/later]", "y")])
    assert code == 0 and "send asks: Send it?" in screen and 'value = "sent"' in screen
    assert '"sent"' in screen.partition("[y/n/later]")[2]
    assert on_a_terminal(stack, ["run", job.target], [("[y/n/later]", "")])[0] == 5


@pytest.mark.wide
def test_a_person_chooses_which_relations_of_a_schema_to_link(stack, tmp_path):
    (tmp_path / "my.sql").write_text("CREATE TABLE user (id int PRIMARY KEY, parent_id int, added_by int);")
    answers = [
        ("Link them?", "c"),
        ("Link user.parent_id", "n"),
        ("Link user.added_by", "y"),
        ("Start?", "n"),
    ]
    _, screen = on_a_terminal(stack, ["create", "--schema", tmp_path / "my.sql"], answers)
    said = " ".join(screen.split())
    assert "no foreign key in the database: user.added_by to user" in said
    assert "--link TABLE.COLUMN): user.parent_id to user" in said
    code, screen = on_a_terminal(
        stack, ["create", "a blog", "--out", stack.folder / "blog"], [("Start?", "n")]
    )
    assert code == 1 and "Posts" in screen and not (stack.folder / "blog").exists()


@pytest.mark.wide
def test_sessions(stack):
    name = stack.cli("sessions", "create", "--context", "project=crm", "--context", "size:=1").stdout.strip()
    stack.cli("sessions", "snapshot", name, "start")
    stack.cli("sessions", "update", name, "--context", "project=1", "--remove", "size")
    assert (
        "has moved on"
        in stack.cli("sessions", "update", name, "--context", "a=b", "--if-version", "start", code=2).stderr
    )
    assert stack.cli("sessions", "compare", name, "start").stdout == '~ project: "crm" -> "1"\n- size: 1\n'
    stack.cli("sessions", "restore", name, "start")
    run = stack.json("call", "a/recall", "--session", name)
    assert run["result"] == {"project": "crm"}
    assert run["run_id"] in stack.cli("sessions", "show", name).stdout
    stack.cli("sessions", "close", name)
    assert f"{name}  closed" in " ".join(stack.cli("sessions", "list").stdout.split()).replace(" ", "  ")


def test_a_result_is_printed_as_utf_8_under_an_ascii_locale(stack, tmp_path):
    (tmp_path / "params.json").write_text('{"value": "Zoë Ада"}', "utf-8")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert stack.json("call", "a/do", "--params", tmp_path / "params.json", **locale)["result"] == "Zoë Ада"


@pytest.mark.wide
def test_down_does_not_seem_to_stop_a_remote_orchestrator(new_stack):
    done = new_stack("").cli("down", CREWLINE_ADDRESS="127.0.0.1:1")
    assert "only the local stack" in done.stderr and done.stdout == "No stack is running.\n"
