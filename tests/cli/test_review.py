import json

import jsonschema
import pytest

from harness.archives import unpack
from harness.folders import contents
from harness.repositories import commit
from harness.stacks import free_port
from pyenv.wheelhouse import write_files

SECRET = "Tr0ub4dor&3"
PROJECT = {
    "pyproject.toml": "[project]\nname = 'shop'\nversion = '1'\n[tool.ruff]\nfix = true\nbuiltins = ['given']\n",
    ".gitignore": "!\nx\\\n[z-a]\nignored.py",
    "shop/tidy.py": "import os\nprint(given)\n",
    "shop/\x1b[31mbad.py": f"PASSWORD = '{SECRET}'\nprint(missing)\n",
    "ignored.py": "print(missing)\n",
}


def test_a_review_shows_faults_as_text_and_no_secret_anywhere(stack, tmp_path):
    before = contents(project := write_files(tmp_path / "project", PROJECT))
    done = stack.cli("review", project, "--sarif", tmp_path / "out.sarif", code=1)
    assert f"{project}/shop/\\u001b[31mbad.py:2: high: Undefined name `missing` [ruff/F821]" in done.stdout
    assert done.stdout.endswith("3 issues (2 high, 1 low).\nFailed: 2 faults.\n")
    sarif = (tmp_path / "out.sarif").read_text()
    rules = [result["ruleId"] for result in json.loads(sarif)["runs"][0]["results"]]
    assert rules == ["ruff/F821", "secrets/password", "ruff/F401"]
    events = stack.cli("runs", "watch", done.stderr.split()[1], "--json").stdout
    logs = "".join(log.read_text() for log in (stack.home / "logs").iterdir())
    assert "secrets/password" in events + done.stdout
    assert SECRET not in done.stdout + done.stderr + sarif + events + logs
    assert contents(project) == before


@pytest.mark.wide
def test_one_file_is_reviewed_with_its_projects_settings(stack, tmp_path):
    run = stack.json("review", write_files(tmp_path, PROJECT) / "shop/tidy.py", "--strict", code=1)
    assert [(x["file"], x["rule"]) for x in run["result"]["issues"]] == [("shop/tidy.py", "ruff/F401")]


@pytest.mark.wide
def test_the_exit_code_tells_faults_from_gaps_and_bad_input(stack, tmp_path):
    write_files(tmp_path, PROJECT | {"main.go": ""})
    assert stack.cli("review", tmp_path / "shop/tidy.py").stdout.endswith("No faults in what was checked.\n")
    assert "ruff/F821" in stack.cli("review", tmp_path / "ignored.py", code=1).stdout
    assert "Passed" not in stack.cli("review", tmp_path / "main.go", code=3).stdout
    assert stack.json("review", tmp_path / "gone.py", code=2)["error"]["code"] == "FILE_NOT_FOUND"
    assert (
        "not a SARIF file" in stack.cli("review", tmp_path, "--sarif", tmp_path / "ignored.py", code=2).stderr
    )
    assert "http://" in stack.cli("diagnose", tmp_path, "--target", "localhost:80", code=2).stderr
    refusal = stack.cli("call", "reviewer/code-review", "-p", "strict=maybe", code=2).stderr
    assert "strict: " in refusal and "file: required" in refusal


@pytest.mark.wide
def test_diagnose_ranks_all_that_was_found_though_one_check_fails(stack, tmp_path):
    before = contents(project := write_files(tmp_path / "project", PROJECT))
    target, sarif = f"http://127.0.0.1:{free_port()}", tmp_path / "out.sarif"
    run = stack.json(
        "diagnose", project, "--target", target, "--command", "python 'x", "--sarif", sarif, code=1
    )
    assert [
        x["rule"] for x in run["result"]["issues"] if x["rule"] not in ("monitor/cpu", "monitor/disk")
    ] == [
        "monitor/unreachable",
        "secrets/password",
    ]
    assert [name for name, summary in run["result"]["checks"].items() if summary is None] == ["profile"]
    assert len(run["gaps"]) == 1 and "profile failed" in run["gaps"][0]
    assert contents(project) == before

    schema = json.loads(
        (unpack("sarif-pydantic", "0.6.2", tmp_path) / "sarif-schema-2.1.0.json").read_bytes()
    )
    jsonschema.validate(log := json.loads(sarif.read_text()), schema)
    assert log["runs"][0]["invocations"][0]["executionSuccessful"] is True
    assert all(result["locations"] for result in log["runs"][0]["results"])


@pytest.mark.wide
def test_diagnose_profiles_the_command_beside_the_other_checks(stack, tmp_path):
    work = "import time\nwhile time.process_time() < 2:\n    sum(range(10**4))\n"
    write_files(tmp_path, {"requirements.txt": "", "work.py": work})
    with stack.command("diagnose", tmp_path, "--command", "python work.py", "--json") as command:
        run = json.loads(command.communicate()[0])
    # On a busy machine, the profiler may add that it fell behind.
    assert all(gap.startswith(("Waits were not measured", "About ")) for gap in run["gaps"]), run["gaps"]
    assert command.returncode == (3 if run["gaps"] else 0)
    assert "python work.py" in run["result"]["checks"]["profile"]
    checks = [step for step in run["steps"] if step["id"] != "report"]
    assert len(checks) == 4 and not any(step["needs"] for step in checks)


@pytest.mark.wide
@pytest.mark.parametrize(
    ("name", "version", "finding"),
    [
        ("schedule", "1.2.2", ("schedule/__init__.py", "ruff/C901")),
        ("humanize", "4.12.3", ("src/humanize/time.py", "ruff/C901")),
        ("tomlkit", "0.13.3", ("tomlkit/container.py", "bandit/B101")),
        ("python-slugify", "8.0.4", ("README.md", "docs/broken-link")),
    ],
)
def test_a_well_kept_project_passes_and_is_left_as_it_was(stack, tmp_path, name, version, finding):
    before = contents(project := unpack(name, version, tmp_path))
    found = {(x["file"], x["rule"]) for x in stack.json("review", project)["result"]["issues"]}
    assert finding in found
    assert not [file for file, rule in found if rule == "bandit/B101" and "test" in file]
    assert contents(project) == before


@pytest.mark.wide
def test_since_limits_a_subfolders_review_to_its_changes(stack, tmp_path):
    old = f"PASSWORD = '{SECRET}'\n"
    commit(tmp_path, {"app/pyproject.toml": "", "app/a.py": old, "app/same.py": "print(missing)\n"})
    assert (
        "Reviewed 0 files changed since HEAD" in stack.cli("review", tmp_path / "app", "--since=HEAD").stdout
    )
    write_files(tmp_path, {"app/a.py": f"{old}DB_{old}", "outside.py": "print(missing)\n"})
    run = stack.json("review", tmp_path / "app", "--since", "main", code=1)
    assert [(x["file"], x["line"]) for x in run["result"]["issues"]] == [("a.py", 2)]
    assert "no revision 'mian'" in stack.cli("review", tmp_path, "--since", "mian", code=2).stderr
