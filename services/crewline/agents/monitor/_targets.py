"""Targets as users write them, and as they may be shown."""

from __future__ import annotations

import re
from dataclasses import dataclass

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443, "grpc": None, "grpcs": 443}
_FORMS = "write http(s)://host[:port][/path] or grpc(s)://host:port[/service]"
_HOST = re.compile(r"[a-z0-9_.-]+|[0-9a-f:.]+")


class Unhealthy(Exception):
    """Why a check failed, in words that hold nothing from a response's body."""

    def __init__(self, cause: str, answer: str | None = None) -> None:
        super().__init__(cause)
        self.answer = answer


class Unreachable(Unhealthy):
    """No connection was made, so the host's next address is worth a try."""


@dataclass(frozen=True)
class Target:
    """A valid HTTP or gRPC address to check."""

    url: httpx.URL
    # Lower-case ASCII, without brackets.
    host: str
    port: int

    @property
    def is_grpc(self) -> bool:
        return self.url.scheme.startswith("grpc")

    @property
    def is_secure(self) -> bool:
        return self.url.scheme.endswith("s")

    def __str__(self) -> str:
        """Tokens travel as user names and in queries too, so neither is shown."""
        bare = self.url.copy_with(userinfo=b"", query=None, fragment=None)
        return f"{bare}?***" if self.url.query else str(bare)


def read_target(text: str) -> Target:
    """Raises ValueError, whose message never repeats the text."""
    if re.search(r"://[^/?#]*[/?#].*[^/]@", text):
        # Read as it stands, part of such a password would become the host, and be looked up and shown.
        raise ValueError(
            "has an @ after the host; write @ as %40, and /, ? and # in a password as %2F, %3F, %23"
        )
    try:
        return target_at(httpx.URL(text.strip()))
    except (httpx.InvalidURL, UnicodeError):
        raise ValueError(f"is not a valid address; {_FORMS}") from None


def target_at(url: httpx.URL) -> Target:
    host = url.raw_host.decode("ascii").lower()
    if url.scheme not in _DEFAULT_PORTS or not _HOST.fullmatch(host):
        raise ValueError(_FORMS)
    port = _DEFAULT_PORTS[url.scheme] if url.port is None else url.port
    if port is None or not 0 < port < 2**16:
        raise ValueError(f"needs a port from 1 to 65535; {_FORMS}")
    target = Target(url, host, port)
    if target.is_grpc and (url.userinfo or url.query):
        raise ValueError(f"a gRPC target takes no user, password or query; {_FORMS}")
    return target


def authority(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"
