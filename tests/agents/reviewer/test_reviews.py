import pytest

from crewline.agents.shared.reports import Report
from crewline.findings import Finding
from crewline.sdk import SkillError

FILES = {"a.py": "import os\n", "b.py": "print(missing)\n"}


def report(severity):
    return Report.of([Finding(rule="other/x", severity=severity, message="Wrong.")], "Checked")


@pytest.mark.parametrize(("strict", "faults"), [(False, 1), (True, 2)])
async def test_a_review_streams_its_stages_and_covers_only_its_file(run, strict, faults):
    outcome = await run("code-review", FILES, {"security/scan": report("high")}, file="a.py", strict=strict)
    assert [message for _, message in outcome.progress] == ["analysis", "security", "report"]
    assert [part["counts"] for part in outcome.partial_results] == [{"low": 1}, {"high": 1}]
    assert outcome.calls == [("security/scan", {"path": "a.py"})]
    assert [issue["rule"] for issue in outcome.result["issues"]] == ["other/x", "ruff/F401"]
    assert outcome.result["fault_count"] == faults


async def test_a_failed_scan_leaves_a_gap_and_the_other_findings(run):
    outcome = await run("code-review", FILES, {"security/scan": SkillError("DOWN", "No.")}, file=".")
    assert outcome.result["counts"] == {"high": 1, "low": 1}
    assert outcome.gaps == ["security/scan failed, so its checks were not made: DOWN: No."]


@pytest.mark.parametrize(
    ("file", "code"),
    [("gone.py", "FILE_NOT_FOUND"), ("x" * 300, "FILE_NOT_FOUND"), ("..", "PARAMETER_INVALID")],
    ids=["missing", "long", "outside"],
)
async def test_a_path_that_is_not_in_the_workspace_is_refused(run, file, code):
    with pytest.raises(SkillError) as caught:
        await run("code-review", FILES, file=file)
    assert caught.value.code == code


async def test_analysis_calls_the_doc_check_when_asked(run):
    outcome = await run("code-analysis", FILES, {"reviewer/doc-check": report("medium")}, docs=True)
    assert outcome.calls == [("reviewer/doc-check", {"path": ".", "docstrings": False})]
    assert outcome.result["counts"] == {"high": 1, "medium": 1, "low": 1}


async def test_a_merge_needs_one_check_that_ran(run):
    with pytest.raises(SkillError, match="Every check failed: a, b"):
        await run("merge-reports", FILES, reports={"a": None, "b": None})


async def test_bugs_and_security_in_shipped_code_come_first_and_docstrings_on_request(run):
    bug = "def add(items=[]): ...\n"
    files = {"README.md": "[a](gone.md)", "a/tests/test_a.py": bug, "b.py": "", "c.py": bug}
    unsafe = Finding(file="b.py", rule="bandit/B608", severity="medium", message="No.")
    calls = {"security/scan": Report.of([unsafe], "Scanned")}
    issues = (await run("code-review", files, calls, file=".")).result["issues"]
    assert [issue["file"] for issue in issues] == ["c.py", "b.py", "a/tests/test_a.py", "README.md"]
    asked = await run("code-review", files, calls, file=".", docstrings=True)
    assert asked.result["issues"][-1]["rule"] == "docs/undocumented"
