"""Splits lines for a shell into commands, each with its variables and its folder. Nothing is run."""

from __future__ import annotations

import re
import shlex
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

# Stands for a value that only running the line, or a CI service, would give.
UNKNOWN = "\x02"
_COMPUTED = re.compile(r"\$\{\{.*?\}\}|\$\([^()]*\)|`[^`]*`")
_PRESENT_FOLDER = re.compile(r"\$\(pwd\)|`pwd`|\$\{\{ *github\.workspace *\}\}")
_VARIABLE = re.compile(r"\$(?:(\w+|[@*])|\{(\w+|[@*])(?::?[-=]([^{}]*))?\})")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*)=(.*)", re.DOTALL)
_TOKEN = re.compile(
    r"""#.*|(?:\d?>>?|<)&?\s*[^\s;&|()]+|[;&|()]+|(?:[^\s;&|()<>'"\\]|\\.|'[^']*'|"(?:[^"\\]|\\.)*")+"""
)
_LEADING_WORDS = {"if", "then", "else", "do", "{", "exec", "time", "env", "export"}


@dataclass(frozen=True)
class Step:
    """One command that a project's maintainers run."""

    words: list[str]
    folder: Path
    env: dict[str, str] = field(default_factory=dict)

    def __str__(self) -> str:
        return shlex.join(self.words).replace(UNKNOWN, "...").replace(f"{self.folder}/", "")


def steps_of(script: str, folder: Path, env: Mapping[str, str]) -> list[Step]:
    """The commands of a script that one shell runs. Both sides of a condition are listed."""
    steps, exported = [], dict(env)
    for line in script.replace("\\\n", " ").splitlines():
        line = _COMPUTED.sub(UNKNOWN, _PRESENT_FOLDER.sub("${PWD}", line))
        for tokens in _commands(line):
            known = {**exported, "PWD": str(folder)}
            words = [word for token in tokens for word in _expand(token, known)]
            assigned = {}
            while words and (words[0] in _LEADING_WORDS or _ASSIGNMENT.fullmatch(words[0])):
                name, is_assignment, value = words.pop(0).partition("=")
                if is_assignment:
                    assigned[name] = value
            if not words:
                exported |= assigned
            elif words[0] == "cd":
                folder = folder / words[-1]
            else:
                steps.append(Step(words, folder, exported | assigned))
    return steps


def _commands(line: str) -> Iterator[list[str]]:
    """Without redirections, and without commands that are left running in the background."""
    tokens: list[str] = []
    for token in [*_TOKEN.findall(line), ";"]:
        if token[0] in ";&|()":
            if token != "&":
                yield tokens
            tokens = []
        elif not re.match(r"#|\d?>|<", token):
            tokens.append(token)


def _expand(token: str, variables: Mapping[str, str]) -> list[str]:
    """A variable that is not set is empty, as it is for the shell."""
    is_whole = bool(_VARIABLE.fullmatch(token))
    try:
        word = "".join(shlex.split(token))
    except ValueError:
        return [UNKNOWN]
    if "'" not in token:
        word = _VARIABLE.sub(lambda x: variables.get(x[1] or x[2]) or x[3] or "", word)
    if is_whole:
        return word.split()
    return [word] if word or "$" not in token else []
