"""Signing in with a token or a one-use link, and signing out."""

from __future__ import annotations

import re

from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.routing import Route

from crewline.gateway import refusals
from crewline.gateway.callers import Caller, bearer_token, cookie_name, sign_in_of, sign_ins_of, uses_https
from crewline.gateway.console.rendering import render, sentence, url
from crewline.gateway.console.visit import Visit, page
from crewline.gateway.sign_ins import SIGN_IN_SECONDS
from crewline.protocol.errors import CrewlineError, Unauthenticated

_MAX_FORM_BYTES = 16 * 1024


async def _show_form(request: Request) -> Response:
    if "unsent" in request.query_params:
        return _form(
            request, 200, "You were signed out, so what you sent was not done. Sign in and send it again."
        )
    return RedirectResponse(_destination(request), 303) if sign_in_of(request) else _form(request, 200)


async def _with_token(request: Request) -> Response:
    async with request.form(max_files=0) as form:
        token = str(form.get("token", "")).strip()
    try:
        await Caller(request, token).identify()
    except Unauthenticated:
        return _form(request, 401, "That token is wrong, or has been removed.")
    except CrewlineError as error:
        return _form(request, refusals.http_status(error), sentence(error.message))
    return _signed_in(request, token)


async def _make_link(request: Request) -> Response:
    caller = Caller(request, bearer_token(request))
    await caller.identify()
    return JSONResponse({"path": url("sign-in", sign_ins_of(request).links.add(caller.token))})


async def _with_link(request: Request) -> Response:
    links, key = sign_ins_of(request).links, request.path_params["key"]
    link = links.find(key)
    if link is None and sign_in_of(request):
        return RedirectResponse(_destination(request), 303)
    if link is None:
        return _form(
            request, 401, "That link has been used, or is over 10 minutes old. Get a new one, or use a token."
        )
    if request.method == "HEAD":
        return Response()
    links.remove(key)
    return _signed_in(request, link.token)


async def _sign_out(visit: Visit) -> Response:
    request = visit.request
    sign_ins_of(request).browsers.remove(request.cookies.get(cookie_name(request), ""))
    response = visit.redirect(url("sign-in"))
    response.delete_cookie(cookie_name(request), secure=uses_https(request), httponly=True)
    return response


def _form(request: Request, status: int, problem: str = "") -> Response:
    action = url("sign-in", next=_destination(request))
    return render("sign_in.html", status, visit=None, problem=problem, action=action)


def _signed_in(request: Request, token: str) -> Response:
    browsers, name = sign_ins_of(request).browsers, cookie_name(request)
    browsers.remove(request.cookies.get(name, ""))
    response = RedirectResponse(_destination(request), 303)
    # Lax, since a link to the inbox is opened from a mail or a chat.
    response.set_cookie(
        name, browsers.add(token), SIGN_IN_SECONDS, secure=uses_https(request), httponly=True, samesite="lax"
    )
    return response


def _destination(request: Request) -> str:
    """Where to go once signed in. Only a path will do: a browser reads //host and /\\host as another site."""
    wanted = request.query_params.get("next", "")
    return wanted if re.fullmatch(r"/(?![/\\]|sign-)[!-~]*", wanted) else "/"


ROUTES = [
    Route("/sign-in", _show_form),
    Route("/sign-in", _with_token, methods=["POST"], max_body_size=_MAX_FORM_BYTES),
    Route("/sign-in/links", _make_link, methods=["POST"]),
    Route("/sign-in/{key}", _with_link),
    page("/sign-out", _sign_out, ["POST"]),
]
