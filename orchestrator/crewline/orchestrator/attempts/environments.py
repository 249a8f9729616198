"""The environment variables that a run's skills get on a local stack: those of the command that started the run.

A run stores its environment's id. The values are kept in the home, encrypted with its token, so that they outlast
the stack. Secrets are never stored: their digests are, and a later command that has the same ones supplies them.
"""

from __future__ import annotations

import base64
import hashlib
import hmac
import json
import os
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.config import providers, variables
from crewline.config.configuration import AgentEntry, configured_models
from crewline.config.settings import Settings
from crewline.files import disks
from crewline.protocol import masking, payloads
from crewline.protocol.errors import IllegalTransition

if TYPE_CHECKING:
    from cryptography.fernet import Fernet

_NOT_FOR_AGENTS = ("CREWLINE_TOKEN", "CREWLINE_DATABASE_URL", "CREWLINE_TLS_", "CREWLINE_HOME")
_MAX_CACHED = 64


@dataclass(frozen=True, repr=False)
class Environment:
    values: Mapping[str, str]
    from_server: tuple[str, ...] = ()
    """The names that the command lacked, and that a stack in the foreground has added."""

    @classmethod
    def of(cls, values: Mapping[str, str]) -> Environment:
        wanted = (
            name for name in values if not (variables.is_noise(name) or name.startswith(_NOT_FOR_AGENTS))
        )
        return cls({name: values[name] for name in wanted})

    @cached_property
    def id(self) -> str:
        return hashlib.sha256(payloads.canonical(self.values)).hexdigest()

    @cached_property
    def settings(self) -> Settings:
        """The orchestrator's, with this environment's model."""
        return Settings(model=self.values.get("CREWLINE_MODEL"))

    def differences(self, other: Environment) -> set[str]:
        return {name for name, _ in self.values.items() ^ other.values.items()}


current_environment: ContextVar[Environment | None] = ContextVar("environment", default=None)
"""That of the command being served, or of the run whose step this task performs. None is the orchestrator's own."""


class Environments:
    def __init__(self, settings: Settings, agents: Mapping[str, AgentEntry], *, foreground: bool) -> None:
        """A stack that a person started in the `foreground` fills in the variables that a command lacks."""
        self._settings = settings
        self._agents = agents
        self._folder = settings.home / "environments"
        self._own = Environment.of(os.environ)
        self._defaults = self._own.values if foreground else {}
        self._secrets: dict[str, str] = {}
        """Those that any command has shown to this process, by their digests."""
        self._note_secrets(self._own)
        self.read = lru_cache(_MAX_CACHED)(self._read)
        self.load = lru_cache(_MAX_CACHED)(self._load)

    def save(self, environment: Environment | None) -> str:
        """Keep an environment for a run, and return its id."""
        if environment is None:
            return ""
        file = self._folder / environment.id
        try:
            os.utime(file)
            self.load(environment.id)
        except (FileNotFoundError, IllegalTransition):
            self._write(file, environment)
        return environment.id

    def settings_in(self, environment: Environment) -> frozenset[str]:
        """The names of its variables that Crewline reads, or that open the provider of a configured model."""
        models = configured_models(self._agents, environment.settings)
        own = filter(variables.is_setting, environment.values)
        return frozenset({*own, *providers.credentials(models, environment.values)})

    def prune(self, before: float) -> None:
        """Delete those that no run has taken up since this time."""
        for file in self._folder.glob("*"):
            with suppress(FileNotFoundError):
                if file.stat().st_mtime < before:
                    file.unlink()

    def _read(self, packed: bytes) -> Environment:
        """The environment that a command has sent."""
        sent = Environment.of(variables.unpack(packed))
        self._note_secrets(sent)
        added = sorted(self._defaults.keys() - sent.values.keys())
        return Environment({**self._defaults, **sent.values}, tuple(added))

    def _load(self, environment_id: str, replaceable: Collection[str] = ()) -> Environment:
        """Raises IllegalTransition if some of its values are not to be had, unless those are `replaceable`."""
        from cryptography.fernet import InvalidToken

        if environment_id == self._own.id:
            return self._own
        try:
            stored = json.loads(self._cipher.decrypt((self._folder / environment_id).read_bytes()))
        except (OSError, InvalidToken):
            raise IllegalTransition(
                "the environment that the run was started in is not in this home"
            ) from None
        secrets = {name: self._secrets[x] for name, x in stored["secrets"].items() if x in self._secrets}
        if missing := stored["secrets"].keys() - secrets.keys() - set(replaceable):
            raise IllegalTransition(
                f"the run needs the {listed(missing)} that it was started with, and secrets are not stored"
            )
        return Environment(stored["values"] | secrets)

    def _write(self, file: Path, environment: Environment) -> None:
        secrets = {name: _digest(value) for name, value in _secrets_of(environment).items()}
        values = {name: value for name, value in environment.values.items() if name not in secrets}
        with disks.writing_to(self._folder):
            self._folder.mkdir(mode=0o700, exist_ok=True)
            draft = file.with_suffix(".draft")
            with draft.open("wb") as content:
                content.write(
                    self._cipher.encrypt(json.dumps({"values": values, "secrets": secrets}).encode())
                )
                content.flush()
                os.fsync(content.fileno())
            draft.replace(file)

    def _note_secrets(self, environment: Environment) -> None:
        secrets = _secrets_of(environment)
        masking.remember_variables(secrets)
        self._secrets |= {_digest(value): value for value in secrets.values()}

    @cached_property
    def _cipher(self) -> Fernet:
        # Imported here because a deployment's orchestrator has no need of it.
        from cryptography.fernet import Fernet

        key = hmac.digest(self._settings.client_token().encode(), b"environments", "sha256")
        return Fernet(base64.urlsafe_b64encode(key))


def listed(names: Iterable[str]) -> str:
    ordered = sorted(names)
    return ", ".join(ordered[:10]) + (f" and {len(ordered) - 10} more" if len(ordered) > 10 else "")


def _secrets_of(environment: Environment) -> dict[str, str]:
    return {name: value for name, value in environment.values.items() if masking.secrets_in(name, value)}


def _digest(secret: str) -> str:
    return hashlib.sha256(os.fsencode(secret)).hexdigest()


def way_out(command: str, run_id: str) -> str:
    return (
        f"Use `crewline runs {command} {run_id}` in a shell that has the same values, "
        "or add --this-environment to go on with that shell's."
    )
