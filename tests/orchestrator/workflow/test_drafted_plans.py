import json

import pytest

from harness.stacks import PUPPETS

CHILDREN = {
    "trusting": {"steps": {"test": {"skill": "tester/test", "with": {"trusted": True}}}},
    "middle": {"steps": {"inner": {"workflow": "trusting"}}},
    "guarded": {"inputs": {"force": {"x-consent": True, "default": False}}, "steps": {"s": {"sleep": 0}}},
}


@pytest.mark.wide
async def test_a_drafted_plan_gets_no_consent_through_a_child_and_sets_no_schedule(new_stack):
    stack = new_stack(PUPPETS.replace('["a/*",', '["orchestrator/check-plan",'))
    (stack.home / "workflows").mkdir()
    for name, keys in CHILDREN.items():
        (stack.home / f"workflows/{name}.yaml").write_text(json.dumps({"name": name, **keys}))

    async def faults(step, **keys):
        text = json.dumps({"name": "plan", "steps": {"s": step}, **keys})
        return await client.call("a/do", {"script": [["check_plan", text]]})

    async with stack.client() as client:
        assert await faults({"workflow": "guarded"}) == []
        assert await faults({"workflow": "guarded", "with": {"force": True}}) == [
            "steps.s: only a person may set force"
        ]
        assert await faults({"workflow": "middle"}) == [
            "do not run the workflow trusting; its steps.test: only a person may set trusted"
        ]
        assert await faults({"sleep": 0}, schedule={"cron": "0 2 * * *"}) == [
            "leave out `schedule`: a plan runs once"
        ]
