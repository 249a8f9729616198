"""The rules are those of GitHub's page "SARIF support for code scanning", and of its errors at upload."""

import json

import pytest

from crewline.agents.shared.reports import Report, to_sarif
from crewline.findings import Finding
from pyenv.wheelhouse import write_files


def finding(message="wrong", **place):
    return Finding(rule="test/rule", severity="high", message=message, **place)


def accepted(log):
    """The results, once the log has all that GitHub requires."""
    (run,) = log["runs"]
    assert [x["executionSuccessful"] for x in run["invocations"]] == [True]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        rule = rules[result["ruleId"]]
        assert all(
            0 < len(rule[key]["text"]) <= 1024 for key in ("shortDescription", "fullDescription", "help")
        )
        assert result["message"]["text"] and all(place(result))
    return run["results"]


def place(result):
    (location,) = (x["physicalLocation"] for x in result["locations"])
    return location["artifactLocation"]["uri"], location["region"]["startLine"]


@pytest.mark.parametrize(
    ("files", "anchor"), [(["a.py", "pyproject.toml"], "pyproject.toml"), (["b.py"], "b.py")]
)
def test_gaps_and_findings_about_no_file_are_placed_on_a_file_that_exists(tmp_path, files, anchor):
    write_files(tmp_path, dict.fromkeys([*files, "a.sarif", ".env"], ""))
    log = to_sarif(Report.of([finding("")], "Checked"), ["No advisories."], tmp_path)
    assert [(x["ruleId"], x["level"], place(x)) for x in accepted(log)] == [
        ("test/rule", "error", (anchor, 1)),
        ("crewline/not-checked", "warning", (anchor, 1)),
    ]
    (notification,) = log["runs"][0]["invocations"][0]["toolExecutionNotifications"]
    assert notification["message"] == accepted(log)[1]["message"] == {"text": "No advisories."}


def test_places_are_uris_from_the_repositorys_root_and_text_does_not_become_a_link(tmp_path):
    write_files(tmp_path, {".git/HEAD": "", "services/api/setup.py": ""})
    report = Report.of([finding("see [this](x) {0}", file="код/a #1.py", line=3)], "Checked")
    (result,) = accepted(to_sarif(report, root=tmp_path / "services/api"))
    assert place(result) == ("services/api/%D0%BA%D0%BE%D0%B4/a%20%231.py", 3)
    assert result["message"] == {"text": r"see \[this\](x) {{0}}"}


def test_findings_that_share_a_line_stay_apart(tmp_path):
    found = [
        finding(name, file="requirements.txt", line=n)
        for name, n in (("CVE-1", 1), ("CVE-2", 1), ("CVE-3", 2))
    ]
    first, second, alone = (
        x.get("partialFingerprints") for x in accepted(to_sarif(Report.of(found, ""), root=tmp_path))
    )
    assert first["primaryLocationLineHash"] != second["primaryLocationLineHash"] and alone is None


@pytest.mark.wide
def test_a_review_with_a_gap_is_accepted_and_a_failed_one_leaves_no_earlier_results(stack, tmp_path):
    files = {".git/HEAD": "", "api/setup.py": "", "api/app.py": "print(missing)\n", "api/train.ipynb": "{}"}
    project, sarif = write_files(tmp_path / "repository", files) / "api", tmp_path / "out.sarif"
    stack.cli("review", project, "--sarif", sarif, code=1)
    assert [(x["ruleId"], place(x)[0]) for x in accepted(json.loads(sarif.read_text()))] == [
        ("ruff/F821", "api/app.py"),
        *[("crewline/not-checked", "api/setup.py")] * 2,
    ]
    stack.cli("review", project, "--sarif", sarif, "--timeout", "0.01s", code=1)
    (run,) = json.loads(sarif.read_text())["runs"]
    assert "results" not in run and run["invocations"][0]["executionSuccessful"] is False
