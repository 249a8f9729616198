"""Finds where a project's migrations end, by reading them: they are a person's code, and are not run here."""

import ast
import re
from dataclasses import dataclass
from pathlib import Path

from crewline.protocol.errors import FileInvalid


@dataclass(frozen=True)
class Place:
    """Where a new migration goes: its own revision, and the one that it follows."""

    revision: str
    follows: str


def next_place(workspace: Path, versions: str, last_written: str) -> Place:
    """`last_written` is the revision of Crewline's latest migration, on which the next one builds."""
    parents: dict[str, list[str]] = {}
    files: dict[str, str] = {}
    for file in sorted((workspace / versions).glob("*.py")):
        path = file.relative_to(workspace).as_posix()
        values = _assignments(file, path)
        if not isinstance(revision := values.get("revision"), str):
            continue
        if revision in files:
            raise FileInvalid(f"{files[revision]} and {path} both have the revision {revision!r}")
        down = values.get("down_revision") or ()
        files[revision], parents[revision] = (
            path,
            list(down) if isinstance(down, tuple | list) else [str(down)],
        )
    if last_written not in files:
        raise FileInvalid(
            f"{versions} has no migration {last_written}, which made the tables as they are",
            suggested_fix="Restore it from version control.",
        )
    heads = sorted(files.keys() - {x for older in parents.values() for x in older})
    if len(heads) != 1:
        raise FileInvalid(
            f"the migrations have {len(heads)} heads, and need one: {', '.join(files[x] for x in heads)}",
            suggested_fix="Join them with `uv run alembic merge heads`.",
        )
    numbers = [int(x) for x in files if re.fullmatch(r"\d{4}", x)]
    return Place(f"{max([*numbers, len(files)]) + 1:04}", heads[0])


def _assignments(file: Path, path: str) -> dict[str, object]:
    values = {}
    try:
        for node in ast.parse(file.read_bytes()).body:
            match node:
                case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(
                    ast.Name(name), _, ast.expr() as value
                ):
                    if name in ("revision", "down_revision"):
                        values[name] = ast.literal_eval(value)
    except SyntaxError as error:
        raise FileInvalid(f"{path}:{error.lineno}: not valid Python: {error.msg}") from None
    except ValueError:
        raise FileInvalid(f"{path}: write `revision` and `down_revision` as plain text") from None
    return values
