"""A failing run must learn the outcome of an attempt whose reply was lost, or it would leave the effect in place."""

import pytest

from crewline.client import State
from harness.links import Link
from harness.replicas import Replicas
from harness.stacks import step, undoable, until

pytestmark = pytest.mark.wide


async def test_a_step_whose_reply_is_lost_is_undone(tmp_path):
    replicas = Replicas(tmp_path, 1)
    async with Link(replicas.agents["a"].address) as link:
        replicas.point_at({"a": link.address, "b": replicas.agents["b"].address})
        async with replicas, replicas.orchestrators[0].client() as client:
            for name in ("lost after the failure", "lost before the failure"):
                steps = {
                    "pay": undoable("pay", ["wait", name], ["note", "paid"], retry={"delay": "2s"}),
                    "other": step(["wait", f"fail {name}"], ["fail"], on="b"),
                }
                run_id = (await client.start(replicas.job(steps))).run_id
                await replicas.reached(run_id, name)
                await replicas.reached(run_id, f"fail {name}")
                if "after" in name:
                    replicas.open(f"fail {name}")
                    await until(client, run_id, "skill_failed", "other")
                link.mute()
                replicas.open(name)
                await replicas.reached(run_id, "paid")
                link.cut()
                await until(client, run_id, "skill_failed", "pay")
                replicas.open(f"fail {name}")

                run = await client.wait(run_id)
                assert (run.state, run.error.code) == (State.FAILED, "BROKEN")
                assert replicas.labels(run_id)[-1] == "undo pay"
