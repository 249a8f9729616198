"""Asks a service with PyPI's JSON API for the known vulnerabilities of releases."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from http import HTTPStatus
from typing import TYPE_CHECKING
from urllib.parse import quote

from pydantic import BaseModel, ValidationError

if TYPE_CHECKING:
    import httpx

VARIABLE = "CREWLINE_ADVISORY_URL"
_DEFAULT = "https://pypi.org/pypi"
_MAX_CONCURRENT = 8
_REQUEST_SECONDS = 15
# The answers of a service that is busy, or of a proxy whose service is restarting.
_BUSY = (429, 500, 502, 503, 504)
# Seconds before each further try, unless the answer has a Retry-After.
_PAUSES = (1, 2, 4, 8)
# For the whole look-up: no pause ends later than this after its start.
_RETRY_SECONDS = 90


class Advisory(BaseModel):
    id: str
    aliases: list[str] | None = None
    summary: str | None = None
    details: str | None = None
    fixed_in: list[str] | None = None
    withdrawn: str | None = None


class _Release(BaseModel):
    # Required: a mirror that leaves it out has not said that there are none.
    vulnerabilities: list[Advisory]


@dataclass
class Answers:
    """Each package is in exactly one of the two."""

    advisories: dict[str, list[Advisory]] = field(default_factory=dict)
    causes: dict[str, str] = field(default_factory=dict)


class _Unanswered(Exception):
    pass


async def look_up(versions: Mapping[str, str], *, may_be_private: bool) -> Answers:
    """Names that may be private go only to a service that the operator has chosen."""
    chosen = os.environ.get(VARIABLE, "").strip()
    if may_be_private and not chosen:
        cause = (
            f"an index other than PyPI is in use, so the names may be private; set {VARIABLE} to send them"
        )
        return Answers(causes=dict.fromkeys(versions, cause))
    address = chosen or _DEFAULT
    if address.lower() == "off":
        return Answers(causes=dict.fromkeys(versions, f"{VARIABLE} is off"))
    # Imported here because it takes 5 MB, and many stacks never ask.
    import httpx

    slots, down = asyncio.Semaphore(_MAX_CONCURRENT), ""
    deadline = time.monotonic() + _RETRY_SECONDS

    async def ask(client: httpx.AsyncClient, name: str) -> list[Advisory] | str:
        nonlocal down
        # A local label, as in 2.1.0+cpu, marks a build of the public release, which the advisories are about.
        version = versions[name].partition("+")[0]
        url = f"{address.rstrip('/')}/{quote(name, safe='')}/{quote(version, safe='')}/json"
        async with slots:
            try:
                # Once it is down, the rest do not wait out a time-out each.
                return down or _read(await _get(client, url, deadline))
            except _Unanswered as cause:
                return str(cause)
            except (httpx.HTTPError, httpx.InvalidURL, TimeoutError) as error:
                down = down or f"the advisory service could not be reached: {type(error).__name__}"
                return down

    answers = Answers()
    async with await asyncio.to_thread(httpx.AsyncClient, follow_redirects=True, timeout=None) as client:
        replies = await asyncio.gather(*(ask(client, name) for name in versions))
    for name, reply in zip(versions, replies, strict=True):
        if isinstance(reply, str):
            answers.causes[name] = reply
        else:
            answers.advisories[name] = reply
    return answers


async def _get(client: httpx.AsyncClient, url: str, deadline: float) -> httpx.Response:
    """Ask again while the service is busy or drops the connection. The caller keeps its slot meanwhile."""
    import httpx

    for pause in _PAUSES:
        try:
            response = await asyncio.wait_for(client.get(url), _REQUEST_SECONDS)
        except (httpx.ReadError, httpx.RemoteProtocolError):
            if time.monotonic() + pause > deadline:
                raise
        else:
            retry_after = response.headers.get("Retry-After", "")
            pause = int(retry_after) if retry_after.isdecimal() else pause
            if response.status_code not in _BUSY or time.monotonic() + pause > deadline:
                return response
        await asyncio.sleep(pause)
    return await asyncio.wait_for(client.get(url), _REQUEST_SECONDS)


def _read(response: httpx.Response) -> list[Advisory]:
    if response.status_code == HTTPStatus.NOT_FOUND:
        raise _Unanswered("the advisory service does not know the release")
    if not response.is_success:
        raise _Unanswered(f"the advisory service answered HTTP {response.status_code}")
    try:
        return _distinct(_Release.model_validate_json(response.content).vulnerabilities)
    except ValidationError:
        raise _Unanswered("the advisory service's answer has no list of vulnerabilities") from None


def _distinct(advisories: list[Advisory]) -> list[Advisory]:
    """Several databases describe one vulnerability, and name each other's entries as aliases."""
    kept, seen = [], set[str]()
    for advisory in advisories:
        if not advisory.withdrawn:
            names = {advisory.id, *(advisory.aliases or ())}
            kept += [] if names & seen else [advisory]
            seen |= names
    return kept
