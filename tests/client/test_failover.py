"""One name for several replicas of the orchestrator."""

import json
from contextlib import AsyncExitStack

import pytest

from crewline.protocol.settings import Settings
from crewline.server import serve
from harness.names import Names, next_line
from harness.scripted import Scripted
from harness.stacks import eventually, free_port


@pytest.mark.wide
async def test_a_watch_moves_to_a_replica_that_was_added_after_it_began(new_stack):
    stack, port, name = new_stack(), free_port(), "orchestrator.crewline.test"
    names, first, second = Names(stack), Scripted(), Scripted()
    names.point(name, "127.0.0.2")

    def serving(replica, host):
        settings = Settings(drain_seconds=0)
        return serve([replica.service], settings, token="t", listen=f"{host}:{port}", metrics_port=None)

    remote = {"CREWLINE_ADDRESS": f"{name}:{port}", "CREWLINE_TOKEN": "t", "CREWLINE_MESH_TLS": "true"}
    async with AsyncExitStack() as leaving, serving(second, "127.0.0.3"):
        await leaving.enter_async_context(serving(first, "127.0.0.2"))
        with names.command("runs", "watch", "run", "--json", **remote) as watch:
            first.emit(1)
            assert json.loads(await next_line(watch))["sequence"] == 1
            names.point(name, "127.0.0.3")
            await leaving.aclose()
            await eventually(lambda: "WatchRun" in second.calls or watch.poll() is not None)
            second.emit(2)
            assert json.loads(await next_line(watch))["sequence"] == 2
