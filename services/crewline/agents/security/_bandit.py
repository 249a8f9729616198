"""Runs bandit on a copy of the code, and weighs what it says."""

from __future__ import annotations

import asyncio
import functools
import re
import sys
from collections.abc import Iterator

from pydantic import BaseModel

from crewline.files.scratch import Scratch
from crewline.findings import File, Finding, Scope, Severity, copy_sources, unchecked
from crewline.sdk import SkillContext, SkillError

_SKIPPED = (
    # Passwords: bandit would quote them, and the search for secrets finds them.
    *("B105", "B106", "B107"),
    # An import alone does no harm; the unsafe call is reported.
    *("B401", "B402", "B403", "B404", "B405", "B406", "B407", "B408", "B409"),
    # Any subprocess without a shell, and any ignored exception.
    *("B603", "B606", "B607", "B110", "B112"),
)
# These matter where they guard something, and not in a cache key or a shuffle.
_WEAK_CRYPTOGRAPHY = ("B311", "B324")
_GUARDS = re.compile(r"passw|secret|token|(api|access)_?key|nonce|salt|(?<![a-z])(otp|pin)(?![a-z])", re.I)
# Statements in which a rule matches and nothing is wrong.
_HARMLESS = {
    "B104": re.compile(r"ALLOWED_HOSTS|INTERNAL_IPS|==|!=| in [(\[{]"),
    "B308": re.compile(r"""mark_safe\((\s*("[^"]*"|'[^']*'))+\s*\)"""),
}
# Bandit's "high" that is often right in its place: an archive of its own, a template that is not HTML.
_DEPENDS_ON_USE = ("B202", "B312", "B321", "B411", "B412", "B413", "B701")
_ESCAPE = "Build it with format_html, which escapes its arguments."
_FIXES = {
    "B101": "Raise an exception where the check must also hold under `python -O`.",
    "B113": "Pass a timeout, or the call may wait forever.",
    "B201": "Leave debug off, and use `flask run --debug` while you develop.",
    "B301": "Unpickle only your own data, or use JSON.",
    "B307": "Use ast.literal_eval, or a parser.",
    "B308": _ESCAPE,
    "B311": "Use the secrets module.",
    "B324": "Use SHA-256, or pass usedforsecurity=False.",
    "B501": "Remove verify=False, or name the authority's certificate.",
    "B506": "Use yaml.safe_load.",
    "B602": "Pass a list of arguments, without shell=True.",
    "B605": "Use subprocess.run with a list of arguments.",
    "B608": "Pass values as the query's parameters.",
    "B703": _ESCAPE,
}


class _Issue(BaseModel):
    filename: str
    line_number: int
    line_range: list[int]
    test_id: str
    issue_severity: str
    issue_confidence: str
    issue_text: str
    more_info: str


class _Error(BaseModel):
    filename: str


class _Output(BaseModel):
    results: list[_Issue]
    errors: list[_Error]


async def run_bandit(scope: Scope, ctx: SkillContext) -> tuple[list[Finding], list[str], int]:
    """The findings, the gaps, and how many files were checked."""
    files = [file for file in scope.python if file.role != "data" and file.path.suffix != ".pyi"]
    if not files:
        return [], [], 0
    async with Scratch() as scratch:
        (tree := scratch / "tree").mkdir()
        copies, failures = await asyncio.to_thread(copy_sources, files, tree)
        report = scratch / "bandit.json"
        # Its default exclusions match parts of names, so ".git" would hide .github/scripts.
        options = ["--quiet", "--exit-zero", "--exclude=/dev/null", f"--skip={','.join(_SKIPPED)}"]
        result = await ctx.run(
            [sys.executable, "-P", "-m", "bandit", *options, "-n0", "-f", "json", "-o", report, "-r", tree],
            cwd=scratch,
            write=[scratch],
            trusted=True,
        )
        if result.exit_code:
            raise SkillError("TOOL_FAILED", f"bandit ended with exit code {result.exit_code}.")
        output = await asyncio.to_thread(lambda: _Output.model_validate_json(report.read_bytes()))
    causes = {file.name: str(cause) for file, cause in failures.items()}
    causes |= {
        copies[x.filename].name: "the Python that Crewline runs on cannot parse it" for x in output.errors
    }
    found = await asyncio.to_thread(lambda: list(_findings(output.results, copies)))
    return found, unchecked("unsafe code", causes), len(files) - len(causes)


def _findings(issues: list[_Issue], copies: dict[str, File]) -> Iterator[Finding]:
    lines = functools.lru_cache(1)(lambda file: file.source().split("\n"))
    with_asserts = set()
    # B703 and B308 are both about mark_safe.
    marked_safe = {(x.filename, x.line_number) for x in issues if x.test_id == "B703"}
    for issue in sorted(issues, key=lambda issue: (issue.filename, issue.line_number)):
        file, code = copies[issue.filename], issue.test_id
        if (code == "B101" and file in with_asserts) or (
            code == "B308" and (issue.filename, issue.line_number) in marked_safe
        ):
            continue
        statement = "\n".join(
            lines(file)[min(issue.line_range, default=1) - 1 : max(issue.line_range, default=1)]
        )
        # Ruff has the same rules under the letter S, and the two about mark_safe as one.
        is_allowed = re.search(rf"# *noqa:[\w, ]*\bS{code[1:].replace('703', '(703|308)')}\b", statement)
        if is_allowed or not (severity := _severity(issue, file, statement)):
            continue
        message = issue.issue_text
        if code == "B101":
            with_asserts.add(file)
            message = "This file checks things with `assert`, which `python -O` removes."
        yield Finding(
            file=file.name,
            line=issue.line_number,
            rule=f"bandit/{code}",
            severity=severity,
            message=message,
            fix=_FIXES.get(code, f"See {issue.more_info}"),
        )


def _severity(issue: _Issue, file: File, statement: str) -> Severity | None:
    code = issue.test_id
    is_high = issue.issue_severity == "HIGH" and code not in (*_DEPENDS_ON_USE, *_WEAK_CRYPTOGRAPHY)
    is_fixed_command = code in ("B602", "B605") and issue.issue_severity == "LOW"
    if is_fixed_command or (code in _HARMLESS and _HARMLESS[code].search(statement)):
        return None
    if file.role == "test":
        return "info" if is_high else None
    if file.role == "sample":
        return "low" if is_high else None
    if code == "B101":
        return "info"
    if code in _WEAK_CRYPTOGRAPHY:
        return "medium" if _GUARDS.search(statement) else "low" if code == "B324" else None
    # A maintainer's script gets its input from the maintainer.
    if is_high and issue.issue_confidence != "LOW" and file.role == "code":
        return "high"
    return "low" if issue.issue_severity == "LOW" else "medium"
