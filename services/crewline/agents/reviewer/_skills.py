"""Reviewer's skills."""

from __future__ import annotations

import asyncio
from collections.abc import Mapping

from pydantic import BaseModel, Field

from crewline import model
from crewline.agents.shared.calls import call_optional
from crewline.agents.shared.reports import Report, list_findings, verdict
from crewline.agents.shared.summaries import Block, Summarised
from crewline.findings import FilesParams, Finding, PathParams, Scope, counted
from crewline.protocol.errors import SkillError
from crewline.sdk import Agent, SkillContext

from ._changes import Changes
from ._docstrings import find_undocumented
from ._links import find_broken_links, pages
from ._order import by_urgency
from ._remarks import remark_on_code
from ._ruff import run_ruff

agent = Agent("reviewer", description="Finds faults in Python code and its docs")


_DOCSTRINGS = "Report public names that have no docstring."


class ReviewParams(BaseModel):
    file: str = Field(min_length=1, description="A file or a folder in the workspace.")
    strict: bool = Field(default=False, description="Count medium and low findings as faults too.")
    remarks: bool = Field(default=True, description="Send the code to Reviewer's model, if it has one.")
    ignored: bool = Field(
        default=False, description="Its project's .gitignore names it, so no model may see it."
    )
    docstrings: bool = Field(default=False, description=_DOCSTRINGS)
    changes: Changes | None = Field(default=None, description="Review only these.")


class Review(Summarised, Report):
    strict: bool
    fault_count: int = Field(default=0, description="How many findings fail the review.")
    remarks: model.Remarks | None = Field(
        default=None, exclude_if=lambda made: made is None, description="A model's. They are never faults."
    )


class AnalysisParams(PathParams):
    docs: bool = Field(default=False, description="Also call reviewer/doc-check.")
    docstrings: bool = Field(default=False, description=f"With `docs`: {_DOCSTRINGS}")


class DocParams(PathParams):
    docstrings: bool = Field(default=True, description=_DOCSTRINGS)


class MergeParams(BaseModel):
    reports: dict[str, Report | None] = Field(
        min_length=1, description="By the check's name; null for one that failed."
    )


class Merged(Summarised, Report):
    checks: dict[str, str | None] = Field(description="Each check's own summary; null for one that failed.")


@agent.skill(name="code-review")
async def code_review(params: ReviewParams, ctx: SkillContext) -> Review:
    """Review a file or a tree: its code, its docs and its security. Faults are a result, not an error."""
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, params.file)
    changes = params.changes
    covered = scope.only(changes.covers) if changes else scope
    part_of_scope = {"path": params.file} | ({"only": [x.name for x in covered.files]} if changes else {})
    await ctx.progress(5, "analysis")
    found = await _analyse(scope, covered, ctx)
    found += await _check_docs(scope, ctx, docstrings=params.docstrings, changes=changes)
    analysis, old = await asyncio.to_thread(_limited, found, changes, scope)
    await _share(ctx, "analysis", Report.of(analysis, f"Analysed {_extent(covered)}"))
    await ctx.progress(50, "security")
    parts = await _call(ctx, "security/scan", part_of_scope) if covered.files or not changes else []
    if changes and parts:
        if parts[0].omitted:
            ctx.report_gap(
                f"Not compared with the changes: {counted(parts[0].omitted, 'more security finding')}."
            )
        unsafe, more_old = await asyncio.to_thread(_limited, parts[0].issues, changes, scope)
        parts, old = (
            [Report.of(unsafe, f"Scanned {counted(len(covered.files), 'changed file')}")],
            old + more_old,
        )
    for part in parts:
        await _share(ctx, "security", part)
    remarks = await _remarks(params, part_of_scope, ctx) if covered.python else None
    await ctx.progress(95, "report")
    checked = _extent_of_changes(covered, changes) if changes else f"Reviewed {_extent(scope)}"
    review = Review.of(analysis, checked, parts=parts, strict=params.strict, remarks=remarks)
    review.issues = by_urgency(review.issues, scope)
    review.fault_count = review.faults(strict=params.strict)
    review.run_summary = [
        *list_findings(review, strict=params.strict),
        *([f"Left out: {counted(old, 'finding')} in the unchanged parts of those files."] if old else ()),
        *(_summarise_remarks(remarks) if remarks else ()),
        *verdict(review, strict=params.strict),
    ]
    return review


@agent.skill(name="code-analysis")
async def code_analysis(params: AnalysisParams, ctx: SkillContext) -> Report:
    """Analyse Python code with ruff: syntax errors, undefined names, likely bugs, style and complexity."""
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, params.path)
    found = await _analyse(scope, scope, ctx)
    of_docs = {"path": params.path, "docstrings": params.docstrings}
    parts = await _call(ctx, "reviewer/doc-check", of_docs) if params.docs else []
    checked = _extent(scope) if parts else counted(len(scope.python), "Python file")
    return Report.of(found, f"Analysed {checked}", parts=parts)


@agent.skill(name="doc-check")
async def doc_check(params: DocParams, ctx: SkillContext) -> Report:
    """Find public names with no docstring, and broken local links in Markdown and reStructuredText."""
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, params.path)
    if not scope.python and not pages(scope):
        ctx.report_gap("No docs were checked: the path holds no Python, Markdown or reStructuredText file.")
    found = await _check_docs(scope, ctx, docstrings=params.docstrings)
    return Report.of(found, f"Checked the docs of {_extent(scope)}")


@agent.skill()
async def remark(params: FilesParams, ctx: SkillContext) -> model.Remarks:
    """Send Python code to a model, and return its remarks. Needs a model."""
    return await remark_on_code(await asyncio.to_thread(params.scope, ctx.workspace), ctx)


@agent.skill(name="merge-reports", files=False)
async def merge_reports(params: MergeParams, ctx: SkillContext) -> Merged:
    """Merge reports of findings into one ranked report."""
    parts = [report for report in params.reports.values() if report]
    if not parts:
        raise SkillError("NOTHING_CHECKED", f"Every check failed: {', '.join(params.reports)}.")
    checks = {name: report and report.summary for name, report in params.reports.items()}
    merged = Merged.of([], f"Ran {len(parts)} of {counted(len(checks), 'check')}", parts=parts, checks=checks)
    rows = [[name, summary or "Not checked: it failed."] for name, summary in checks.items()]
    merged.run_summary = [
        *list_findings(merged, strict=False),
        {"rows": rows},
        *verdict(merged, strict=False),
    ]
    return merged


async def _analyse(scope: Scope, covered: Scope, ctx: SkillContext) -> list[Finding]:
    """`covered` is the part of `scope` to check."""
    if scope.python:
        for gap in covered.notebook_gaps("faults"):
            ctx.report_gap(gap)
        return await run_ruff(scope, covered.python, ctx) if covered.python else []
    if not scope.files or len(pages(scope)) < len(scope.files):
        ctx.report_gap("No code was analysed: the path holds no Python file.")
    return []


async def _check_docs(
    scope: Scope, ctx: SkillContext, *, docstrings: bool, changes: Changes | None = None
) -> list[Finding]:
    found, gaps = await asyncio.to_thread(find_broken_links, scope, changes)
    if docstrings:
        # What is public depends on other modules, changed or not.
        missing, more_gaps = await asyncio.to_thread(find_undocumented, scope)
        found += [x for x in missing if not changes or changes.covers(x.file or "")]
        gaps += more_gaps
    for gap in gaps:
        ctx.report_gap(gap)
    return found


def _limited(found: list[Finding], changes: Changes | None, scope: Scope) -> tuple[list[Finding], int]:
    """Those that concern the changes, in order, and the number of the others."""
    kept = changes.concerning(found, scope.workspace) if changes else found
    return by_urgency(kept, scope), len(found) - len(kept)


async def _remarks(
    params: ReviewParams, files: Mapping[str, object], ctx: SkillContext
) -> model.Remarks | None:
    if not (params.remarks and model.name()):
        return None
    if params.ignored:
        ctx.report_gap(
            f"Not checked for a model's remarks: {params.file} (withheld as ignored by .gitignore)."
        )
        return None
    return await model.remarks_from(ctx, "reviewer/remark", files)


def _summarise_remarks(made: model.Remarks) -> list[Block]:
    sent = f"The model {made.model} was sent {counted(len(made.files), 'file')}"
    if not made.remarks:
        return [f"{sent}: no remarks."]
    remarks = [{"file": x.file, "line": x.line, "severity": "model", "message": x.text} for x in made.remarks]
    return [{"title": f"{sent}. Its remarks are unchecked, and no faults", "findings": remarks}]


async def _call(ctx: SkillContext, skill: str, parameters: Mapping[str, object]) -> list[Report]:
    """Its report, or none and a gap: what has been found so far is worth having without it."""
    try:
        return [Report.model_validate(await call_optional(ctx, skill, parameters))]
    except SkillError as error:
        ctx.report_gap(f"{skill} failed, so its checks were not made: {error.code}: {error.message}")
        return []


async def _share(ctx: SkillContext, stage: str, report: Report) -> None:
    await ctx.partial({"stage": stage, "counts": report.counts}, report.summary)


def _extent_of_changes(covered: Scope, changes: Changes) -> str:
    since = f" since {changes.since}" if changes.since else ""
    return f"Reviewed {counted(len(covered.files), 'file')} changed{since}"


def _extent(scope: Scope) -> str:
    return f"{counted(len(scope.python), 'Python file')} and {counted(len(pages(scope)), 'page')}"
