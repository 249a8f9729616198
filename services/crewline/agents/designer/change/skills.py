"""Designer's part in `crewline change`."""

import asyncio
import copy
import shlex
from pathlib import Path

from pydantic import BaseModel, Field

from crewline.agents.designer.change.draft import SpecDraft
from crewline.agents.designer.change.patching import patched
from crewline.agents.designer.change.sentences import EXAMPLES, apply_sentence
from crewline.agents.designer.documents import write_design
from crewline.agents.designer.interpretation import REQUEST_LENGTH, cleaned, from_spec
from crewline.agents.designer.nouns import title
from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import SPEC_PATH, Spec, parse_spec, spec_text
from crewline.agents.shared.spec.record import read_record
from crewline.config import yamlfile
from crewline.files import textfiles
from crewline.protocol.errors import ParameterInvalid
from crewline.sdk import SkillContext


class Wish(BaseModel):
    request: str = Field(default="", description="What to change, in English or Russian. If empty, nothing")


class Account(BaseModel):
    built: list[str] = Field(description="What was done")
    assumed: list[str] = Field(description="What was decided without being asked for")
    not_built: list[str] = Field(description="What was asked for and was not done")


class NoParameters(BaseModel):
    """The spec is in the workspace."""


async def revise(params: Wish, ctx: SkillContext) -> Account:
    """Edit a created project's design/spec.yaml as a sentence asks, keeping its comments and order."""
    return _account(await asyncio.to_thread(_revise, params.request, ctx.workspace))


async def redesign(params: NoParameters, ctx: SkillContext) -> Account:
    """Write a created project's design documents again, for its spec as it now is."""
    return _account(await asyncio.to_thread(_redesign, ctx.workspace))


def revised(text: str, request: str, applied: Spec) -> tuple[str, Report]:
    """The spec's new text. Raises ParameterInvalid if any part of the request cannot be done."""
    if len(request) > REQUEST_LENGTH.value:
        raise ParameterInvalid(
            REQUEST_LENGTH.exceeded("the sentence").message, suggested_fix="Edit the spec."
        )
    data = yamlfile.load(text, SPEC_PATH).data
    draft, understood = apply_sentence(SpecDraft(copy.deepcopy(data), applied), cleaned(request))
    if draft.report.not_built or draft.data == data:
        fixes = [f"Edit {SPEC_PATH}, or use a sentence like one of these:", *EXAMPLES]
        if understood:
            fixes[0] = (
                f"For the part that was understood, use {shlex.quote('; '.join(understood))}\n{fixes[0]}"
            )
        reasons = draft.report.not_built or draft.report.assumed
        raise ParameterInvalid(
            "\n  ".join(["the sentence changes nothing", *reasons]), suggested_fix="\n  ".join(fixes)
        )
    return patched(text, draft.data, draft.renamed, SPEC_PATH), draft.report


def _account(report: Report) -> Account:
    report = report.without_repeats()
    return Account(built=report.built, assumed=report.assumed, not_built=report.not_built)


def _revise(request: str, workspace: Path) -> Report:
    applied, file = read_record(workspace).read_spec(), workspace / SPEC_PATH
    saved = spec_text(workspace)
    parse_spec(saved, SPEC_PATH)
    if not request.strip():
        return Report()
    text, report = revised(saved.replace("\r\n", "\n"), request, applied)
    file.write_bytes(textfiles.Editable.of(file.read_bytes()).replaced_by(text))
    return report


def _redesign(workspace: Path) -> Report:
    """The account of the first request stays, but for what it says of tables that have come or gone."""
    record = read_record(workspace)
    old, derived = from_spec("\n".join(record.spec), SPEC_PATH)
    saved = (workspace / SPEC_PATH).read_bytes()
    spec, report = from_spec(spec_text(workspace), SPEC_PATH)
    changed = [title(key) for key in old.entities.keys() ^ spec.entities.keys()]
    if old.name != spec.name:
        changed.append(f"called {old.name}")
    for part in Account.model_fields:
        lines = getattr(report, part)
        known = {*getattr(derived, part), *lines}
        told = record.results.get("design", {}).get(part, [])
        kept = [x for x in told if x not in known and not any(name in x for name in changed)]
        lines[:] = lines + kept if part == "built" else kept + lines
    write_design(spec, report, workspace)
    (workspace / SPEC_PATH).write_bytes(saved)
    return report
