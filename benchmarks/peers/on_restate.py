"""A Restate service, on the port that its argument names. Clients call it through Restate's own HTTP ingress."""

import asyncio
import sys
from importlib.metadata import version

import hypercorn
import hypercorn.asyncio
import restate
import uvloop
from benchmarks.peers.front import STEPS, Agent


async def main(port: str) -> None:
    agent, service = Agent(), restate.Service("Peer")

    @service.handler()
    async def chain(ctx: restate.Context, text: str) -> str:
        for number in range(STEPS):
            text = await ctx.run_typed(str(number), agent.rotate, text=text)
        return text

    @service.handler()
    async def fan(ctx: restate.Context, texts: list) -> list:
        steps = [ctx.run_typed(str(number), agent.rotate, text=text) for number, text in enumerate(texts)]
        return [await step for step in await restate.gather(*steps)]

    config = hypercorn.Config.from_mapping(
        bind=[f"127.0.0.1:{port}"],
        loglevel="ERROR",
        h2_max_concurrent_streams=2**31 - 1,
        keep_alive_max_requests=2**31 - 1,
        keep_alive_timeout=2**31 - 1,
    )
    print(f"restate-sdk {version('restate-sdk')}", flush=True)
    await hypercorn.asyncio.serve(restate.app([service]), config, shutdown_trigger=asyncio.Event().wait)


uvloop.run(main(sys.argv[1]))
