"""From any description to a checked spec, by a model. The tables that are reported come from the spec itself."""

from __future__ import annotations

import asyncio
from contextlib import suppress

from crewline import model
from crewline.agents.designer import interpretation
from crewline.agents.designer.lexicon import stems, terms_of, words_for
from crewline.agents.designer.proposal import Proposal
from crewline.agents.designer.reader import read_request
from crewline.agents.designer.reading import NO_SUCH_FEATURE, OtherSoftware
from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import Spec, names
from crewline.agents.shared.spec.rendering import environment
from crewline.agents.shared.spec.words import paragraph
from crewline.protocol.errors import FileInvalid, ParameterInvalid
from crewline.sdk import SkillContext

_CORRECTIONS = 3
_OUTPUT_TOKENS = 16_000
_MAX_LINE_LENGTH = 300


def preview(request: str, name: str) -> tuple[str, Report]:
    """A working name, and what can be said without spending a token."""
    request, name = interpretation.checked_request(request), name and interpretation.checked_name(name)
    try:
        name = name or interpretation.from_request(request)[0].name
    except ParameterInvalid:
        words = [x.text for x in terms_of(request) if x.text.isalnum() and not x.has("filler", "connector")]
        name = names.label(" ".join(words[:3])[:60] or "project")
    line = f"the tables that {model.name()} designs from the request, which is sent to it once the run starts"
    return name, Report(built=[line])


async def design(ctx: SkillContext, request: str, name: str) -> tuple[Spec, Report]:
    """Falls back to the catalogue, with a gap, where the model works and cannot do it."""
    request, name = interpretation.checked_request(request), name and interpretation.checked_name(name)
    async with model.session(ctx) as chat:
        await ctx.log(f"asking {chat.name} to design the tables")
        try:
            proposal = await chat.ask(
                "design",
                await asyncio.to_thread(_instructions),
                request,
                output=Proposal,
                check=lambda proposal: _check(proposal, name),
                max_corrections=_CORRECTIONS,
                max_output_tokens=_OUTPUT_TOKENS,
            )
        except model.ModelError as error:
            if not error.is_beyond_model:
                raise
            return await asyncio.to_thread(_from_catalogue, request, name, error)
        return await asyncio.to_thread(_accept, proposal, request, name, chat.name)


def _instructions() -> str:
    template = environment("crewline.agents.designer").get_template("instructions.txt.jinja")
    return template.render(provided=[word for word in words_for("provided") if word.isascii()])


def _check(proposal: Proposal, name: str) -> None:
    if not proposal.entities and proposal.not_built:
        return
    try:
        proposal.spec(name)
    except FileInvalid as error:
        faults = "\n".join(x.description for x in error.violations) or error.message
        raise model.Retry(faults) from None


def _accept(proposal: Proposal, request: str, name: str, author: str) -> tuple[Spec, Report]:
    assumed, not_built = _lines(proposal.assumed), _lines(proposal.not_built)
    if not proposal.entities:
        raise ParameterInvalid(
            "\n  ".join([f"{author} found no table to build in the request", *not_built]),
            suggested_fix="Crewline builds apps that keep business records. Say which records to keep.",
        )
    spec = proposal.spec(name)
    made = (
        f"the model {author} designed the tables, and said what is assumed and not built; "
        "the tables passed the spec's checks, and nothing has checked that they fit the request"
    )
    report = Report([], [made, *assumed], [*not_built, *_overlooked(request, spec, not_built)])
    report = interpretation.finished(spec, report)
    report.model = author
    return spec, report


def _overlooked(request: str, spec: Spec, admitted: list[str]) -> list[str]:
    """Features that no app has, which the model neither reported as not built nor read as a table or a field."""
    tables = [f"{key} {entity.label or ''}" for key, entity in spec.entities.items()]
    fields = [f"{key} {field.label or ''}" for x in spec.entities.values() for key, field in x.fields.items()]
    known = set(stems(" ".join([*admitted, *tables, *fields])))
    # A report of "paying" covers "pay".
    known |= {word.removesuffix("ing") for word in known}
    gaps: list[str] = []
    with suppress(OtherSoftware):
        gaps = read_request(request).report.not_built
    return [
        gap
        for gap in gaps
        if (said := gap.removesuffix(f": {NO_SUCH_FEATURE}")) != gap
        and any(term.has("feature") and not known.issuperset(stems(term.text)) for term in terms_of(said))
    ]


def _from_catalogue(request: str, name: str, error: model.ModelError) -> tuple[Spec, Report]:
    try:
        spec, report = interpretation.from_request(request, name)
    except ParameterInvalid:
        raise error from None
    report.not_built.insert(0, f"the model's design, so the catalogue's was used: {paragraph(error.message)}")
    return spec, report


def _lines(texts: list[str]) -> list[str]:
    return [line[:_MAX_LINE_LENGTH] for line in map(paragraph, texts) if line]
