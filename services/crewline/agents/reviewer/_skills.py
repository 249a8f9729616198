"""Reviewer's skills."""

from __future__ import annotations

import asyncio

from pydantic import BaseModel, Field

from crewline import model
from crewline.agents.shared.calls import call_optional
from crewline.agents.shared.reports import Report, list_findings, verdict
from crewline.agents.shared.summaries import Block, Summarised
from crewline.findings import Finding, PathParams, Scope, counted
from crewline.protocol.errors import SkillError
from crewline.sdk import Agent, SkillContext

from ._docstrings import find_undocumented
from ._links import find_broken_links, pages
from ._remarks import remark_on_code
from ._ruff import run_ruff

agent = Agent("reviewer", description="Finds faults in Python code and its docs")


class ReviewParams(BaseModel):
    file: str = Field(min_length=1, description="A file or a folder in the workspace.")
    strict: bool = Field(default=False, description="Count medium and low findings as faults too.")
    remarks: bool = Field(default=True, description="Send the code to Reviewer's model, if it has one.")
    ignored: bool = Field(
        default=False, description="Its project's .gitignore names it, so no model may see it."
    )


class Review(Summarised, Report):
    strict: bool
    fault_count: int = Field(default=0, description="How many findings fail the review.")
    remarks: model.Remarks | None = Field(
        default=None, exclude_if=lambda made: made is None, description="A model's. They are never faults."
    )


class AnalysisParams(PathParams):
    docs: bool = Field(default=False, description="Also call reviewer/doc-check.")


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
    await ctx.progress(5, "analysis")
    found = [*await _analyse(scope, ctx), *await _check_docs(scope, ctx)]
    await _share(ctx, "analysis", Report.of(found, f"Analysed {_extent(scope)}"))
    await ctx.progress(50, "security")
    parts = await _call(ctx, "security/scan", params.file)
    for part in parts:
        await _share(ctx, "security", part)
    remarks = await _remarks(params, scope, ctx)
    await ctx.progress(95, "report")
    review = Review.of(
        found, f"Reviewed {_extent(scope)}", parts=parts, strict=params.strict, remarks=remarks
    )
    review.fault_count = review.faults(strict=params.strict)
    review.run_summary = [
        *list_findings(review, strict=params.strict),
        *(_summarise_remarks(remarks) if remarks else ()),
        *verdict(review, strict=params.strict),
    ]
    return review


@agent.skill(name="code-analysis")
async def code_analysis(params: AnalysisParams, ctx: SkillContext) -> Report:
    """Analyse Python code with ruff: syntax errors, undefined names, likely bugs, style and complexity."""
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, params.path)
    found = await _analyse(scope, ctx)
    parts = await _call(ctx, "reviewer/doc-check", params.path) if params.docs else []
    checked = _extent(scope) if parts else counted(len(scope.python), "Python file")
    return Report.of(found, f"Analysed {checked}", parts=parts)


@agent.skill(name="doc-check")
async def doc_check(params: PathParams, ctx: SkillContext) -> Report:
    """Find public names with no docstring, and broken local links in Markdown and reStructuredText."""
    scope = await asyncio.to_thread(Scope.of, ctx.workspace, params.path)
    if not scope.python and not pages(scope):
        ctx.report_gap("No docs were checked: the path holds no Python, Markdown or reStructuredText file.")
    return Report.of(await _check_docs(scope, ctx), f"Checked the docs of {_extent(scope)}")


@agent.skill()
async def remark(params: PathParams, ctx: SkillContext) -> model.Remarks:
    """Send Python code to a model, and return its remarks. Needs a model."""
    return await remark_on_code(await asyncio.to_thread(Scope.of, ctx.workspace, params.path), ctx)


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


async def _analyse(scope: Scope, ctx: SkillContext) -> list[Finding]:
    if scope.python:
        for gap in scope.notebook_gaps("faults"):
            ctx.report_gap(gap)
        return await run_ruff(scope, ctx)
    if not scope.files or len(pages(scope)) < len(scope.files):
        ctx.report_gap("No code was analysed: the path holds no Python file.")
    return []


async def _check_docs(scope: Scope, ctx: SkillContext) -> list[Finding]:
    found: list[Finding] = []
    for check in (find_broken_links, find_undocumented):
        issues, gaps = await asyncio.to_thread(check, scope)
        found += issues
        for gap in gaps:
            ctx.report_gap(gap)
    return found


async def _remarks(params: ReviewParams, scope: Scope, ctx: SkillContext) -> model.Remarks | None:
    if not (params.remarks and scope.python and model.name()):
        return None
    if params.ignored:
        ctx.report_gap(
            f"Not checked for a model's remarks: {params.file} (withheld as ignored by .gitignore)."
        )
        return None
    return await model.remarks_from(ctx, "reviewer/remark", {"path": params.file})


def _summarise_remarks(made: model.Remarks) -> list[Block]:
    sent = f"The model {made.model} was sent {counted(len(made.files), 'file')}"
    if not made.remarks:
        return [f"{sent}: no remarks."]
    remarks = [{"file": x.file, "line": x.line, "severity": "model", "message": x.text} for x in made.remarks]
    return [{"title": f"{sent}. Its remarks are unchecked, and no faults", "findings": remarks}]


async def _call(ctx: SkillContext, skill: str, path: str) -> list[Report]:
    """Its report, or none and a gap: what has been found so far is worth having without it."""
    try:
        return [Report.model_validate(await call_optional(ctx, skill, {"path": path}))]
    except SkillError as error:
        ctx.report_gap(f"{skill} failed, so its checks were not made: {error.code}: {error.message}")
        return []


async def _share(ctx: SkillContext, stage: str, report: Report) -> None:
    await ctx.partial({"stage": stage, "counts": report.counts}, report.summary)


def _extent(scope: Scope) -> str:
    return f"{counted(len(scope.python), 'Python file')} and {counted(len(pages(scope)), 'page')}"
