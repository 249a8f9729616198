"""Nested calls with a time limit. The orchestrator would wait for an absent agent for as long as the caller has."""

from __future__ import annotations

import asyncio
from typing import Any

from crewline.sdk import SkillContext, SkillError


async def call_within(ctx: SkillContext, seconds: float | None, skill: str, parameters: Any) -> Any:
    """Like `ctx.call`, but it gives the call up after `seconds`, and raises SKILL_TIMEOUT."""
    try:
        async with asyncio.timeout(seconds):
            return await ctx.call(skill, parameters)
    except TimeoutError:
        raise SkillError("SKILL_TIMEOUT", f"{skill} gave no answer in {seconds:.0f} s") from None


async def call_optional(ctx: SkillContext, skill: str, parameters: Any) -> Any:
    """Call a skill that the caller can do without. Half of the caller's time is kept for its own work."""
    left = ctx.seconds_left
    return await call_within(ctx, None if left is None else left / 2, skill, parameters)
