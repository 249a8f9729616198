"""crewline.toml: which agents there are and what each may do, and the tables that other parts read."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from crewline.config import durations, lookalikes, providers, variables
from crewline.config.a2a_agents import A2aAgent
from crewline.config.addresses import split_address
from crewline.config.mcp_servers import McpServer
from crewline.config.plugins import installed_plugins
from crewline.config.settings import Settings, read_token
from crewline.files import textfiles
from crewline.protocol import limits, validation
from crewline.protocol.errors import ConfigurationError, Violation, suggest
from crewline.protocol.names import NAME, NAME_RULE

FILE_NAME = "crewline.toml"
_TABLES = ("agents", "hooks", "notify")
# An entry has exactly one of these, which says what the agent is.
_KINDS = ("module", "address", "command", "instructions", "skills", "mcp", "a2a")
# The keys that mean nothing to other kinds.
_KINDS_OF_A_KEY = {
    "python": ("module", "skills"),
    "directory": ("module", "command", "mcp", "a2a"),
    "description": ("instructions", "skills", "mcp"),
    "max_turns": ("instructions", "skills"),
    "shell": ("skills",),
    "install_packages": ("skills",),
}
# A home that puts another program in the place of a plug-in's agent inherits none of these.
_KEYS_OF_THE_PROGRAM = (*_KINDS, *_KINDS_OF_A_KEY, "skills_depend_on")


class AgentEntry(BaseModel):
    """One `[agents.NAME]` table of crewline.toml."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True)

    enabled: bool = True
    module: str = ""
    python: str = ""
    command: list[str] = []
    directory: str = ""
    address: str = ""
    instructions: str = ""
    skills: str = ""
    mcp: McpServer | None = None
    a2a: A2aAgent | None = None
    description: str = ""
    shell: bool = False
    install_packages: bool = False
    max_turns: int = Field(default=20, ge=1)
    token_file: str = ""
    may_call: list[str] = []
    needs_approval: list[str] = []
    model: str = "off"
    skills_depend_on: list[str] = ["*"]
    concurrency: int = Field(default=32, ge=1)
    rate: str = ""
    queue_limit: int = Field(default=10_000, ge=1)

    @field_validator("module")
    @classmethod
    def _names_an_attribute(cls, module: str) -> str:
        if not re.fullmatch(r".+:\w+", module):
            raise ValueError('write it as "greeter.py:agent" or "package.module:agent"')
        return module

    @field_validator("command")
    @classmethod
    def _names_a_program(cls, command: list[str]) -> list[str]:
        if command and not command[0]:
            raise ValueError('its first item is the program, as in ["./billing", "--quiet"]')
        return command

    @field_validator("address")
    @classmethod
    def _is_an_address(cls, address: str) -> str:
        try:
            split_address(address)
        except ConfigurationError as error:
            raise ValueError(error.message) from None
        return address

    @field_validator("rate")
    @classmethod
    def _is_a_rate(cls, rate: str) -> str:
        durations.rate(rate)
        return rate

    @field_validator("model")
    @classmethod
    def _names_a_model(cls, model: str) -> str:
        return model if model in ("default", "off") else providers.checked(model)

    @model_validator(mode="before")
    @classmethod
    def _has_a_model_if_it_has_no_code(cls, table: Any) -> Any:
        if isinstance(table, Mapping) and (table.get("instructions") or table.get("skills")):
            return {"model": "default", **table}
        return table

    @model_validator(mode="after")
    def _is_of_one_kind(self) -> Self:
        if sum(bool(getattr(self, key)) for key in _KINDS) != 1:
            raise ValueError(f"give one of {', '.join(f'`{x}`' for x in _KINDS[:-1])} and `{_KINDS[-1]}`")
        for key, kinds in _KINDS_OF_A_KEY.items():
            if key in self.model_fields_set and not any(getattr(self, kind) for kind in kinds):
                raise ValueError(f"`{key}` is only for an agent with `{'` or `'.join(kinds)}`")
        return self

    @property
    def is_adapter(self) -> bool:
        """Whether the agent has no code of its own, and crewline.adapters makes it from this entry."""
        return bool(self.instructions or self.skills or self.mcp or self.a2a)

    @property
    def stands_for_a_server(self) -> bool:
        """Whether its skills are those of another program, which can change them at any time."""
        return bool(self.mcp or self.a2a)

    @property
    def has_own_python(self) -> bool:
        """Whether the agent's process runs on another interpreter than Crewline's."""
        return bool(self.module and self.python)

    @property
    def is_launched(self) -> bool:
        """Whether the orchestrator starts the agent's process."""
        return not self.address

    @property
    def file(self) -> Path | None:
        source = self.module.rpartition(":")[0]
        return Path(source) if source.endswith(".py") else None

    def allows(self, skill: str) -> bool:
        return any(fnmatchcase(skill, pattern) for pattern in self.may_call)

    def skills_can_depend_on(self, variable: str) -> bool:
        """Python's own variables always count, since they decide what is imported."""
        patterns = [*self.skills_depend_on, "PYTHON*"]
        return not variables.is_noise(variable) and any(fnmatchcase(variable, x) for x in patterns)

    def model_name(self, settings: Settings) -> str | None:
        return {"default": settings.model, "off": None}.get(self.model, self.model)

    def token(self, name: str, settings: Settings) -> str:
        return read_token(Path(self.token_file)) if self.token_file else settings.agent_token(name)


def load_agents(home: Path) -> dict[str, AgentEntry]:
    """The plug-ins' agents, with the home's entries over them, turned off or not. Paths come back absolute."""
    return _validate(_all_tables(home), home)


def load_entry(name: str, home: Path) -> AgentEntry | None:
    """One agent's entry. The others are not checked: they may tune plug-ins that this environment lacks."""
    tables = _all_tables(home)
    return _validate({name: tables[name]}, home)[name] if name in tables else None


def plugin_agents() -> dict[str, AgentEntry]:
    """The agents that installed plug-ins add, the built-in crew among them."""
    agents: dict[str, AgentEntry] = {}
    owners: dict[str, str] = {}
    for plugin in installed_plugins():
        for name, entry in _validate(_read_agent_tables(plugin.folder / FILE_NAME), plugin.folder).items():
            if name in agents:
                raise ConfigurationError(
                    f"the plug-ins {owners[name]} and {plugin.name} both have an agent named {name}",
                    suggested_fix="Uninstall one of them.",
                )
            agents[name], owners[name] = entry, plugin.name
    return agents


def find_agent(name: str, home: Path) -> AgentEntry:
    if entry := load_entry(name, home):
        return entry
    raise ConfigurationError(f"unknown agent {name!r}{suggest(name, _all_tables(home))}")


def configured_models(agents: Mapping[str, AgentEntry], settings: Settings) -> set[str]:
    return set(filter(None, [settings.model, *(entry.model_name(settings) for entry in agents.values())]))


def _all_tables(home: Path) -> dict[str, dict[str, Any]]:
    tables = {name: entry.model_dump(exclude_unset=True) for name, entry in plugin_agents().items()}
    for name, table in _read_agent_tables(home / FILE_NAME).items():
        inherited = tables.get(name, {})
        if any(key in table for key in _KINDS):
            inherited = {key: value for key, value in inherited.items() if key not in _KEYS_OF_THE_PROGRAM}
        tables[name] = inherited | table
    return tables


def read_table(folder: Path, name: str) -> dict[str, Any]:
    """A top-level table of the folder's crewline.toml, for its reader to check. It is empty if there is none."""
    file = folder / FILE_NAME
    table = _read_file(file).get(name, {})
    if not isinstance(table, dict):
        raise ConfigurationError(f"{file}: {name} is a table, which begins with the line [{name}]")
    return table


def _read_file(file: Path) -> dict[str, Any]:
    text = textfiles.read(file, limits.PAYLOAD) if file.exists() else ""
    try:
        data = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ConfigurationError(f"{file}: {error}{lookalikes.cause_at(text, str(error))}") from None
    for key in data:
        if key not in _TABLES:
            raise ConfigurationError(f"{file}: unknown key {key!r}{suggest(key, _TABLES)}")
    return data


def _read_agent_tables(file: Path) -> dict[str, dict[str, Any]]:
    tables = _read_file(file).get("agents", {})
    if not (isinstance(tables, dict) and all(isinstance(table, dict) for table in tables.values())):
        raise ConfigurationError(f"{file}: each agent is a table, such as [agents.greeter]")
    return tables


def _validate(tables: Mapping[str, Mapping[str, Any]], folder: Path) -> dict[str, AgentEntry]:
    """`folder` holds the file that faults are reported in, and relative paths start there."""
    agents, found = {}, []
    for name, table in sorted(tables.items()):
        if not re.fullmatch(NAME, name):
            found.append(Violation(f"agents.{name}", f"an agent's name is {NAME_RULE}"))
        try:
            agents[name] = _with_absolute_paths(AgentEntry.model_validate(table), folder)
        except ValidationError as error:
            for location, problem in validation.problems(error, AgentEntry):
                found.append(Violation(validation.field_name(("agents", name, *location)), problem))
    if found:
        raise ConfigurationError.of(found, str(folder / FILE_NAME))
    return agents


def _with_absolute_paths(entry: AgentEntry, folder: Path) -> AgentEntry:
    """Links are not followed: a virtual environment's python is a link, and finds its packages by its own path."""
    directory = folder / Path(entry.directory).expanduser()

    def absolute(path: str, start: Path = folder) -> str:
        return os.fspath(start / Path(path).expanduser())

    def program(name: str) -> str:
        """As in a shell, a name with no slash is looked for on PATH."""
        return absolute(name, directory) if "/" in name else name

    paths = {
        "module": entry.file and absolute(entry.module, directory),
        "directory": (entry.directory or entry.command or entry.stands_for_a_server) and os.fspath(directory),
        "token_file": entry.token_file and absolute(entry.token_file),
        "skills": entry.skills and absolute(entry.skills),
        "python": program(entry.python),
        "command": entry.command and [program(entry.command[0]), *entry.command[1:]],
    }
    return entry.model_copy(update={key: path for key, path in paths.items() if path})
