"""How an agent with no code carries a conversation from one run of a session to the next."""

from __future__ import annotations

import re

from crewline.protocol.names import NAME
from crewline.sdk import SkillContext


def conversation_key(agent: str) -> str:
    return f"{agent}_conversation"


def is_turn_of_a_session(ctx: SkillContext) -> bool:
    """A loop's item or a nested call, whose id is no plain name, is a question of its own.

    Such questions often run side by side, and about different people.
    """
    return bool(ctx.session_id and re.fullmatch(NAME, ctx.step_id))
