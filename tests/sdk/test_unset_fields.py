import re

import pytest
from pydantic import BaseModel

from crewline.protocol import values
from crewline.protocol.errors import ParameterInvalid

AGENT = """
from pydantic import BaseModel
from crewline.sdk import Agent, SkillContext
agent = Agent("people")
class Phone(BaseModel):
    number: str | None = None
    kind: str = "home"
class Patch(BaseModel):
    name: str | None = None
    email: str | None = None
    phones: list[Phone] = []
@agent.skill()
async def update(params: Patch, ctx: SkillContext) -> dict:
    await ctx.require_approval("Update?")
    return params.model_dump(exclude_unset=True)
@agent.skill()
async def forward(params: Patch, ctx: SkillContext) -> dict:
    return await ctx.call("people/update", params)
"""


@pytest.mark.wide
def test_a_forwarded_patch_names_only_the_fields_that_were_given(new_stack):
    stack = new_stack('[agents.people]\nmodule = "people.py:agent"\nmay_call = ["people/*"]\n')
    (stack.home / "people.py").write_text(AGENT)
    paused = stack.json("call", "people/forward", "-p", "name=Ada", "-p", 'phones=[{"number": null}]', code=5)
    run = stack.json("runs", "approve", paused["run_id"], "forward/update")
    assert run["result"] == {"name": "Ada", "phones": [{"number": None}]}


def test_a_pattern_that_would_lose_its_flags_is_refused():
    class Search(BaseModel):
        pattern: re.Pattern

    assert values.as_input(Search(pattern=re.compile("a")), "parameters") == {"pattern": "a"}
    with pytest.raises(ParameterInvalid, match=r"parameters\.pattern"):
        values.as_input(Search(pattern=re.compile("a", re.I)), "parameters")
