"""Reads one SKILL.md, in the Agent Skills format: YAML front matter, and then the instructions.

The format asks a client to pass over faults that do no harm, such as unknown keys or a `name` that is not the folder's.
"""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from crewline.config import lookalikes, yamlfile
from crewline.files import textfiles
from crewline.protocol.errors import FileInvalid, Violation
from crewline.protocol.limits import MIB, Limit

_SIZE = Limit("SKILL.md size", MIB, "1 MiB", "Move the details to files beside it.")

_OPENING = re.compile(r"\s*---[ \t]*$", re.MULTILINE)
_CLOSING = re.compile(r"^---[ \t]*$", re.MULTILINE)
# A top-level key with unquoted text, which may go on in indented lines.
_UNQUOTED = re.compile(
    r"""^(?P<key>[\w-]+):[ \t]+(?P<text>[^\s"'\[{|>&!#].*(?:\n+[ \t]+\S.*)*)""", re.MULTILINE
)
# What people mean as text, and YAML refuses ("Use when: ...", "`tool` does ...") or cuts off ("issue #12").
_NOT_PLAIN = re.compile(r":(\s|$)|\s#\S|^[`@*%]")
# Claude Code's hint, which its own manual writes as "[file] [format]". That is not YAML.
_HINT = re.compile(r"^argument-hint:[ \t]*\[.*\].*$", re.MULTILINE)


@dataclass(frozen=True)
class SkillFile:
    description: str
    instructions: str


def read_skill_file(file: Path) -> SkillFile:
    """Raises a CrewlineError that names the file and, where there is one, the line."""
    if not file.resolve().is_relative_to(file.parent.resolve()):
        raise fault(file, 1, "it is a link to a file outside the skill's folder; link the whole folder")
    if not file.is_file():
        raise fault(file, 1, "it is not a file")
    front_matter, instructions = _split(file, re.sub(r"\r\n?", "\n", textfiles.read(file, _SIZE)))
    document = yamlfile.load(_UNQUOTED.sub(_quoted, _HINT.sub("", front_matter)), str(file))
    fields = {} if document.data is None else document.data
    if not isinstance(fields, dict):
        raise document.refuse([((), "the front matter must be keys and values, such as `description: ...`")])
    description = fields.get("description")
    if "description" not in fields:
        near = (key for key in fields if get_close_matches(key.lower(), ["description"]))
        misspelt = [((key,), f"unknown key {key!r}; did you mean 'description'?") for key in near]
        raise document.refuse(misspelt or [((), "the front matter has no `description`")])
    if not (isinstance(description, str) and description.strip()):
        problem = "`description` must be text that is not empty; put it in quotes"
        raise document.refuse([(("description",), problem)])
    return SkillFile(" ".join(description.split()), instructions.strip())


def fault(file: Path, line: int, problem: str) -> FileInvalid:
    return FileInvalid.of([Violation(f"{file}:{line}", problem)])


def _split(file: Path, text: str) -> tuple[str, str]:
    """The front matter, with blank lines before it so that its lines keep their numbers; and the rest."""
    if not (opening := _OPENING.match(text)):
        cause = lookalikes.cause(text.partition("\n")[0][:4])
        raise fault(file, 1, cause or "it must start with a line of `---`, and then `name` and `description`")
    skipped = text.count("\n", 0, opening.end())
    if not (closing := _CLOSING.search(text, opening.end())):
        raise fault(file, skipped + 1, "the front matter that starts here has no line of `---` after it")
    return "\n" * skipped + text[opening.end() : closing.start()], text[closing.end() :]


def _quoted(entry: re.Match[str]) -> str:
    """The entry with its text in quotes if it needs them, in as many lines as before."""
    text = re.sub(r"[ \t]#[ \t].*", "", entry["text"])
    if not _NOT_PLAIN.search(text):
        return entry[0]
    quoted = json.dumps(" ".join(text.split()), ensure_ascii=False)
    return f"{entry['key']}: {quoted}" + "\n" * text.count("\n")
