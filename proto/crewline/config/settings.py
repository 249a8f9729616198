"""The CREWLINE_* variables, and the credentials kept in the home folder."""

from __future__ import annotations

import hmac
import os
import secrets
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

import platformdirs
from pydantic import Field, FilePath, SecretStr, ValidationError, field_validator
from pydantic_settings import BaseSettings, SettingsConfigDict

from crewline.config import durations, providers
from crewline.files import textfiles
from crewline.protocol.errors import ConfigurationError, Violation

_TLS_FILES = ("tls_cert", "tls_key", "tls_ca", "tls_client_ca", "tls_client_cert", "tls_client_key")

STATE_FOLDER = ".crewline"
"""The home of a project, within its folder. It keeps the stack's files apart from the project's own."""


class Settings(BaseSettings):
    """A process's settings, from its CREWLINE_* variables. docs/reference/configuration.md describes each."""

    model_config = SettingsConfigDict(env_prefix="CREWLINE_", env_ignore_empty=True, frozen=True)

    home: Path = Field(default_factory=lambda: platformdirs.user_data_path("crewline"))
    address: str | None = None
    token: SecretStr | None = None
    own_token: SecretStr | None = Field(default=None, validation_alias="CREWLINE_AGENT_TOKEN")
    agent_address: str | None = None
    token_file: FilePath | None = None
    agent_token_file: FilePath | None = None
    tokens_file: Path | None = None
    database_url: SecretStr | None = None
    tls_cert: FilePath | None = None
    tls_key: FilePath | None = None
    tls_ca: FilePath | None = None
    tls_client_ca: FilePath | None = None
    tls_client_cert: FilePath | None = None
    tls_client_key: FilePath | None = None
    mesh_tls: bool = False
    health_port: int | None = Field(default=None, ge=1, le=65535)
    console_url: str | None = None
    a2a_grpc_port: Annotated[int, Field(ge=0, le=65535)] | Literal["off"] | None = None
    a2a_grpc_address: str | None = Field(default=None, pattern=r"^[^\s/]+:[0-9]{1,5}$")
    personal: bool = False
    deploy_commands: bool = False
    token_budget: int = Field(default=1_000_000, ge=0, lt=2**63)
    model: str | None = None
    model_seconds: float = Field(default=300, gt=0)
    model_retry_seconds: float = Field(default=120, ge=0)
    model_output_tokens: int | None = Field(default=None, ge=1)
    model_loopback_only: bool = False
    drain_seconds: float = Field(default=20, ge=0)
    max_active_runs: int = Field(default=256, ge=2)
    keep_runs: float | None = Field(default=None, gt=0)
    lease_seconds: float = Field(default=8, ge=1)
    idle_seconds: float = Field(default=60, gt=0)
    gateway_idle_seconds: float = Field(default=7 * 24 * 3600, gt=0)
    keepalive_seconds: float = Field(default=20, ge=0.1)

    @field_validator("home", "token_file", "agent_token_file", "tokens_file", *_TLS_FILES, mode="before")
    @classmethod
    def _absolute(cls, path: str | Path | None) -> Path | None:
        return None if path is None else Path(path).expanduser().absolute()

    @field_validator("home")
    @classmethod
    def _is_the_projects_home(cls, folder: Path) -> Path:
        return home_in(folder)

    @field_validator("keep_runs", mode="before")
    @classmethod
    def _is_a_duration(cls, duration: object) -> float | None:
        """It needs its unit, since someone who writes 30 may mean days, and would lose runs after 30 seconds."""
        return None if duration is None else durations.seconds(duration)

    @field_validator("console_url")
    @classmethod
    def _is_an_origin(cls, url: str | None) -> str | None:
        """As a browser writes it in the Origin header: in lower case, with no path and no default port."""
        if url is None:
            return None
        parts = urlsplit(url.strip().lower())
        origin = f"{parts.scheme}://{parts.netloc}"
        is_bare = parts.hostname and "@" not in origin and parts.geturl().rstrip("/") == origin
        if parts.scheme not in ("http", "https") or not is_bare or parts.port == 0:
            raise ValueError("write it as https://crewline.example, with no path")
        return origin.removesuffix(":443" if parts.scheme == "https" else ":80")

    @field_validator("model")
    @classmethod
    def _names_a_model(cls, model: str | None) -> str | None:
        return None if model is None or model.strip() in ("", "off") else providers.checked(model)

    @classmethod
    def load(cls) -> Self:
        try:
            settings = cls()
        except ValidationError as error:
            problems = [
                Violation(f"CREWLINE_{x['loc'][0]}".upper(), x["msg"].removeprefix("Value error, "))
                for x in error.errors()
            ]
            raise ConfigurationError.of(problems) from None
        if bool(settings.tls_client_cert) != bool(settings.tls_client_key):
            raise ConfigurationError(
                "CREWLINE_TLS_CLIENT_CERT and CREWLINE_TLS_CLIENT_KEY go together; set both"
            )
        return settings

    @property
    def project(self) -> Path:
        """The folder with crewline.toml and `workflows`: the home, or the project that the home belongs to."""
        home = self.home
        has_project = home.name == STATE_FOLDER and os.path.lexists(home.parent / "crewline.toml")
        return home.parent if has_project and not os.path.lexists(home / "crewline.toml") else home

    def without_tls(self) -> Self:
        return self.model_copy(update=dict.fromkeys(_TLS_FILES))

    def without_server_tls(self) -> Self:
        """For a process that listens with no TLS, and still shows its certificate to the servers that it calls."""
        cert, key = self.client_pair()
        listening = dict.fromkeys(("tls_cert", "tls_key", "tls_client_ca"))
        return self.model_copy(update={**listening, "tls_client_cert": cert, "tls_client_key": key})

    def for_local_stack(self) -> Self:
        """A local stack listens on loopback with no TLS, and only for the person whose home it is."""
        return self.without_server_tls().model_copy(update={"personal": True})

    def client_pair(self) -> tuple[Path | None, Path | None]:
        """The certificate and key to show to a server that asks for one."""
        if self.tls_client_cert or self.tls_client_key:
            return self.tls_client_cert, self.tls_client_key
        return self.tls_cert, self.tls_key

    def log_file(self, name: str) -> Path:
        """The log of one of the local stack's processes. Its folder is made if it is missing."""
        (self.home / "logs").mkdir(mode=0o700, exist_ok=True)
        return self.home / "logs" / f"{name}.log"

    def make_home(self) -> Path:
        self.home.mkdir(mode=0o700, parents=True, exist_ok=True)
        if self.project != self.home:
            # Git makes the folder readable by all. It keeps it, empty, for the sake of this one file.
            with suppress(OSError):
                self.home.chmod(0o700)
                with (self.home / ".gitignore").open("x") as file:
                    file.write("*\n!.gitignore\n")
        return self.home

    def named_tokens_file(self) -> Path:
        return self.tokens_file or self.home / "tokens.toml"

    def given_token(self) -> str:
        """CREWLINE_TOKEN, or else what CREWLINE_TOKEN_FILE holds, or else nothing."""
        return _given(self.token, "CREWLINE_TOKEN", self.token_file)

    def client_token(self) -> str:
        """The token of the orchestrator's API: the given one, or else the home's, made on first use."""
        if given := self.given_token():
            return given
        file = self.make_home() / "token"
        if not file.exists():
            # The file is written whole and then linked, so that two first commands agree and neither reads half a
            # token.
            with tempfile.NamedTemporaryFile("w", dir=self.home) as draft, suppress(FileExistsError):
                draft.write(secrets.token_urlsafe(32))
                draft.flush()
                os.fsync(draft.fileno())
                os.link(draft.name, file)
        return read_token(file)

    def expected_agent_token(self) -> str:
        """The token given to an agent that is served apart from the orchestrator's home, if any."""
        return _given(self.own_token, "CREWLINE_AGENT_TOKEN", self.agent_token_file)

    def agent_token(self, agent: str) -> str:
        """The token that one agent expects. It opens neither another agent nor the orchestrator."""
        return hmac.digest(self.client_token().encode(), f"agent:{agent}".encode(), "sha256").hex()


def home_in(folder: Path) -> Path:
    """The home that a folder stands for: a project's own, or else the folder itself."""
    has_home = os.path.lexists(folder / "crewline.toml") and (folder / STATE_FOLDER).is_dir()
    return folder / STATE_FOLDER if has_home and not is_used_as_home(folder) else folder


def is_used_as_home(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in ("stack.lock", "crewline.db"))


def read_token(file: Path) -> str:
    return _checked(textfiles.decode(file.read_bytes()), str(file))


def _given(value: SecretStr | None, variable: str, file: Path | None) -> str:
    if value:
        return _checked(value.get_secret_value(), variable)
    return read_token(file) if file else ""


def _checked(text: str, source: str) -> str:
    token = text.strip()
    if not (token and token.isascii() and token.isprintable()):
        raise ConfigurationError(f"{source} must hold a token: one line of printable ASCII")
    return token
