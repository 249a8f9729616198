"""The end of a run whose result is a report of findings: its text, its SARIF and its exit code."""

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from crewline.cli._command import Exit
from crewline.cli._follow import follow, report
from crewline.cli.output.terminal import columns, note, one_line, to_json
from crewline.protocol.errors import ParameterInvalid

if TYPE_CHECKING:
    from crewline.agents.shared.reports import Report
    from crewline.client import Client, Run

Sarif = Annotated[
    Path | None, typer.Option("--sarif", metavar="FILE", help="Also write the report as SARIF.")
]

# Of one rule's findings that are no faults.
_SHOWN = 5


def check_sarif_file(file: Path | None) -> None:
    if file and (file.is_dir() or not os.access(file if file.exists() else file.parent, os.W_OK)):
        raise ParameterInvalid(f"--sarif: {file} cannot be written")
    if file and file.is_file() and (head := _head(file)) and not (head[:1] == b"{" and b"sarif" in head):
        raise ParameterInvalid(
            f"--sarif: {file} exists, and is not a SARIF file", suggested_fix="Choose another."
        )


async def conclude_with_findings(
    client: "Client", run: "Run", root: Path, *, strict: bool, sarif: Path | None, as_json: bool
) -> Exit:
    note(f"Run {run.run_id}")
    return report_findings(
        await follow(client, run.run_id), root, strict=strict, sarif=sarif, as_json=as_json
    )


def report_findings(
    run: "Run", root: Path, *, strict: bool, as_json: bool, sarif: Path | None = None
) -> Exit:
    """`root` is the folder that the findings' paths start from. Faults outrank gaps."""
    from crewline.agents.shared.reports import Report, failure_to_sarif, to_sarif

    if run.state != "COMPLETED":
        if sarif:
            # Otherwise the file of an earlier run would pass for this one's.
            cause = run.error.message if run.error else "It made no report."
            _write(sarif, failure_to_sarif(f"Run {run.run_id} is {run.state}. {cause}"))
        return report(run, as_json=as_json)
    found = Report.model_validate(run.result)
    lines = [] if as_json else [*_listing(found, root, strict), *_checks(run.result.get("checks", {}))]
    if not as_json and (made := run.result.get("remarks")):
        lines += _remarks(made, root)
    lines += [one_line(found.summary), _verdict(found, strict, run.gaps)]
    code = report(run, as_json=as_json, summary=lambda _: "\n".join(lines))
    if sarif:
        _write(sarif, to_sarif(found, run.gaps, root))
    return Exit.FAILED if found.faults(strict=strict) else code


def _write(file: Path, log: dict[str, Any]) -> None:
    file.write_text(to_json(log, indent=2) + "\n", encoding="utf-8")


def _head(file: Path) -> bytes:
    with file.open("rb") as content:
        return content.read(4096).strip()


def _listing(report: "Report", root: Path, strict: bool) -> Iterator[str]:
    """Every fault, and the first few of each other kind."""
    failing = ("critical", "high", "medium", "low")[: 4 if strict else 2]
    seen, fix = Counter[tuple[str, str]](), ""
    for issue in report.issues:
        seen[kind := (issue.severity, issue.rule)] += 1
        if issue.severity in failing or seen[kind] <= _SHOWN:
            yield one_line(
                _place(issue.file, issue.line, root) + f"{issue.severity}: {issue.message} [{issue.rule}]"
            )
            if issue.fix and issue.fix != fix:
                yield f"    {one_line(issue.fix)}"
            fix = issue.fix
    rest = [
        f"{n - _SHOWN:,} {rule}" for (level, rule), n in seen.items() if n > _SHOWN and level not in failing
    ]
    if rest:
        yield one_line(f"Also, in --json and --sarif: {', '.join(rest)}.")
    if report.issues:
        yield ""


def _remarks(made: dict[str, Any], root: Path) -> list[str]:
    from crewline.findings import counted

    sent = f"The model {made['model']} was sent {counted(len(made['files']), 'file')}"
    heading = (
        f"{sent}. Its remarks are unchecked, and no faults:" if made["remarks"] else f"{sent}: no remarks."
    )
    remarks = (f"{_place(x['file'], x['line'], root)}model: {x['text']}" for x in made["remarks"])
    return [*map(one_line, (heading, *remarks)), ""]


def _place(name: str | None, line: int | None, root: Path) -> str:
    """As an editor or a terminal can open it from here."""
    if not name:
        return ""
    file, here = root / name, Path.cwd()
    shown = file.relative_to(here) if file.is_relative_to(here) else file
    return f"{shown}:{line}: " if line else f"{shown}: "


def _checks(summaries: dict[str, str | None]) -> list[str]:
    rows = [(name, summary or "Not checked: it failed.") for name, summary in summaries.items()]
    return [columns(rows), ""] if rows else []


def _verdict(report: "Report", strict: bool, gaps: list[str]) -> str:
    from crewline.findings import counted

    if faults := report.faults(strict=strict):
        return f"Failed: {counted(faults, 'fault')}."
    return (
        f"No faults in what was checked, but {counted(len(gaps), 'gap')}." if gaps else "Passed: no faults."
    )
