"""How a home's stack is found: a lock that it holds while it lives, and a file that says where it listens."""

from __future__ import annotations

import fcntl
import hashlib
import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from crewline.config import providers, variables
from crewline.config.plugins import installed_plugins
from crewline.config.settings import Settings
from crewline.files.versions import code_versions, versions
from crewline.protocol.errors import CrewlineError


@dataclass(frozen=True)
class StackInfo:
    """What a running stack writes to stack.json: where it listens, and what it was started with."""

    pid: int
    address: str
    metrics_url: str
    background: bool
    tls: bool
    fingerprint: str
    personal: bool = False
    """The stack serves only its home's owner, and runs skills with the environment of their commands."""


def find_stack(home: Path) -> StackInfo | None:
    try:
        info = StackInfo(**json.loads((home / "stack.json").read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    return info if is_held(home) else None


def crashed(home: Path) -> bool:
    """Whether the last stack died, as against leaving or being stopped."""
    return (home / "stack.json").exists() and not is_held(home)


def is_held(home: Path, process: str = "stack") -> bool:
    """Whether the home's "stack" or "gateway" is alive, or for "start", whether a stack is being started or stopped."""
    try:
        with (home / f"{process}.lock").open("rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def hold_stack(home: Path) -> None:
    hold(home, "stack")
    (home / "stack.json").unlink(missing_ok=True)


def hold(home: Path, process: str) -> None:
    """Take that process's lock until this process ends. Blocks while an earlier one is shutting down."""
    fcntl.flock(os.open(home / f"{process}.lock", os.O_CREAT | os.O_RDWR, 0o600), fcntl.LOCK_EX)


@contextmanager
def published(home: Path, info: StackInfo) -> Iterator[None]:
    draft = home / "stack.json.draft"
    draft.write_text(json.dumps(asdict(info)))
    file = draft.replace(home / "stack.json")
    try:
        yield
    finally:
        file.unlink(missing_ok=True)


def is_stale(info: StackInfo, settings: Settings) -> bool:
    digest, _, provider_names = info.fingerprint.partition(" ")
    return digest != _digest(settings, provider_names.split())


def fingerprint(settings: Settings) -> str:
    """A hash of Crewline's code and settings, to tell that a stack is out of date. The launcher watches users' agents.

    The names of the models' providers follow the hash, so that a command need not load the agents to learn whose
    variables count. The hash covers all that the names come from.
    """
    from crewline.config.configuration import configured_models, load_agents

    try:
        models = configured_models(load_agents(settings.project), settings)
    except CrewlineError:
        # The stack reports a faulty file when it starts.
        models = set()
    provider_names = sorted({model.partition(":")[0] for model in models})
    return " ".join([_digest(settings, provider_names), *provider_names])


def _digest(settings: Settings, provider_names: list[str]) -> str:
    plugins = [
        plugin.folder / name for plugin in installed_plugins() for name in ("crewline.toml", "workflows")
    ]
    configuration = settings.project / "crewline.toml"
    facts = [
        sys.prefix,
        settings.client_token(),
        sorted(item for item in os.environ.items() if variables.is_setting(item[0])),
        sorted((name, os.environ[name]) for name in providers.variables(provider_names, os.environ)),
        configuration.read_bytes() if configuration.is_file() else b"",
        code_versions(".py", ".yaml", ".toml", ".jinja"),
        versions(plugins),
    ]
    return hashlib.sha256(repr(facts).encode(errors="replace")).hexdigest()
