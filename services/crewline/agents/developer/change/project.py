"""Keeps the record of what was generated, and updates a project's files against it."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel, Field

from crewline.agents.developer.census import Census, take_census
from crewline.agents.developer.change import script
from crewline.agents.developer.change.files import Merge
from crewline.agents.developer.change.history import next_place
from crewline.agents.developer.change.layout import style_of
from crewline.agents.developer.change.lines import Side
from crewline.agents.developer.change.migration import plan_migration
from crewline.agents.developer.change.pairing import Pairs, Version, pair
from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import SPEC_PATH, Spec, dump_spec, read_spec, spec_text
from crewline.agents.shared.spec.lineage import likely_renames, trace
from crewline.agents.shared.spec.model import Problem
from crewline.agents.shared.spec.record import Record, as_lines, read_record, write_record
from crewline.agents.shared.spec.rendering import write_files
from crewline.config import yamlfile
from crewline.files import textfiles
from crewline.files.scratch import Scratch

APP = "solution/mvp"

_VERSIONS = "migrations/versions"
_FIRST = "0001"
# Those that follow from the spec. The changelogs and management/ are the team's own from the start.
_DOCUMENTS = (
    "README.md",
    "docs/API.md",
    "design/ARCHITECTURE.md",
    "design/DATABASE.md",
    "design/PROJECT.md",
    "design/ROADMAP.md",
)
# What the record keeps of the results of `create`'s steps. The rest is long, or differs from run to run.
_NOT_QUOTED = {"routes", "files", "entities"}
_QUOTED_OF_TESTS = {"tests_passed", "tests_failed", "tests_skipped", "coverage"}


class Build(BaseModel):
    path: str = Field(description="The app's folder in the workspace")
    changed: bool = Field(description="Whether any file of the project changed")
    migration: str | None = Field(description="The new migration's file, if the database changes")
    database: list[str] = Field(description="What the migration does")
    losses: list[str] = Field(description="The data that the migration loses")
    advice: list[str] = Field(description="Where `was` might keep some of that data")
    merged: list[str] = Field(description="The changed files that hold hand edits")
    left_deleted: list[str] = Field(
        description="Files that the change concerns, and that a person had deleted"
    )


@dataclass
class Regenerated:
    """The project as it would be generated now, but for its migrations."""

    spec: Spec
    files: dict[str, str]
    # One migration that makes all the tables.
    tables: str
    census: Census


def start_record(workspace: Path, spec: Spec, paths: list[str]) -> None:
    """Record a new app, whose `paths` have just been written."""
    files, tables = _generated(workspace / APP, paths)
    lines = dump_spec(spec).split("\n")
    write_record(
        workspace, Record(spec=lines, revision=_FIRST, tables=tables.split("\n"), files=as_lines(files))
    )


def finish_record(workspace: Path, results: dict[str, dict[str, Any]]) -> int:
    record = read_record(workspace)
    record.results = {
        step: {x: found[x] for x in found if x not in _NOT_QUOTED} for step, found in results.items()
    }
    record.results["tests"] = {x: value for x, value in results["tests"].items() if x in _QUOTED_OF_TESTS}
    documents = read_documents(workspace)
    # A change asks no model for remarks, so the README's pointer to them has to stay as a hand edit does.
    documents["README.md"] = documents["README.md"].partition("\n[docs/REMARKS.md]")[0]
    record.files = as_lines(record.texts() | documents)
    write_record(workspace, record)
    return len(record.files)


def read_documents(workspace: Path) -> dict[str, str]:
    return {path: (workspace / path).read_text(encoding="utf-8") for path in _DOCUMENTS}


def clear_documents(workspace: Path) -> None:
    """So that one that is a link to another is not written through."""
    for path in _DOCUMENTS:
        (workspace / path).unlink(missing_ok=True)


def draft(workspace: Path) -> Regenerated:
    spec = read_spec(workspace)
    with Scratch() as folder:
        paths = write_project(spec, folder)
        return Regenerated(spec, *_generated(folder, paths), take_census(folder, paths))


def update(workspace: Path, last: Record, draft: Regenerated, prefer: dict[str, Side]) -> Build:
    """Raises FileInvalid or FileConflict before it has written anything."""
    old, new = (
        Version(last.read_spec(), "\n".join(last.tables)),
        Version(draft.spec, draft.tables),
    )
    lineage = trace(old.spec, new.spec)
    _refuse(workspace, lineage.problems)
    pairs = pair(old, new, lineage)
    plan = plan_migration(old, new, pairs)
    advice = list(likely_renames(old.spec, new.spec, lineage))
    _refuse(workspace, plan.refusals, "\n".join(advice))
    files, base = dict(draft.files), last.texts()
    pyproject = workspace / APP / "pyproject.toml"
    style = style_of(textfiles.decode(pyproject.read_bytes())) if pyproject.is_file() else ()
    revision, migration = last.revision, {}
    if plan.statements:
        place = next_place(workspace, f"{APP}/{_VERSIONS}", last.revision)
        name, text = script.migration(
            place, plan, plan_migration(new, old, pairs.reversed()), old, new, style
        )
        revision, migration = place.revision, {f"{APP}/{_VERSIONS}/{name}": text}
    if revision != _FIRST:
        files |= {f"{APP}/{path}": text for path, text in script.steps().items()}
    outcome = Merge(workspace, base, files, _moves(old, new, pairs, base, files), prefer, style).outcome()
    outcome.write(workspace)
    write_files(workspace, migration)
    record = Record(
        spec=dump_spec(new.spec).split("\n"),
        results=last.results,
        revision=revision,
        tables=draft.tables.split("\n"),
        files=as_lines(files),
    )
    if record != last:
        write_record(workspace, record)
    return Build(
        path=APP,
        changed=record != last or bool(outcome.contents),
        migration=next(iter(migration), None),
        database=plan.summary,
        losses=plan.losses,
        advice=advice,
        merged=outcome.merged,
        left_deleted=outcome.left_deleted,
    )


def _generated(folder: Path, paths: list[str]) -> tuple[dict[str, str], str]:
    texts = {path: (folder / path).read_text(encoding="utf-8") for path in paths}
    first = next(text for path, text in texts.items() if path.startswith(f"{_VERSIONS}/{_FIRST}"))
    files = {f"{APP}/{path}": text for path, text in texts.items() if not path.startswith(_VERSIONS)}
    return files, first


def _refuse(workspace: Path, problems: list[Problem], advice: str = "") -> None:
    if problems:
        error = yamlfile.load(spec_text(workspace), SPEC_PATH).refuse(problems)
        error.suggested_fix = advice
        raise error


def _moves(
    old: Version, new: Version, pairs: Pairs, base: dict[str, str], files: dict[str, str]
) -> dict[str, str]:
    """A renamed table's files are named after it, and take their hand edits along."""
    moves = {}
    for key, was in pairs.tables.items():
        if key in new.tables and (before := old.tables[was].name) != (after := new.tables[key].name):
            for path in files:
                origin = re.sub(rf"/(test_)?{after}\.py$", rf"/\g<1>{before}.py", path)
                if origin != path and origin in base:
                    moves[path] = origin
    return moves
