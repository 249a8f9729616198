"""A model's remarks on the design, on a page of their own."""

from crewline import model
from crewline.agents.shared.spec import SPEC_PATH
from crewline.agents.shared.spec.rendering import environment, write_files
from crewline.sdk import SkillContext

_PAGE = "docs/REMARKS.md"
_INSTRUCTIONS = """\
You help to document an app that keeps business records, and was generated from this spec. Remark on what its users
should know and might not expect: what a rule or a deletion leads to, and what the tables allow that may be unwanted.
Say only what follows from the spec."""


async def remark_on_spec(ctx: SkillContext) -> model.Remarks:
    return await model.remark_on(ctx, [ctx.workspace.resolve() / SPEC_PATH], _INSTRUCTIONS)


async def add_remarks(ctx: SkillContext) -> list[str]:
    """Write the page and point the README at it, if there are remarks. Returns the new files."""
    made = await model.remarks_from(ctx, "documenter/remark")
    if not (made and made.remarks):
        return []
    page = environment(__package__).get_template("REMARKS.md.jinja").render(made=made)
    with (ctx.workspace / "README.md").open("a", encoding="utf-8", newline="\n") as readme:
        readme.write(f"\n[{_PAGE}]({_PAGE}) has a language model's remarks on the design.\n")
    return write_files(ctx.workspace, {_PAGE: page})
