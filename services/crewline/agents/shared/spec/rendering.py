"""Templates for the agents' documents and code, with filters that keep a user's text as text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from crewline.agents.shared.spec.tables import Column, Table

if TYPE_CHECKING:
    from jinja2 import Environment

_MARKDOWN = re.compile(r"[\\`*\[\]<>|~&$#!{}]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\d)[.)](?= )|:(?=//)")
_ON_DELETE = {
    "restrict": "which cannot be deleted while in use",
    "cascade": "and is deleted with it",
    "set_null": "and is emptied when that is deleted",
}


def environment(package: str) -> Environment:
    """The templates in a package's `templates` folder."""
    # Imported here, so that an agent which has had no work is 2 MB smaller.
    from jinja2 import Environment, PackageLoader, StrictUndefined

    templates = Environment(
        loader=PackageLoader(package),
        undefined=StrictUndefined,
        keep_trailing_newline=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(md=markdown, quoted=quoted, rules=column_rules, table_rules=table_rules)
    return templates


def render_documents(package: str, paths: Iterable[str], context: Mapping[str, object]) -> dict[str, str]:
    """The text of each path, from the package's template of that file name: docs/API.md from API.md.jinja."""
    templates = environment(package)
    return {path: templates.get_template(f"{Path(path).name}.jinja").render(context) for path in paths}


def write_files(folder: Path, files: Mapping[str, str]) -> list[str]:
    """Write UTF-8 text with the same line ends on every system, and return the paths."""
    for path, text in files.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, encoding="utf-8", newline="\n")
    return list(files)


def markdown(text: object) -> str:
    """Text for one line or table cell of Markdown."""
    return _MARKDOWN.sub(r"\\\g<0>", " ".join(str(text).split()))


def quoted(text: str) -> str:
    """A string literal for Python, TOML or JSON."""
    return "".join(x if x.isprintable() else _escape(x) for x in json.dumps(text, ensure_ascii=False))


def _escape(character: str) -> str:
    return f"\\U{ord(character):08x}" if ord(character) > 0xFFFF else f"\\u{ord(character):04x}"


def column_rules(column: Column) -> str:
    """A field's rules in words."""
    field, default = column.field, column.default
    shown = json.dumps(default) if isinstance(default, bool) else default
    rules = {
        "required": column.must_be_given,
        "never empty": field.required and not (column.must_be_given or column.takes_empty_text),
        "may be empty text": column.takes_empty_text,
        "unique": field.unique,
        f"one of {', '.join(field.choices or ())}": field.choices,
        f"at least {field.min}": field.min is not None,
        f"at most {field.max}": field.max is not None,
        f"{field.scale} decimal places": field.type == "decimal",
        f"up to {field.length:,} characters": field.type in ("string", "text"),
        f"default {shown}": default is not None,
        f"moves {_moves(field.transitions or {})}": field.transitions,
        f"computed as {field.compute}": field.compute,
        f"copied from {field.copy_from} unless given": field.copy_from,
        "no foreign key in the database": not field.foreign_key,
        "numbered by the database": field.auto,
        "set by admins and never shown": field.secret,
        "never served": field.type == "binary",
    }
    words = [rule for rule, applies in rules.items() if applies]
    if column.link:
        words.append(f"refers to a row of {column.link.table}, {_ON_DELETE[column.link.on_delete]}")
    return "; ".join(words)


def _moves(transitions: Mapping[str, list[str]]) -> str:
    return ", ".join(f"from {start} to {' or '.join(ends)}" for start, ends in transitions.items() if ends)


def table_rules(table: Table) -> list[str]:
    """The rules that span several fields, as Markdown sentences."""
    together = [" and ".join(f"`{x.name}`" for x in group) for group in table.unique if len(group) > 1]
    key = " and ".join(f"`{x.name}`" for x in table.primary_key)
    return [
        *([f"The key is {key}."] if len(table.primary_key) > 1 else []),
        *([f"Its rows are lines of `{table.part_of.table}`, and saved with them."] if table.part_of else []),
        *(
            f"{' and '.join(f'`{x}`' for x in link.columns)} must match a row of `{link.table}`."
            for link in table.links
            if all(column.link is not link for column in table.columns)
        ),
        *(f"No two rows have the same {names}." for names in together),
        *(f"`{end.name}` is not before `{start.name}`." for start, end in table.ordered),
    ]
