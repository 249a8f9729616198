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
    hook_digests: dict[str, str]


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


def is_stale(info: GatewayInfo, settings: Settings) -> bool:
    """A shell that lacks a hook's variable does not make the gateway stale, since the next one would lack it too."""
    has_other_secrets = not hook_digests(settings).items() <= info.hook_digests.items()
    return has_other_secrets or info.fingerprint != fingerprint(settings)


def fingerprint(settings: Settings) -> str:
    """A hash of the code and the settings that a gateway would be started with.

    It covers the stack's settings too, since a gateway passes its own to a stack that it starts. It leaves out
    crewline.toml, which the gateway reads again for each delivery to a hook.
    """
    names = [name for name in os.environ if variables.is_setting(name) and name not in TOKEN_VARIABLES]
    facts = [
        sys.prefix,
        settings.address or settings.given_token(),
        sorted((name, os.environ[name]) for name in names),
        code_versions(".py", ".html", ".css", ".js", ".svg"),
    ]
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()


def hook_variables(settings: Settings) -> set[str]:
    """The names of the variables that hooks take their secrets and tokens from."""
    try:
        hooks = [x for x in read_table(settings.project, "hooks").values() if isinstance(x, dict)]
    except CrewlineError:
        # The gateway reports a faulty file when it starts.
        return set()
    names = (hook.get(key) for hook in hooks for key in ("secret_env", "token_env"))
    return {name for name in names if isinstance(name, str)}


def hook_digests(settings: Settings) -> dict[str, str]:
    """A digest of each of those that a gateway would get from this process."""
    given = (
        name for name in hook_variables(settings) if os.environ.get(name) and name not in TOKEN_VARIABLES
    )
    return {name: hashlib.sha256(os.fsencode(os.environ[name])).hexdigest() for name in given}
