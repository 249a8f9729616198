"""The monitor/health-check skill."""

from __future__ import annotations

import asyncio
import os
import ssl
import time
from collections.abc import Sequence

from crewline.config.settings import Settings
from crewline.sdk import Agent, SkillContext
from crewline.sdk.sandbox import Cgroups

from ._allowlist import VARIABLE, read_rules
from ._grpc import check_grpc
from ._host import measure_host
from ._http import check_http, prepare_http
from ._issues import describe, find_issues
from ._models import Check, Params, Result
from ._routes import NotAllowed, Router
from ._targets import Target, Unhealthy, Unreachable, read_target

agent = Agent("monitor", description="Checks HTTP and gRPC targets, and the host's CPU, memory and disk")


@agent.skill(name="health-check", files=False)
async def health_check(params: Params, ctx: SkillContext) -> Result:
    """Check the health of HTTP and gRPC targets, and measure the host's CPU, memory and disk.

    An unhealthy target is part of the result, not an error.
    """
    settings = Settings.load()
    router = Router(None if settings.personal else read_rules(os.environ.get(VARIABLE, "")))
    host, (checks, rounds) = await asyncio.gather(
        asyncio.to_thread(measure_host, settings.home, Cgroups()), _check_until_healthy(params, router, ctx)
    )
    for check in checks:
        if check.status == "not_allowed":
            ctx.report_gap(f"{check.target} was not checked: {check.cause}.")
    return Result.of(
        find_issues(checks, host),
        describe(checks, host),
        healthy=all(check.status == "healthy" for check in checks),
        targets=checks,
        rounds=rounds,
        host=host,
    )


async def _check_until_healthy(
    params: Params, router: Router, ctx: SkillContext
) -> tuple[Sequence[Check], int]:
    """Each round checks every target, so one that came up and fell over again does not pass."""
    targets = [read_target(text) for text in params.targets]
    trust = await asyncio.to_thread(prepare_http)
    deadline, rounds = time.monotonic() + params.wait, 0
    while True:
        checks = await asyncio.gather(*(_check(target, router, trust, params.timeout) for target in targets))
        rounds += 1
        waiting = [check for check in checks if check.status in ("unhealthy", "unreachable")]
        if not waiting or (left := deadline - time.monotonic()) <= 0:
            return checks, rounds
        await ctx.progress(
            100 * (1 - left / params.wait), f"waiting for {waiting[0].target}: {waiting[0].cause}"
        )
        await asyncio.sleep(min(0.1 * rounds, 1, left))


async def _check(target: Target, router: Router, trust: ssl.SSLContext, timeout: float) -> Check:
    shown, started = str(target), time.perf_counter()
    try:
        async with asyncio.timeout(timeout):
            answer = await (
                check_grpc(target, router) if target.is_grpc else check_http(target, router, trust)
            )
        check = Check(target=shown, status="healthy", answer=answer)
    except TimeoutError:
        return Check(target=shown, status="unreachable", cause=f"no answer within {timeout:g} s")
    except NotAllowed as error:
        return Check(target=shown, status="not_allowed", cause=str(error))
    except Unreachable as error:
        return Check(target=shown, status="unreachable", cause=str(error))
    except Unhealthy as error:
        check = Check(target=shown, status="unhealthy", answer=error.answer, cause=str(error))
    if check.answer:
        check.latency_ms = round(1000 * (time.perf_counter() - started), 1)
    return check
