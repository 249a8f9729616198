"""`crewline init`."""

import json
import os
import re
import shlex
import shutil
import sys
from pathlib import Path
from string import Template
from typing import Annotated

import typer

from crewline.cli._command import AsJson, command, group
from crewline.cli.output.terminal import print_json, say
from crewline.protocol.errors import FileConflict

app = group()

_TEMPLATES = Path(__file__).with_name("new_project")
# A folder may keep its own of these. The printed commands depend on all the others.
_DISPENSABLE = (".gitignore", "README.md", "pyproject.toml")
# These would hide a part of the new project, or be hidden by it.
_CLASHING = ("workflows/welcome.yml", ".crewline/crewline.toml", ".crewline/workflows")


@app.command()
@command
async def init(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="It may be new, or have files.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Start a project of your own: an agent, a workflow and a test."""
    from crewline.config.settings import STATE_FOLDER, Settings, is_used_as_home

    files = _render(folder.resolve().name)
    kept = sorted(name for name in files if os.path.lexists(folder / name))
    _check_nothing_is_in_the_way(folder, files, kept)
    written = sorted(files.keys() - kept)
    for name in written:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with (folder / name).open("x", encoding="utf-8") as file:
            file.write(files[name])
    # A folder that is a home already goes on with the runs that it has.
    home = folder if is_used_as_home(folder) else folder / STATE_FOLDER
    Settings.model_construct(home=home).make_home()
    commands = _next_commands(folder, home)
    if as_json:
        print_json({"folder": folder.resolve(), "written": written, "kept": kept, "next": commands})
        return
    if written:
        say(f"Wrote {', '.join(written)}.")
    if kept:
        say(f"Kept the existing {', '.join(kept)}.")
    say("\nNext:\n" + "\n".join(f"  {line}" for line in commands))


def _render(folder_name: str) -> dict[str, str]:
    """The text of each file, by its path."""
    from anyascii import anyascii

    name = "-".join(re.findall("[a-z0-9]+", anyascii(folder_name).lower())) or "agents"
    # A project cannot depend on a package of its own name.
    values = {"name": "my-agents" if name in ("crewline", "crewline-sdk") else name, "sdk": _sdk_dependency()}
    return {
        str(file.relative_to(_TEMPLATES).with_suffix("")): Template(file.read_text("utf-8")).safe_substitute(
            values
        )
        for file in _TEMPLATES.rglob("*.template")
    }


def _sdk_dependency() -> str:
    """From where this Crewline was installed. A bare name would fetch whatever an index has under it."""
    from importlib.metadata import distribution
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    match json.loads(distribution("crewline").read_text("direct_url.json") or "{}"):
        case {"url": url, "vcs_info": {"vcs": "git", "commit_id": commit}}:
            return json.dumps(f"crewline-sdk @ git+{url}@{commit}#subdirectory=clients/python") + ","
        case {"url": url, "dir_info": _} if Path(url2pathname(urlsplit(url).path), "clients/python").is_dir():
            return json.dumps(f"crewline-sdk @ {url}/clients/python") + ","
    return '# "crewline-sdk @ git+REPOSITORY_URL#subdirectory=clients/python",'


def _check_nothing_is_in_the_way(folder: Path, files: dict[str, str], kept: list[str]) -> None:
    def is_the_same(name: str) -> bool:
        return (folder / name).is_file() and (folder / name).read_bytes() == files[name].encode()

    for needed in (folder, folder / "workflows", folder / ".crewline"):
        if os.path.lexists(needed) and not needed.is_dir():
            raise FileConflict(f"{needed} is not a folder, so nothing was written")
    others = [name for name in kept if name not in _DISPENSABLE and not is_the_same(name)]
    others += [name for name in _CLASHING if os.path.lexists(folder / name)]
    if others:
        raise FileConflict(
            f"{folder.resolve()} already has its own {', '.join(others)}, so nothing was written",
            suggested_fix="Name another folder, as in `crewline init example`, and copy from it what you need.",
        )


def _next_commands(folder: Path, home: Path) -> list[str]:
    from importlib.util import find_spec

    python, crewline = _as_typed(sys.executable), _as_typed(sys.argv[0])
    commands = []
    if folder.resolve() != Path.cwd():
        commands.append(f"cd {shlex.quote(f'./{folder}' if str(folder).startswith('-') else str(folder))}")
    if os.environ.get("CREWLINE_ADDRESS"):
        commands.append("unset CREWLINE_ADDRESS")
    commands.append(f'export CREWLINE_HOME="{Path("$PWD", home.relative_to(folder))}"')
    commands.append(f"{crewline} run welcome -p name=Ada")
    if not find_spec("pytest"):
        commands.append(f"{python} -m uv pip install pytest")
    return [*commands, f"{python} -m pytest test_welcome.py"]


def _as_typed(program: str) -> str:
    """Its name, if that finds it on the path. Links are not followed: they tell one environment from another."""
    path = Path(program).absolute()
    names = (
        name
        for name in (path.name.rstrip("0123456789."), path.name)
        if shutil.which(name) == str(path.with_name(name))
    )
    return next(names, shlex.quote(str(path)))
