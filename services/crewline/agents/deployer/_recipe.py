"""[tool.crewline.deploy]: how a project is released, from its files and from parameters."""

from __future__ import annotations

import re
from typing import Annotated, Any, Literal

from anyascii import anyascii
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from crewline.protocol import validation
from crewline.protocol.errors import FileInvalid, Violation
from crewline.protocol.masking import mask
from crewline.pyenv import Project
from crewline.sdk import SkillError

from ._advice import how_to_start
from ._procfile import Procfile, find_procfile, read_procfile

# The API masks a parameter that is marked so. An address may hold a password or a key.
SECRET: dict[str, Any] = {"writeOnly": True}
TABLE = "tool.crewline.deploy"
_ADDRESS = re.compile(r"(https?|grpcs?)://\S+")
_PATH = re.compile(r"/[!-~]*|grpc")
_LOCAL_KEYS = ("start", "release", "port", "env")
# An approval must be able to show all that will run, and nothing of a file may steer a typed command.
_ONE_WITH_COMMAND = ("start", "release", "command", "undo", "health", "env", "port")


def _matching(pattern: str, rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise ValueError(rule)
        return text

    return AfterValidator(check)


def _showable(text: str) -> str:
    text = text.replace("\r\n", "\n").strip()
    if not text.replace("\n", " ").replace("\t", " ").isprintable():
        raise ValueError("has a control or invisible character")
    return text


AppName = Annotated[str, _matching(r"[a-z0-9][a-z0-9-]{0,62}", "use up to 63 of a-z, 0-9 and -")]
_Variable = Annotated[str, _matching(r"[A-Za-z_]\w*", "is not a variable's name")]
_Value = Annotated[str, _matching(r"[^\x00]*", "has a NUL character")]
_Command = Annotated[str, Field(max_length=2000), AfterValidator(_showable)]


class Recipe(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: AppName | None = Field(default=None, description="The app's name; by default the project's.")
    target: Literal["local", "command"] | None = None
    start: _Command = Field(default="", description="local: the shell command that serves on $PORT.")
    release: _Command = Field(
        default="", description="local: a shell command that runs once before a release starts."
    )
    port: int | None = Field(default=None, ge=1, le=65535, description="local: the port of its address.")
    env: dict[_Variable, _Value] = Field(
        default={}, description="local: variables for the app.", json_schema_extra=SECRET
    )
    command: _Command = Field(default="", description="command: the shell command that deploys.")
    undo: _Command = Field(default="", description="command: the one that takes a release back.")
    health: str | list[str] | dict[_Variable, str] | None = Field(
        default=None,
        description="local: a path, or a path for each port variable. command: addresses.",
        json_schema_extra=SECRET,
    )
    wait: float = Field(default=30, ge=0, le=3600, description="Seconds that it gets to become healthy.")

    @property
    def paths(self) -> dict[str, str]:
        """A local app's port variables, each with what to check on its port."""
        return self.health if isinstance(self.health, dict) else {"PORT": next(iter(self.addresses), "/")}

    @property
    def addresses(self) -> list[str]:
        return [self.health] if isinstance(self.health, str) else list(self.health or ())


def read_recipe(project: Project, params: Recipe, folder_name: str) -> tuple[Recipe, Procfile | None]:
    """The file's table under the parameters, with its name and target filled in, and the Procfile if it is used."""
    given = params.model_dump(include=set(Recipe.model_fields), exclude_unset=True, exclude_none=True)
    try:
        written = Recipe.model_validate(project.tool.get("crewline", {}).get("deploy", {}))
    except ValidationError as error:
        found = validation.problems(error, Recipe)
        violations = [Violation(validation.field_name((TABLE, *place)), text) for place, text in found]
        raise FileInvalid.of(violations, "pyproject.toml") from None
    target = _target(params) or _target(written) or "local"
    if params.command:
        kept = written.model_dump(exclude=set(_ONE_WITH_COMMAND))
    else:
        kept = written.model_dump(exclude=_of_other_target(written, target))
    name = params.name or written.name or _slug(project.name or folder_name)
    # Variables that are given are remembered by the app, so they stay apart from the file's.
    recipe = Recipe.model_validate(
        kept | given | {"name": name, "target": target, "env": kept.get("env", {})}
    )
    procfile = None
    if target == "local" and not recipe.start:
        procfile = _procfile(project)
        recipe = _started_by(procfile, recipe, has_release="release" in {*given, *written.model_fields_set})
    faults = _local_faults(recipe, params) if target == "local" else _command_faults(recipe, params)
    if faults:
        raise validation.parameter_error(faults, f"The options and [{TABLE}] do not fit the {target} target")
    return recipe, procfile


def _procfile(project: Project) -> Procfile:
    if not (name := find_procfile(project)):
        raise how_to_start(project)
    procfile = read_procfile(project, name)
    if not procfile.web:
        raise how_to_start(project, f"Its {name} has no line `web: COMMAND`.")
    return procfile


def _started_by(procfile: Procfile, recipe: Recipe, *, has_release: bool) -> Recipe:
    commands = {"start": procfile.start} | ({} if has_release else {"release": procfile.release})
    try:
        return Recipe.model_validate(recipe.model_dump() | commands)
    except ValidationError as error:
        found = validation.problems(error, Recipe)
        violations = [Violation("web" if "start" in place else "release", text) for place, text in found]
        raise FileInvalid.of(violations, "Procfile") from None


def _target(recipe: Recipe) -> str | None:
    return recipe.target or ("local" if recipe.start else "command" if recipe.command else None)


def _of_other_target(written: Recipe, target: str) -> set[str]:
    """A file may describe both targets. Its `health` is then that of the target whose form it has."""
    keys = {"command", "undo"} if target == "local" else set(_LOCAL_KEYS if written.start else ())
    is_remote = any(map(_ADDRESS.fullmatch, written.addresses))
    has_both = written.start and written.command
    if is_remote != (target == "command") and (has_both or _target(written) not in (target, None)):
        keys.add("health")
    return keys


def _local_faults(recipe: Recipe, params: Recipe) -> list[Violation]:
    faults = [Violation(key, "is for the command target") for key in _set(recipe, "command", "undo")]
    several = isinstance(recipe.health, list) and len(recipe.health) > 1
    if several or not recipe.paths or not all(map(_PATH.fullmatch, recipe.paths.values())):
        faults.append(Violation("health", 'write a path such as "/health", or "grpc"'))
    taken = [name for name in recipe.env | params.env if name in (*recipe.paths, "HOST", "HOME", "PATH")]
    return faults + [Violation(f"env.{name}", "is set by Crewline") for name in taken]


def _command_faults(recipe: Recipe, params: Recipe) -> list[Violation]:
    keys = {*_set(recipe, *_LOCAL_KEYS), *_set(params, "env")}
    faults = [Violation(key, "is for the local target") for key in sorted(keys)]
    if not recipe.command:
        faults.append(Violation("command", 'is needed, such as "kubectl apply -k k8s"'))
    addresses = recipe.addresses
    if not all(_ADDRESS.fullmatch(x) and x.isprintable() for x in addresses):
        faults.append(Violation("health", 'write a whole address, such as "https://example.com/health"'))
    if sum(map(len, addresses)) > 1000:
        faults.append(Violation("health", "is longer than 1,000 characters"))
    for key in _set(recipe, "command", "undo"):
        if mask(command := getattr(recipe, key)) != command:
            faults.append(Violation(key, "holds a secret, so it cannot be shown in full; use a variable"))
        if command.count("\n") >= 20:
            faults.append(Violation(key, "has more than 20 lines; put them in a script"))
    return faults


def _set(recipe: Any, *keys: str) -> list[str]:
    return [key for key in keys if getattr(recipe, key)]


def _slug(text: str) -> str:
    if slug := re.sub(r"[^a-z0-9]+", "-", anyascii(text).lower()).strip("-")[:63]:
        return slug
    raise SkillError(
        "PARAMETER_MISSING",
        "The project has no name to deploy it under.",
        suggested_fix=f'Pass --name, or write name = "my-app" in [{TABLE}].',
    )
