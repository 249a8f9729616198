"""One call of a skill: the model gets its instructions and the tools, and works until it answers."""

from __future__ import annotations

import asyncio
from pathlib import Path

from pydantic import BaseModel

from crewline import model
from crewline.config.configuration import AgentEntry
from crewline.sdk import SkillContext

from .._asking import encodable, session
from ._discovery import DEPENDENCY_FOLDERS
from ._folder import Folder
from ._skill_file import read_skill_file
from ._tools import Tools, with_skill_dir

# Counts the conversations that the model has failed to finish. `runs retry` then begins a new one.
_FAILURES = "crewline.skill-folder"
_MAX_LISTING = 4000

_INSTRUCTIONS = """\
Do the user's task by following the skill below. Then answer with the result, and name any files that you made.

The skill has files of its own, in $SKILL_DIR: read those that you need with read_skill_file, and run its scripts with
run_script, even where it says `python`, `uv run` or the like. The task's files are in another folder, where scripts
start. Only files that are written there are kept.

There is no network, you cannot install anything, and nobody can answer a question. {shell}You have only the tools that
you were given, whatever the skill says. If a part of the task cannot be done, call report_gap and say so in your
answer. Never claim a result that you have not seen.

<skill>
{instructions}
</skill>

<skill_files>
{skill_files}
</skill_files>

<task_files>
{task_files}
</task_files>"""


class _Start(BaseModel):
    """How things were when the conversation began. A later attempt goes by this, even if the skill was edited since."""

    instructions: str
    private: dict[str, str]


async def follow(ctx: SkillContext, agent: str, entry: AgentEntry, file: Path, task: str) -> str:
    failures = ctx.last_checkpoints.get(_FAILURES, 0)
    skill = await asyncio.to_thread(Folder, file.parent, gitignore=False, skipped=DEPENDENCY_FOLDERS)
    files = await asyncio.to_thread(Folder, ctx.workspace, gitignore=True)

    def begin() -> _Start:
        instructions = _INSTRUCTIONS.format(
            shell="" if entry.shell else "You cannot run code or commands of your own. ",
            instructions=with_skill_dir(read_skill_file(file).instructions),
            skill_files=_shortened(skill.listing()),
            task_files=_shortened(files.listing()),
        )
        return _Start(instructions=encodable(instructions), private=files.private_by_name())

    try:
        async with session(ctx, agent, entry) as chat:
            start = await ctx.step(f"begin {failures}", begin)
            files.private = start.private
            tools = Tools(ctx, entry, skill, files, identity=f"{failures} {task}")
            answer = await chat.ask(
                "skill",
                start.instructions,
                task,
                output=str,
                tools=tools.functions,
                skills=entry.may_call,
                stream=True,
                max_requests=entry.max_turns,
            )
    except model.ModelError as error:
        if error.is_beyond_model:
            await ctx.checkpoint(failures + 1, name=_FAILURES, files=False)
        raise
    tools.finish()
    return answer


def _shortened(listing: str) -> str:
    if len(listing) <= _MAX_LISTING:
        return listing
    return listing[:_MAX_LISTING].rpartition("\n")[0] + "\n[There are more, further down.]"
