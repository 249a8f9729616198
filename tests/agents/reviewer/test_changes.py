from crewline.agents.shared.reports import Report
from crewline.findings import Finding

CODE = """\
def old(items=[]):
    return removed_import


def edited(
    items=[],
    more=None,
):
    call(
        shell=True,
    )
"""
FILES = {
    "a.py": CODE,
    "new/b.py": "import os\n",
    "same.py": "import builtins\nbuiltins.call = missing\n",
    "README.md": "[a](docs/deleted.md)\n[b](never.md)\n",
}


def scan(*lines):
    found = [Finding(file="a.py", line=x, rule="bandit/B602", severity="high", message="No.") for x in lines]
    return {"security/scan": Report.of(found, "Scanned")}


async def test_a_review_of_changes_keeps_what_they_may_have_caused(run):
    changes = {"since": "main", "changed": {"a.py": [[11, 10]], "new": None}, "removed": ["docs/deleted.md"]}
    outcome = await run("code-review", FILES, scan(2, 9), file=".", changes=changes)
    assert outcome.calls == [("security/scan", {"path": ".", "only": ["a.py", "new/b.py"]})]
    assert {found[:3] for found in outcome.found} == {
        ("a.py", 2, "ruff/F821"),
        ("a.py", 6, "ruff/B006"),
        ("a.py", 9, "bandit/B602"),
        ("new/b.py", 1, "ruff/F401"),
        ("README.md", 1, "docs/broken-link"),
    }
    assert outcome.result["summary"].startswith("Reviewed 2 files changed since main: 5 issues")
    assert "Left out: 2 findings in the unchanged parts of those files." in outcome.result["run_summary"]


async def test_no_change_is_no_finding_and_no_gap(run):
    outcome = await run("code-review", FILES, file=".", changes={"changed": {}})
    assert (outcome.found, outcome.gaps, outcome.calls) == (set(), [], [])
