"""What a person is asked: a server's requests for input, and what to do about a call whose outcome is unknown."""

from __future__ import annotations

import hashlib
from collections import Counter
from typing import Annotated, Any, Literal

from mcp import types
from pydantic import ValidationError, WithJsonSchema

from crewline.protocol import payloads
from crewline.protocol.masking import mask
from crewline.protocol.payloads import JsonObject
from crewline.protocol.status import cut
from crewline.sdk import SkillContext

from . import _schemas
from ._outcomes import Refused

Decision = Literal["repeat", "done", "fail"]

# A whole question may have 8,000 bytes.
_MAX_QUOTED_BYTES = 6000


def key_of(request: types.ElicitRequestParams, asked: Counter[str]) -> str:
    """Counts the request in `asked`. A repeated call's same request gets the same key, and so the same answer."""
    subject = request.model_dump(mode="json", include={"message", "requested_schema", "url"})
    digest = hashlib.sha256(payloads.canonical(subject)).hexdigest()[:16]
    asked[digest] += 1
    return f"{digest}-{asked[digest]}"


def pages_to_visit(outcome: object) -> list[types.ElicitRequestURLParams]:
    """A server of the revision 2025-11-25 may refuse a call until a person has been to some pages, as to sign in."""
    if not (isinstance(outcome, Refused) and outcome.details["code"] == types.URL_ELICITATION_REQUIRED):
        return []
    try:
        return types.ElicitationRequiredErrorData.model_validate(outcome.details["data"]).elicitations
    except ValidationError:
        return []


async def ask_for_input(
    ctx: SkillContext, skill: str, request: types.ElicitRequestParams, key: str
) -> types.ElicitResult:
    said = f"{skill}: {cut(mask(request.message), _MAX_QUOTED_BYTES)}"
    if isinstance(request, types.ElicitRequestURLParams):
        question = f"{said}\nOpen {request.url} and answer true when you are done there, or false to decline."
        return types.ElicitResult(action="accept" if await ctx.ask(question, bool, key=key) else "decline")
    schema = _schemas.usable(request.requested_schema) or {}
    if not schema.get("properties"):
        agrees = await ctx.ask(said, bool, key=key)
        return (
            types.ElicitResult(action="accept", content={})
            if agrees
            else types.ElicitResult(action="decline")
        )
    nullable = {**schema, "type": ["object", "null"], "additionalProperties": False}
    answer = await ctx.ask(f"{said}\nAnswer null to decline.", _described_by(nullable), key=key)
    return (
        types.ElicitResult(action="decline")
        if answer is None
        else types.ElicitResult(action="accept", content=answer)
    )


async def ask_what_to_do(ctx: SkillContext, skill: str, reason: str, key: str) -> Decision:
    """The arguments are not quoted, since they may be secret. The step's parameters show them, masked."""
    question = (
        f"The call of {skill} may or may not have had its effect: {reason}. The tool is not known to be safe to "
        "repeat. Check, and answer repeat to call it again, done to go on as if it had succeeded, or fail."
    )
    decision: Decision = await ctx.ask(question, Decision, key=f"unknown-outcome-{key}")
    return decision


async def ask_for_result(ctx: SkillContext, skill: str, schema: JsonObject, key: str) -> Any:
    question = f"What result should later steps get from {skill}?"
    return await ctx.ask(question, _described_by(schema), key=f"unknown-result-{key}")


def _described_by(schema: JsonObject) -> Any:
    return Annotated[Any, WithJsonSchema(schema)]
