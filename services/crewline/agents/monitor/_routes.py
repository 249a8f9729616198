"""Decides which addresses a check connects to. A name is looked up once, and the answer is what is used."""

from __future__ import annotations

import asyncio
import contextlib
import ipaddress
import socket
import urllib.request
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ._allowlist import VARIABLE, Address, Rule
from ._targets import Target, Unhealthy, Unreachable, authority

_Answer = TypeVar("_Answer")


class NotAllowed(Unhealthy):
    """The same words whatever the name resolved to, so that a refusal tells nothing about the network."""

    def __init__(self, target: Target) -> None:
        super().__init__(f"{authority(target.host, target.port)} is not allowed by {VARIABLE}")


@dataclass(frozen=True)
class Router:
    """Resolves a target's host, and tries those of its addresses that the allowlist admits."""

    # None on a personal stack, where the user may check anything.
    rules: Sequence[Rule] | None

    async def reach(self, target: Target, ask: Callable[[str | None], Awaitable[_Answer]]) -> _Answer:
        """The answer from the first of the target's addresses that takes a connection.

        `ask` gets None in place of an address when it should go by name, and through the user's proxy.
        """
        *others, last = await self._addresses(target)
        for address in others:
            with contextlib.suppress(Unreachable):
                return await ask(address)
        return await ask(last)

    async def _addresses(self, target: Target) -> Sequence[str | None]:
        if self.rules is None:
            return await _personal(target)
        rules = [rule for rule in self.rules if rule.covers(target.host, target.port)]
        try:
            found = await _resolve(target.host) if rules else []
        except Unreachable:
            if any(rule.name for rule in rules):
                raise
            found = []
        if allowed := [str(address) for address in found if any(rule.admits(address) for rule in rules)]:
            return allowed
        raise NotAllowed(target)


async def _personal(target: Target) -> Sequence[str | None]:
    try:
        found = await _resolve(target.host)
    except Unreachable:
        # Behind a proxy, outside names are often known to the proxy alone.
        if urllib.request.getproxies().keys() - {"no"}:
            return [None]
        raise
    if any(address.is_loopback or address.is_unspecified for address in found):
        return [str(address) for address in found]
    return [None]


async def _resolve(host: str) -> list[Address]:
    if host.removesuffix(".").endswith(".localhost"):
        host = "localhost"
    try:
        answers = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except (OSError, UnicodeError):
        raise Unreachable(f"the name {host} could not be resolved") from None
    found = (ipaddress.ip_address(answer[4][0]) for answer in answers)
    return list(dict.fromkeys(getattr(address, "ipv4_mapped", None) or address for address in found))
