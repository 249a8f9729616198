"""Has a model draft a workflow for a request, until the orchestrator's checks find no fault in it."""

from __future__ import annotations

import json
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from crewline import model
from crewline.agents.shared.spec.rendering import environment
from crewline.sdk import SkillContext, SkillError

NAME = "draft-workflow"

_ROUNDS = 3


class Request(BaseModel):
    model_config = ConfigDict(json_schema_extra={"x-drafts-workflows": True})

    request: str = Field(min_length=1, max_length=2000, description="What is to be done, in any words")
    has_files: bool = Field(default=False, description="Whether the planned run will get a folder")


class Proposal(BaseModel):
    workflow: str = Field(description="The workflow as YAML. Empty if the skills can do none of the request")
    not_planned: list[str] = Field(description="Each part of the request that no skill can do")


class Draft(Proposal):
    model: str = Field(description="The model that drafted it")


async def draft_workflow(params: Request, ctx: SkillContext) -> Draft:
    """Have a model draft a checked workflow over the registered skills. It runs none of them."""
    listing = await ctx.call("orchestrator/list-skills")
    skills = [_brief(x) for x in listing["skills"] if not x["skill"].endswith(f"/{NAME}")]
    instructions = (
        environment("crewline.agents.projector")
        .get_template("drafting.md.jinja")
        .render(skills=skills, context_keys=listing["context_keys"], has_files=params.has_files)
    )
    prompt = params.request
    async with model.session(ctx) as chat:
        for number in range(1, _ROUNDS + 1):
            await ctx.progress(100 * (number - 1) / _ROUNDS, f"draft {number}")
            proposal = await chat.ask(f"draft {number}", instructions, prompt, output=Proposal)
            checking = {"text": proposal.workflow}
            if not proposal.workflow.strip() or not (
                faults := (await ctx.call("orchestrator/check-plan", checking))["faults"]
            ):
                return Draft(**dict(proposal), model=model.name() or "")
            listed = "\n".join(f"- {fault}" for fault in faults[:20])
            prompt = (
                f"{params.request}\n\nYour last draft:\n{proposal.workflow}\n\nCorrect its faults:\n{listed}"
            )
        raise SkillError(
            "PLAN_INVALID",
            f"The model's plan still had faults after {_ROUNDS} drafts:\n{listed}",
            suggested_fix="Word the request more plainly, or write the workflow yourself.",
        )


def _brief(skill: dict[str, Any]) -> str:
    """One line of JSON. Of the result, a plan needs only the names and types."""
    inputs = _without(skill["input_schema"], {"title", "additionalProperties"})
    outputs = _without(skill["output_schema"], {"title", "description", "default", "required"})
    brief = skill | {"input_schema": inputs, "output_schema": outputs}
    return json.dumps(brief, ensure_ascii=False, separators=(",", ":"))


def _without(schema: Any, keywords: set[str]) -> Any:
    if isinstance(schema, list):
        return [_without(item, keywords) for item in schema]
    if not isinstance(schema, dict):
        return schema
    # Under these two, the keys are names, and one may be "title".
    return {
        key: {name: _without(x, keywords) for name, x in value.items()}
        if key in ("properties", "$defs") and isinstance(value, dict)
        else _without(value, keywords)
        for key, value in schema.items()
        if key not in keywords
    }
