"""`crewline token`, and its `add`, `list` and `remove` for named tokens."""

from collections.abc import Iterator, MutableMapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer

from crewline.cli._command import AsJson, command, group
from crewline.cli.output.terminal import columns, note, print_json, say
from crewline.protocol.errors import ConfigurationError, suggest

app = group("Print the token of the orchestrator's API, or manage named tokens with roles.")


@app.callback(invoke_without_command=True, no_args_is_help=False)
def token(
    context: typer.Context,
    agent: Annotated[
        str, typer.Option(metavar="NAME", help="Print the token that this agent should expect.")
    ] = "",
    as_json: AsJson = False,
) -> None:
    if context.invoked_subcommand is None:
        _print_token(agent=agent, as_json=as_json)
    elif agent or as_json:
        context.fail(f"--agent and --json cannot come before {context.invoked_subcommand!r}.")


@command
async def _print_token(agent: str, as_json: bool) -> None:
    from crewline.config.configuration import find_agent
    from crewline.config.settings import Settings

    settings = Settings.load()
    value = find_agent(agent, settings.project).token(agent, settings) if agent else settings.client_token()
    print_json({"token": value}) if as_json else say(value)


@app.command()
@command
async def add(
    name: str,
    role: Annotated[
        list[str],
        typer.Option("--role", metavar="ROLE", help="read, run, approve or admin. Repeat for more."),
    ],
    as_json: AsJson = False,
) -> None:
    """Make a named token and print it, this once. Only its digest is kept."""
    import secrets

    from crewline.transport import credentials

    known = [x.value for x in credentials.Role]
    for unknown in (x for x in role if x not in known):
        raise ConfigurationError(f"unknown role {unknown!r}{suggest(unknown, known)}")
    if fault := credentials.name_fault(name):
        raise ConfigurationError(fault)
    file, value, roles = _file(), f"crewline_{secrets.token_urlsafe(32)}", [x for x in known if x in role]
    with _editing(file) as table:
        if name in table:
            raise ConfigurationError(
                f"{file} already has a token named {name}",
                suggested_fix=f"To replace it, first run `crewline token remove {name}`.",
            )
        table[name] = {"sha256": credentials.digest(value), "roles": roles}
    print_json({"name": name, "roles": roles, "token": value}) if as_json else say(value)
    note(f"Added {name} to {file}. The token cannot be shown again.")


@app.command("list")
@command
async def list_tokens(as_json: AsJson = False) -> None:
    """List the named tokens and their roles."""
    from crewline.transport import credentials

    file = _file()
    found = credentials.parse(credentials.read_text(file), file)
    if as_json:
        print_json({"tokens": [{"name": name, "roles": x.roles} for name, x in found.items()]})
    else:
        rows = [(name, ", ".join(x.roles)) for name, x in found.items()]
        say(columns(rows) if rows else f"There is no named token in {file}.")


@app.command()
@command
async def remove(name: str, as_json: AsJson = False) -> None:
    """Revoke a named token. An orchestrator that reads this file refuses it at once."""
    file = _file()
    with _editing(file) as table:
        if name not in table:
            raise ConfigurationError(f"{file} has no token named {name!r}{suggest(name, table)}")
        del table[name]
    print_json({"removed": name}) if as_json else say(f"Removed {name} from {file}.")


def _file() -> Path:
    from crewline.config.settings import Settings

    return Settings.load().named_tokens_file()


@contextmanager
def _editing(file: Path) -> Iterator[MutableMapping[str, Any]]:
    """The file's tokens, saved whole at the end of the block with the comments around them."""
    import os
    import shutil

    import filelock
    import tomlkit

    from crewline.transport import credentials

    file = file.resolve()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with filelock.FileLock(f"{file}.lock"):
        text = credentials.read_text(file)
        credentials.parse(text, file)
        document = tomlkit.parse(text)
        yield document.setdefault("tokens", tomlkit.table(is_super_table=True))
        draft = Path(f"{file}.draft")
        draft.touch(0o600)
        draft.write_text(tomlkit.dumps(document), "utf-8")
        if file.exists():
            shutil.copymode(file, draft)
        if os.geteuid() == 0:
            # An orchestrator that runs as another user must still be able to read it.
            owner = (file if file.exists() else file.parent).stat()
            os.chown(draft, owner.st_uid, owner.st_gid)
        draft.replace(file)
