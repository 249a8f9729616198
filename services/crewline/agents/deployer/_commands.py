"""The command target, as the agent sees it: get the commands approved, hand them to a runner, and verify."""

from __future__ import annotations

import asyncio
import hashlib
import os
import shutil
import textwrap
from pathlib import Path

from crewline.config import variables
from crewline.config.settings import Settings
from crewline.files.scratch import remove_tree
from crewline.protocol.masking import mask
from crewline.sdk import SkillContext, SkillError

from . import _disk
from ._job import Job, superseded
from ._models import Released
from ._order import ENDS, Instructions, Order, Progress

# Seconds that a runner waits for an attempt to come back. A stack that has crashed starts again within them.
PATIENCE = 20.0
_MAX_RUNNER_STARTS = 3


async def prepare(ctx: SkillContext, job: Job) -> None:
    settings, recipe = Settings.load(), job.recipe
    if not (settings.personal or settings.deploy_commands):
        raise SkillError(
            "PERMISSION_DENIED",
            "The command target runs commands outside the sandbox, which this deployment does not allow.",
            suggested_fix="Its operator can set CREWLINE_DEPLOY_COMMANDS=true for Deployer.",
        )
    lines = [f"Run these commands outside the sandbox, on a copy of {job.name}, once its tests pass?"]
    for label, text in (("To deploy", recipe.command), ("To undo", recipe.undo)):
        lines += [f"  {label}:", textwrap.indent(text, "    $ ", lambda _: True)] if text else []
    if recipe.addresses:
        lines.append(f"  To verify: {' '.join(recipe.addresses)}")
    await ctx.require_approval("\n".join(lines), key="commands", once=True)
    theirs = job.params.caller_variables
    if settings.personal and theirs is not None and (differing := variables.differences(theirs, os.environ)):
        await ctx.require_approval(
            f"The stack was started from another shell, so the commands would get other values of "
            f"{', '.join(differing)}. Go on? To use yours alone, say no, run `crewline down` and deploy again.",
            key="other-variables",
            once=True,
        )


async def release(ctx: SkillContext, job: Job, artifact: Path) -> Released:
    orders = job.saved.orders
    if orders and (reason := _reason_to_ask(_order(ctx, job, orders))):
        await ctx.require_approval(
            f"{reason} Run the deploy command of {job.name} again (try {orders + 1})?", key="deploy-again"
        )
    elif orders:
        return await _follow(ctx, job, _order(ctx, job, orders))
    order = _order(ctx, job, orders + 1)
    await asyncio.to_thread(_write_order, order, job, artifact)
    await ctx.checkpoint(job.saved.model_copy(update={"orders": orders + 1}))
    return await _follow(ctx, job, order)


def _order(ctx: SkillContext, job: Job, number: int) -> Order:
    key = hashlib.sha256(ctx.idempotency_key.encode()).hexdigest()[:16]
    # Two projects of one name have neither a last artifact nor a lock in common.
    app = f"{job.name}-{hashlib.sha256(job.source.encode()).hexdigest()[:8]}"
    return Order(Settings.load().make_home() / "deploys" / app / f"{key}-{number}")


def _reason_to_ask(order: Order) -> str:
    """Why an earlier attempt's order cannot simply be followed to its end."""
    is_running, instructions, progress = _disk.is_held(order.runner), order.instructions(), order.progress()
    if instructions is None or (progress.phase == "deploying" and not is_running):
        return "It is not known whether the deploy command ran to its end."
    if progress.phase == "undoing" and not is_running:
        return "It is not known whether the undo command ran to its end."
    if progress.phase in ("undone", "kept") and (
        progress.abandoned or progress.exit_code or instructions.cause
    ):
        return f"The last try did not succeed. {_outcome(instructions, progress)}"
    return ""


def _write_order(order: Order, job: Job, artifact: Path) -> None:
    remove_tree(order.folder)
    (order.folder / "artifact").mkdir(parents=True)
    shutil.copyfile(artifact, order.folder / "artifact" / artifact.name)
    shutil.copytree(job.folder, order.folder / "files", symlinks=True)
    recipe = job.recipe
    order.instruct(
        Instructions(
            command=recipe.command,
            undo=recipe.undo,
            artifact=artifact.name,
            requested=job.requested,
            verifies=bool(recipe.addresses),
            patience=PATIENCE,
        )
    )


async def _follow(ctx: SkillContext, job: Job, order: Order) -> Released:
    async with _disk.holding(order.claim):
        await ctx.progress(70, "running the deploy command")
        progress = await _until(order, "deployed", *ENDS)
        instructions = order.instructions()
        assert instructions is not None
        if progress.phase == "deployed" and instructions.verifies and not instructions.verdict:
            instructions.cause = await _verify(ctx, job, f"{order.folder.name}:new")
            instructions.verdict = "undo" if instructions.cause else "keep"
            order.instruct(instructions)
        progress = await _until(order, *ENDS)
    if progress.phase == "superseded":
        raise superseded(job)
    if progress.exit_code or instructions.cause or progress.abandoned:
        raise await _failure(ctx, job, order, instructions, progress)
    if not instructions.verifies:
        ctx.report_gap("The release was not verified: no `health` address was given.")
    return Released(verified=instructions.verifies, output=mask(order.output("command")))


async def _until(order: Order, *phases: str) -> Progress:
    environment = {name: value for name, value in os.environ.items() if not variables.is_crewlines(name)}
    started = 0
    while True:
        is_running, progress = _disk.is_held(order.runner), order.progress()
        if progress.phase in phases and (is_running or progress.phase in ENDS):
            return progress
        if not is_running:
            if progress.phase in ("deploying", "undoing") or started == _MAX_RUNNER_STARTS:
                message = f"The process that ran the commands died. Its files are in {order.folder}."
                raise SkillError("RUNNER_FAILED", message, retryable=started < _MAX_RUNNER_STARTS)
            started += await asyncio.to_thread(
                _disk.detach, "_runner", order.folder, order.runner, environment
            )
        await asyncio.sleep(_disk.POLL_SECONDS)


async def _verify(ctx: SkillContext, job: Job, key: str) -> str:
    try:
        await ctx.call("deployer/verify", {"targets": job.recipe.addresses, "wait": job.recipe.wait}, key=key)
    except SkillError as error:
        return error.message
    return ""


async def _failure(
    ctx: SkillContext, job: Job, order: Order, instructions: Instructions, progress: Progress
) -> SkillError:
    lines = []
    if progress.exit_code:
        lines += [f"The deploy command exited with code {progress.exit_code}.", order.output("command")]
    if instructions.cause:
        lines.append(f"{job.name} is not healthy: {instructions.cause}")
    lines += [_outcome(instructions, progress), order.output("undo") if progress.undo_exit_code else ""]
    if progress.undo_exit_code == 0 and instructions.verifies:
        fault = await _verify(ctx, job, f"{order.folder.name}:undone")
        lines.append(f"It is still not healthy: {fault}" if fault else "It is healthy again.")
    return SkillError(
        "COMMAND_FAILED" if progress.exit_code else "VERIFY_FAILED",
        "\n".join(filter(None, lines)),
        details={"exit_code": progress.exit_code, "undo_exit_code": progress.undo_exit_code},
    )


def _outcome(instructions: Instructions, progress: Progress) -> str:
    left = "The run was away too long to verify the release. " if progress.abandoned else ""
    if progress.undo_exit_code is not None:
        code = progress.undo_exit_code
        return left + (f"The undo command failed with code {code}." if code else "The undo command has run.")
    if instructions.verdict == "keep":
        return "The health checks pass, so nothing was undone."
    why = "no `health` address shows that it is needed" if instructions.undo else "there is no undo command"
    return f"{left}Nothing was undone: {why}."
