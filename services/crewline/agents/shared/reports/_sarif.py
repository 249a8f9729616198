"""A report as SARIF 2.1.0, in the form that GitHub's code scanning accepts.

GitHub refuses a whole file for one result with no location, or for `executionSuccessful: false`.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections import Counter
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from crewline.findings import MANIFESTS, Finding

from ._report import Report

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_LEVELS = {"critical": "error", "high": "error", "medium": "warning", "low": "note", "info": "note"}
_GAP_RULE = "crewline/not-checked"


def to_sarif(report: Report, gaps: Sequence[str] = (), root: Path = Path()) -> dict[str, Any]:
    """`root` is the folder that the findings' paths start from. In the file they start from its repository's.

    Gaps and a cut list are notifications. They are results too, so that they show beside the alerts.
    """
    root = root.resolve()
    repository = next((x for x in (root, *root.parents) if (x / ".git").exists()), root)
    missing = [*gaps, *([f"Findings left out of this file: {report.omitted:,}."] if report.omitted else [])]
    findings = [*report.issues, *(Finding(rule=_GAP_RULE, severity="medium", message=x) for x in missing)]
    places = Counter((x.rule, x.file, x.line) for x in findings)
    project_file = _project_file(root)
    results = [
        _result(
            finding,
            (root / (finding.file or project_file)).relative_to(repository),
            has_own_line=bool(finding.line) and places[finding.rule, finding.file, finding.line] == 1,
        )
        for finding in findings
    ]
    rules = [_rule(name) for name in sorted({finding.rule for finding in findings})]
    return _log(rules, results, missing, successful=True)


def failure_to_sarif(cause: str) -> dict[str, Any]:
    """For a run with no report. GitHub refuses this one, and so keeps the earlier alerts open."""
    return _log([], None, [cause], successful=False)


def _log(
    rules: list[dict[str, Any]],
    results: list[dict[str, Any]] | None,
    notes: Sequence[str],
    *,
    successful: bool,
) -> dict[str, Any]:
    level = "warning" if successful else "error"
    invocation = {
        "executionSuccessful": successful,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for text in notes],
    }
    run = {
        "tool": {"driver": {"name": "Crewline", "version": version("crewline"), "rules": rules}},
        "invocations": [invocation],
        # An empty list would say that nothing was found.
        **({} if results is None else {"results": results}),
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _project_file(root: Path) -> str:
    """Where to show what is about no file, such as a gap or an unhealthy address."""
    names = [*MANIFESTS, "README.md", *sorted(x.name for x in root.glob("[!.]*") if x.suffix != ".sarif")]
    return next((name for name in names if (root / name).is_file()), ".")


def _rule(name: str) -> dict[str, Any]:
    """GitHub requires these three texts. What is particular to a finding is in its result."""
    tool, _, check = name.partition("/")
    meaning = "Part of the project was not checked." if name == _GAP_RULE else f"The check {check} of {tool}."
    return {
        "id": name,
        "shortDescription": _message(name),
        "fullDescription": _message(meaning),
        "help": _message("The message of each result says what was found, and what to do about it."),
    }


def _result(finding: Finding, file: Path, *, has_own_line: bool) -> dict[str, Any]:
    place = {
        "artifactLocation": {"uri": quote(os.fsencode(file))},
        "region": {"startLine": finding.line or 1},
    }
    result = {
        "ruleId": finding.rule,
        "level": _LEVELS[finding.severity],
        "message": _message(f"{finding.message}\n{finding.fix}".strip() or finding.rule),
        "locations": [{"physicalLocation": place}],
        "properties": {"severity": finding.severity},
    }
    if not has_own_line:
        # GitHub's upload action identifies a result by its line, which would make one alert of these.
        digest = hashlib.sha256(ascii(finding.message).encode()).hexdigest()
        result["partialFingerprints"] = {"primaryLocationLineHash": f"{digest[:16]}:1"}
    return result


def _message(text: str) -> dict[str, str]:
    """In SARIF's plain text, `[words](target)` is a link and `{0}` a placeholder."""
    text = re.sub(r"[\[\]]", r"\\\g<0>", text.replace("\\", "\\\\")) if "](" in text else text
    return {"text": re.sub(r"[{}]", r"\g<0>\g<0>", text)}
