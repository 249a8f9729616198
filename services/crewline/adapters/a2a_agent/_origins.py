"""Decides where requests and credentials may go, whatever a card, a redirect or a file's URL says."""

from __future__ import annotations

import ipaddress
from typing import NamedTuple

import httpx

from crewline.config.a2a_agents import A2aAgent


class Origin(NamedTuple):
    scheme: str
    host: str
    port: int

    @classmethod
    def of(cls, url: httpx.URL | str) -> Origin:
        url = httpx.URL(url)
        return cls(url.scheme, url.host, url.port or (443 if url.scheme == "https" else 80))

    @property
    def address(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    def __str__(self) -> str:
        return f"{self.scheme}://{self.address}"


class Origins:
    """The origins that one agent's settings allow, for requests and for files."""

    def __init__(self, entry: A2aAgent) -> None:
        self._home = Origin.of(entry.url)
        self._has_credentials = bool(entry.headers)
        self._trusted = {self._home, *map(Origin.of, entry.origins)}
        self._for_files = self._trusted | set(map(Origin.of, entry.file_origins))

    def gets_credentials(self, url: httpx.URL) -> bool:
        return Origin.of(url) in self._trusted

    def may_serve_files(self, url: httpx.URL) -> bool:
        return Origin.of(url) in self._for_files

    def may_get_messages(self, url: httpx.URL) -> bool:
        """With no credentials at stake, so may another port of the same host, as gRPC usually needs."""
        origin = Origin.of(url)
        return origin in self._trusted or (origin[:2] == self._home[:2] and not self._has_credentials)

    def resolve(self, written: str) -> httpx.URL:
        """A URL as the agent wrote it. gRPC's have no scheme, and many agents call themselves localhost."""
        written = written.removeprefix("grpc://")
        url = httpx.URL(written if "://" in written else f"{self._home.scheme}://{written}")
        if _is_own_machine(url.host) and Origin.of(url) not in self._for_files:
            url = url.copy_with(host=self._home.host)
        return url.copy_with(userinfo=b"")


def _is_own_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified
