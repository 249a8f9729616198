"""Designer: turns a request, a spec file or a SQL schema into the project's spec.

`interpretation` is the entry point for all three. Without a model, a request passes through:

- `lexicon`, which cuts it into terms and looks up what each can mean;
- `phrases`, which groups the terms between connectors such as "with" and "and";
- `reader`, which makes each phrase a wish for a table, a field or a link, or else a line of the report;
- `composer`, which turns the wishes into entities, with the catalogue's fields and the likely links.

`schema/` reads SQL, `change/` edits an existing spec, and `with_model` has a model do the design.

Throughout, `said` is a name in the user's own words, and `key` is its name in the spec. A kind is a kind of app
in the catalogue, such as a CRM, and a trade is a kind that names a business, such as a clinic. A shape is what
vocabulary.yaml says that a table's records are, such as people or events.
"""

import asyncio

from pydantic import BaseModel, Field

from crewline import model
from crewline.agents.designer import with_model
from crewline.agents.designer.change.skills import redesign, revise
from crewline.agents.designer.documents import write_design
from crewline.agents.designer.interpretation import from_request, from_schema, from_spec
from crewline.agents.designer.wishes import Report
from crewline.agents.shared.spec import Spec
from crewline.protocol.errors import ParameterInvalid
from crewline.sdk import Agent, SkillContext

agent = Agent("designer", description="Turns a request into a typed spec, an architecture and a data model")
agent.skill()(revise)
agent.skill()(redesign)


class Brief(BaseModel):
    request: str = Field(default="", description="What to build, in English or Russian")
    spec: str = Field(default="", description="The YAML text of a spec, in place of `request`")
    spec_name: str = Field(default="spec.yaml", description="What messages call the spec")
    sql: str = Field(default="", description="A SQL schema without its rows, in place of `request`")
    sql_name: str = Field(default="schema.sql", description="What messages call the schema")
    links: list[str] = Field(
        default=[], description="The schema's relations by name to link: each `table.column`, or `all`"
    )
    name: str = Field(
        default="", description="The project's name, in place of the one in the request or spec"
    )


class Design(BaseModel):
    name: str = Field(description="The project's name")
    project_type: str = Field(description="A kind of app from the catalogue, the spec's `type`, or `custom`")
    entities: list[str] = Field(description="The spec's entities")
    built: list[str] = Field(description="What the app will have")
    assumed: list[str] = Field(description="What was decided without being asked for")
    not_built: list[str] = Field(description="What was asked for and will not be there")
    link_offers: dict[str, str] = Field(
        default={},
        exclude_if=lambda offers: not offers,
        description="What `links` could add: for each `table.column`, the table that it seems to point at",
    )
    understood: str = Field(
        default="", exclude_if=lambda form: not form, description="The request in the bracket form, to edit"
    )
    model: str = Field(default="", exclude_if=lambda name: not name, description="The model that made it")


@agent.skill(files=False)
async def interpret(params: Brief, ctx: SkillContext) -> Design:
    """Say what would be built, assumed and not built. Writes nothing, and asks no model."""
    if _is_for_model(params):
        name, report = await asyncio.to_thread(with_model.preview, params.request, params.name)
        return Design(
            name=name, project_type="custom", entities=[], built=report.built, assumed=[], not_built=[]
        )
    return _result(*await asyncio.to_thread(_read, params))


@agent.skill()
async def design(params: Brief, ctx: SkillContext) -> Design:
    """Write design/spec.yaml, ARCHITECTURE.md and DATABASE.md. What is not built is reported as gaps."""
    if _is_for_model(params):
        spec, report = await with_model.design(ctx, params.request, params.name)
    else:
        spec, report = await asyncio.to_thread(_read, params)
    await ctx.progress(50, "writing the design")
    await asyncio.to_thread(write_design, spec, report, ctx.workspace)
    for gap in report.not_built:
        ctx.report_gap(gap)
    return _result(spec, report)


def _is_for_model(brief: Brief) -> bool:
    return bool(brief.request.strip() and not (brief.spec + brief.sql).strip() and model.name())


def _read(brief: Brief) -> tuple[Spec, Report]:
    request, spec, sql = brief.request.strip(), brief.spec.strip(), brief.sql.strip()
    given = [what for what, text in {"a request": request, "a spec": spec, "a schema": sql}.items() if text]
    if len(given) > 1:
        raise ParameterInvalid(
            f"both {given[0]} and {given[1]} were given", suggested_fix="Give one of them."
        )
    if sql:
        return from_schema(brief.sql, brief.sql_name, brief.name, brief.links)
    if brief.links:
        raise ParameterInvalid("--link goes with a SQL schema", suggested_fix="Add --schema FILE.sql.")
    if request:
        return from_request(request, brief.name)
    if spec:
        return from_spec(brief.spec, brief.spec_name, brief.name)
    raise ParameterInvalid(
        "there is nothing to design: the request, the spec and the schema are all empty",
        suggested_fix='Give a request such as "Create a CRM with customers and orders", a spec or a schema.',
    )


def _result(spec: Spec, report: Report) -> Design:
    return Design(
        name=spec.name,
        project_type=spec.type,
        entities=list(spec.entities),
        built=report.built,
        assumed=report.assumed,
        not_built=report.not_built,
        link_offers=report.link_offers,
        understood=report.understood,
        model=report.model,
    )
