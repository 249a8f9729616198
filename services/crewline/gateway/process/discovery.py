"""How a home's background gateway is found: a lock that it holds while it lives, and gateway.json."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from crewline.config import variables
from crewline.config.configuration import read_table
from crewline.config.settings import Settings
from crewline.files.versions import code_versions
from crewline.protocol.errors import CrewlineError
from crewline.transport import discovery

FILE_NAME = "gateway.json"
TOKEN_VARIABLES = ("CREWLINE_TOKEN", "CREWLINE_TOKEN_FILE")


@dataclass(frozen=True)
class GatewayInfo:
    """The content of gateway.json. The file outlives the gateway, so that the next one can take the same port."""

    url: str
    pid: int | None
    """None once the gateway has begun to stop."""
    fingerprint: str


def find_gateway(home: Path) -> GatewayInfo | None:
    """The gateway that is running, if any."""
    info = _read(home)
    return info if info and info.pid and discovery.is_held(home, "gateway") else None


def _read(home: Path) -> GatewayInfo | None:
    try:
        return GatewayInfo(**json.loads((home / FILE_NAME).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None


def hold_gateway(home: Path) -> GatewayInfo | None:
    """Make this process the home's gateway, and return what is known of the one before it."""
    discovery.hold(home, "gateway")
    if last := _read(home):
        # After a crash the file has a pid, which may be another program's by now.
        _write(home, replace(last, pid=None))
    return last


@contextmanager
def published(home: Path, info: GatewayInfo) -> Iterator[None]:
    _write(home, info)
    try:
        yield
    finally:
        # The home may have been deleted.
        with suppress(OSError):
            _write(home, replace(info, pid=None))


def _write(home: Path, info: GatewayInfo) -> None:
    draft = home / f"{FILE_NAME}.draft"
    draft.write_text(json.dumps(asdict(info)))
    draft.replace(home / FILE_NAME)


def fingerprint(settings: Settings) -> str:
    """A hash of what a gateway would be started with, to tell that the running one is out of date.

    It covers the stack's variables too, since a gateway passes its own to a stack that it starts. Of crewline.toml
    it covers only the hooks, with their variables, so that an edit to an agent signs nobody out.
    """
    names = [name for name in os.environ if variables.is_setting(name) and name not in TOKEN_VARIABLES]
    facts = [
        sys.prefix,
        settings.address or settings.given_token(),
        sorted((name, os.environ[name]) for name in names),
        _hooks(settings),
        code_versions(".py", ".html", ".jinja", ".css", ".js", ".svg"),
    ]
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()


def _hooks(settings: Settings) -> object:
    try:
        tables = read_table(settings.project, "hooks")
    except CrewlineError:
        # The gateway reports a faulty file when it starts.
        return None
    names = [
        x.get(key) for x in tables.values() if isinstance(x, dict) for key in ("secret_env", "token_env")
    ]
    return tables, [os.environ.get(name) for name in names if isinstance(name, str)]
