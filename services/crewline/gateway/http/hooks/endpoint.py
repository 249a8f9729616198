"""Takes a delivery, and answers with a status that tells its sender whether to try again."""

from __future__ import annotations

import logging
import time
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from crewline.config.settings import Settings
from crewline.evaluation.computing import compute
from crewline.gateway import refusals
from crewline.gateway.callers import Caller
from crewline.gateway.http import bodies
from crewline.gateway.http.hooks import deliveries
from crewline.gateway.http.hooks.deliveries import Delivery
from crewline.gateway.http.hooks.entries import HookEntry, load_hooks
from crewline.gateway.refusals import HttpRefusal
from crewline.protocol import errors, limits
from crewline.protocol.errors import CrewlineError
from crewline.v1 import orchestrator_pb2 as pb

_log = logging.getLogger("crewline.gateway")

_BODY_SIZE = limits.Limit("payload", limits.PAYLOAD.value, limits.PAYLOAD.shown)
# What is wrong with the delivery itself. Anything else may pass or, like a broken workflow file, be mended.
_LASTING = (errors.ParameterError, errors.LimitExceeded, errors.ExpressionFailed)


def routes(settings: Settings) -> list[Route]:
    """Raises for a mistake in the table. A missing secret is only logged, so that the rest can be used without it."""
    folder = settings.project
    for name, hook in load_hooks(folder).items():
        try:
            hook.secret(folder)
            hook.token(folder)
        except errors.ConfigurationError as error:
            _log.error("hooks.%s refuses every delivery: %s", name, error.message)
    return [bodies.post("/hooks/{name}", partial(_receive, folder))]


async def _receive(folder: Path, request: Request) -> Response:
    name = request.path_params["name"]
    try:
        # Read for each delivery, so that an edit or a new secret counts at once.
        if (hook := load_hooks(folder, name).get(name)) is None:
            raise errors.NotFound("there is no such hook")
        secret, token = hook.secret(folder), hook.token(folder)
    except (errors.ConfigurationError, errors.FileInvalid) as error:
        _log.error("hooks.%s refused a delivery: %s", name[:64], error.message)
        # The sender is not known yet, so it is told no more.
        return _try_later(
            HttpRefusal(503, "unavailable", "the hook is not set up; the gateway's log says why")
        )
    try:
        return await _deliver(request, name, hook, token, await _verified(request, hook, secret))
    except CrewlineError as error:
        _log.warning("hooks.%s refused a delivery: %s", name, error.message[:1000])
        response = await refusals.as_json(request, error)
        response.headers["x-slack-no-retry"] = "1"
        return response


async def _verified(request: Request, hook: HookEntry, secret: str) -> Delivery:
    headers, media_type = request.headers, bodies.media_type(request)
    proof = headers.get(hook.proof_header, "")
    hook.sender.check_header(proof, secret)
    body = await bodies.read(request, _BODY_SIZE)

    def verify() -> Delivery:
        hook.sender.check_signature(proof, secret, headers, body, time.time())
        return Delivery.read(hook, secret, headers, media_type, body)

    return await bodies.off_loop_if_large(len(body), verify)


async def _deliver(request: Request, name: str, hook: HookEntry, token: str, delivery: Delivery) -> Response:
    match hook.verify, delivery.body:
        case "slack", {"type": "url_verification", "challenge": challenge}:
            return JSONResponse({"challenge": challenge})
        case "slack", {"ssl_check": _}:
            return Response()
    if reason := await compute(partial(deliveries.reason_to_ignore, hook, delivery)):
        return _accepted(hook, {"ignored": reason})
    command = await compute(partial(deliveries.command, name, hook, delivery))
    try:
        return _accepted(hook, await _send(Caller(request, token), name, command))
    except CrewlineError as error:
        if isinstance(error, _LASTING) and not isinstance(error, errors.FileInvalid):
            raise
        if hook.run and isinstance(error, errors.NotFound | errors.IllegalTransition):
            # A run that has ended or been pruned will not come back. One that is sought by labels may yet start.
            _log.warning("hooks.%s ignored a delivery: %s", name, error.message)
            return _accepted(hook, {"ignored": error.message})
        _log.warning("hooks.%s could not carry out a delivery: %s", name, error.message)
        refusal = HttpRefusal(503, "unavailable", f"the hook could not be carried out: {error.message}")
        refusal.code = error.code
        return _try_later(refusal)


async def _send(
    caller: Caller, name: str, command: pb.StartRunRequest | pb.SignalRunRequest
) -> dict[str, str]:
    call = caller.connection.call
    try:
        if isinstance(command, pb.SignalRunRequest):
            return {"runId": (await call(lambda x: x.runs.SignalRun, command)).run.run_id}
        return {"runId": (await call(lambda x: x.runs.StartRun, command)).run.run_id}
    except errors.RequestConflict:
        # The hook was edited since the first sending, or this one differs in what does not identify it.
        reason = "it repeats an earlier delivery; if it is another event, give the hook an `id` that tells them apart"
        _log.warning("hooks.%s ignored a delivery: %s", name, reason)
        return {"ignored": reason}


def _accepted(hook: HookEntry, outcome: dict[str, str]) -> Response:
    # Slack would show the body to whoever typed the command.
    return Response() if hook.verify == "slack" else JSONResponse(outcome)


def _try_later(error: HttpRefusal) -> Response:
    return JSONResponse(refusals.body_of(error), error.http_status, {"retry-after": "10"})
