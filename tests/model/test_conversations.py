"""A model that calls skills, streams and remembers, on a real stack."""

from pathlib import Path

import pytest

from crewline.client import Job

pytestmark = pytest.mark.wide

SHOP = Path(__file__).with_name("shop.py")
AGENTS = f"""
[agents]
desk = {{ module = "{SHOP}:desk", model = "default", may_call = ["billing/credit", "billing/re*", "desk/*"] }}
billing = {{ module = "{SHOP}:billing" }}
"""


def ledger(stack):
    return sorted((stack.home / "ledger").read_text().splitlines())


async def test_the_model_is_offered_only_what_may_call_allows(model_server, new_stack):
    model_server.say("Hi")
    async with new_stack(AGENTS).client() as client:
        runs = [
            await client.run(Job("desk/talk", {"skills": [pattern]}))
            for pattern in ("*", "billing/close", "billing/refnud", "mail/*")
        ]
    codes = [run.error and run.error.code for run in runs]
    assert codes == [None, "PERMISSION_DENIED", "SKILL_NOT_FOUND", "SKILL_NOT_FOUND"]
    [request] = model_server.requests
    assert request.tools == ["billing__credit", "billing__refund"]
    assert list(request.schemas["billing__refund"].schema["properties"]) == ["order"]
