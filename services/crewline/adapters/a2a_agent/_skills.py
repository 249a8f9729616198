"""The skills of a remote agent: `ask`, one for each that its card lists, and the one that cancels a task."""

from __future__ import annotations

import asyncio

from a2a.types import a2a_pb2 as a2a

from crewline.adapters._sessions import conversation_key, is_turn_of_a_session
from crewline.adapters._skill_names import skill_names
from crewline.protocol import status
from crewline.protocol.masking import mask
from crewline.sdk import Agent, SkillContext

from ._cancelling import CANCEL_SKILL, cancel_task
from ._exchange import Exchange
from ._remote import Remote
from ._requests import Request, file_parts, value_parts
from ._results import Reply, ReplyReader, failure_of

_MAX_DESCRIPTION_BYTES = 4000


def declare_skills(agent: Agent, remote: Remote) -> None:
    """Replace the agent's skills with those of the current card."""
    card = remote.card
    agent.description = _shown(card.description or card.name)
    agent.skills = {}
    listed = {x.id: x for x in card.skills if x.id}
    names = skill_names(listed, reserved=[CANCEL_SKILL])
    if "ask" not in names.values():
        _declare(agent, remote, "ask", "", f"Ask {agent.name}. {card.description}")
    for skill_id, name in names.items():
        skill = listed[skill_id]
        examples = [f"For example: {x}" for x in skill.examples]
        _declare(agent, remote, name, skill_id, "\n".join([skill.description or skill.name, *examples]))

    @agent.skill(CANCEL_SKILL, files=False)
    async def cancel(task_id: str) -> None:
        """Cancel a remote task. A run that fails or is cancelled does this for each task that it leaves open."""
        await cancel_task(remote, task_id)


def _declare(agent: Agent, remote: Remote, name: str, skill_id: str, description: str) -> None:
    async def skill(params: Request, ctx: SkillContext) -> Reply:
        return await _call(remote, skill_id, params, ctx)

    skill.__doc__ = _shown(description)
    agent.skill(name, optional_context=[conversation_key(agent.name)])(skill)


async def _call(remote: Remote, skill_id: str, params: Request, ctx: SkillContext) -> Reply:
    key, url = conversation_key(remote.name), remote.entry.url
    in_session = params.context_id is None and is_turn_of_a_session(ctx)
    earlier = ctx.context[key] if in_session else None
    is_same_agent = isinstance(earlier, dict) and earlier.get("url") == url
    context_id = earlier.get("context_id") if earlier and is_same_agent else params.context_id
    parts = value_parts(params, as_json_text=remote.is_crewline)
    if params.files:
        parts += await asyncio.to_thread(file_parts, params.files, ctx.workspace)
    message = a2a.Message(role=a2a.ROLE_USER, context_id=context_id, parts=parts)
    if skill_id:
        # A2A has no field for it. An agent that does not read this decides by the parts.
        message.metadata["skill"] = skill_id
    exchange = Exchange(remote, ctx, message)
    outcome = await exchange.run()
    if isinstance(outcome, a2a.Task) and outcome.status.state != a2a.TASK_STATE_COMPLETED:
        if outcome.status.state == a2a.TASK_STATE_AUTH_REQUIRED:
            await exchange.cancel()
        ctx.start_over_on_failure()
        raise failure_of(outcome, remote.name)
    if in_session and outcome.context_id not in ("", context_id):
        ctx.update_context(key, {"url": url, "context_id": outcome.context_id})
    return await ReplyReader(remote, ctx).read(outcome)


def _shown(text: str) -> str:
    return status.cut(mask(text.strip()), _MAX_DESCRIPTION_BYTES)
