import json
import shlex
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

from harness.stacks import ROOT
from harness.terminals import on_a_terminal

CRM = "Create a CRM with customers, products and orders"


@pytest.mark.wide
async def test_the_crm_is_created_though_the_orchestrator_is_killed_and_a_planted_fault_is_found(new_stack):
    stack = new_stack("")
    run_id = stack.json("create", CRM, "--yes", "--detach")["run_id"]
    with stack.command("runs", "watch", run_id, "--json") as watcher:
        next(
            x
            for x in map(json.loads, watcher.stdout)
            if (x["type"], x["step_id"]) == ("skill_started", "test")
        )
    stack.kill()
    events = [json.loads(line) for line in stack.cli("runs", "watch", run_id, "--json").stdout.splitlines()]
    starts = Counter(event["step_id"] for event in events if event["type"] == "skill_started")
    assert starts == {"design": 1, "plan": 1, "develop": 1, "test": 2, "document": 1, "record": 1}
    tests = stack.json("runs", "show", run_id)["steps"][3]["result"]
    assert tests["tests_passed"] > 20 and tests["tests_failed"] == 0 and tests["coverage"] >= 85

    stack.cli("runs", "files", run_id, "--out", "crm")
    app = stack.folder / "crm/solution/mvp"
    planted = [
        file for file in app.rglob("*.py") if "foreign_keys" in file.read_text() and "tests" not in file.parts
    ]
    for file in planted:
        file.write_text(
            file.read_text()
            .replace("foreign_keys=ON", "foreign_keys=OFF")
            .replace("foreign_keys = ON", "foreign_keys = OFF")
        )
    failed = stack.json("test", "crm", code=1)
    assert failed["error"]["code"] == "TESTS_FAILED" and failed["result"]["tests_failed"] > 0


@pytest.mark.wide
def test_what_is_not_built_is_a_gap_and_the_rest_is_delivered_with_a_summary(stack, tmp_path):
    done = stack.cli(
        "create", "A CRM with Stripe billing, without products", "--out", tmp_path / "my crm", "--yes", code=3
    )
    assert (
        "Not built:" in done.stderr
        and "Gap: " in done.stderr
        and "Stripe" in done.stderr.partition("Gap: ")[2]
    )
    for line in ("Agents", "Time", "Tokens", "Tables", "Endpoints", "Lines of code", "Tests", "Coverage"):
        assert f"\n  {line} " in done.stdout
    *change_folder, program, _, _ = shlex.split(done.stdout.partition("Start it:")[2])
    assert change_folder == ["cd", f"{tmp_path}/my crm/solution/mvp", "&&"]
    assert Path(shutil.which(program)).name == "uv"
    files = {str(file.relative_to(tmp_path / "my crm")) for file in (tmp_path / "my crm").rglob("*")}
    documents = ["PROJECT.md", "ROADMAP.md", "spec.yaml", "ARCHITECTURE.md", "DATABASE.md"]
    assert files >= {
        *(f"design/{x}" for x in documents),
        "management/README.md",
        "management/CHANGELOG.md",
        "README.md",
    }
    assert "solution/mvp/uv.lock" in files and not [x for x in files if "product" in x or ".venv" in x]


def test_nothing_is_written_or_started_without_consent_or_for_a_request_that_cannot_be_met(stack, tmp_path):
    def runs():
        return [run["run_id"] for run in stack.json("runs", "list", "--limit", "1")["runs"]]

    before, out = runs(), tmp_path / "out"
    assert "designer/design" in stack.cli("create", CRM, "--out", out, code=5).stderr
    assert "CRM" in stack.cli("create", "Make a chess game", "--out", out, "--yes", code=2).stderr
    (tmp_path / "spec.yaml").write_text("name: x\nentites: {}\n")
    assert (
        "spec.yaml:2"
        in stack.cli("create", "--spec", tmp_path / "spec.yaml", "--out", out, "--yes", code=2).stderr
    )
    assert not out.exists()
    assert "is not empty" in stack.cli("create", CRM, "--out", tmp_path, "--yes", code=2).stderr
    assert (runs(), [file.name for file in tmp_path.iterdir()]) == (before, ["spec.yaml"])


def test_on_a_terminal_the_plan_can_be_retyped_and_edited_and_survives_a_refusal(stack, tmp_path):
    answers = [("Start?", x) for x in ("boats (name, length)", "make a chess game", "e", "n")]
    arguments = ["create", "a CRM with custmers", "--out", tmp_path / "out"]
    code, screen = on_a_terminal(stack, arguments, answers, VISUAL="sed -i s/length/width/")
    first, retyped, refused, edited, _ = screen.split("Start?")
    assert 'did you mean "customers"?' in first and "boats (name, length: float)" in retyped
    assert "The plan is as it was." in refused and "boats (name, width: float)" in edited
    assert code != 0 and not (tmp_path / "out").exists()


def test_on_a_terminal_relations_by_name_are_linked_one_by_one(stack, tmp_path):
    (schema := tmp_path / "bees.sql").write_text(
        "create table keepers (id integer primary key, name text);"
        "create table sites (id integer primary key, name text);"
        "create table hives (id integer primary key, keeper_id integer, site_id integer);"
    )
    answers = [
        ("Link them?", "c"),
        ("Link hives.keeper_id", "y"),
        ("Link hives.site_id", "n"),
        ("Start?", "n"),
    ]
    _, screen = on_a_terminal(stack, ["create", "--schema", schema, "--out", tmp_path / "out"], answers)
    assert "no foreign key in the database: hives.keeper_id to keepers\r\n" in screen
    assert "--link TABLE.COLUMN): hives.site_id to sites\r\n" in screen


@pytest.mark.wide
def test_create_works_from_a_wheel_and_git_installs_the_same_files(new_stack, tmp_path):
    def run(*command, **options):
        return subprocess.run(command, cwd=tmp_path, check=True, **options)

    def installed(folder):
        return {x.relative_to(folder) for x in (folder / "crewline").rglob("*") if x.is_file()}

    uv, stack = ROOT / ".venv/bin/uv", new_stack("")
    run(uv, "venv", "-q", "--python", sys.executable, "venv")
    run(uv, "build", "-q", "--out-dir", "dist", ROOT)
    install = [uv, "pip", "install", "-q", "--python", "venv"]
    run(*install, *tmp_path.glob("dist/*.whl"))
    run(*install, "--no-deps", "--target", "from-git", f"git+{ROOT.as_uri()}")
    # A new source file makes these differ until it is committed.
    assert installed(tmp_path / "from-git") == installed(*tmp_path.glob("venv/lib/*/site-packages"))
    run(
        "venv/bin/crewline",
        "create",
        "Создать проект CRM",
        "--out",
        "crm",
        "--yes",
        env=stack.variables(PYTHONDONTWRITEBYTECODE=""),
    )
    assert (tmp_path / "crm/solution/mvp/app.py").is_file()
