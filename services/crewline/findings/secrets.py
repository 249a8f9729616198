"""Finds secrets in text files. A finding gives the place and the kind, and no part of the secret."""

from __future__ import annotations

import ast
import bisect
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from urllib.parse import unquote

from ._finding import SEVERITIES, Finding, Severity
from ._named_values import SECRET_NAME, NamedValue, in_python, in_text
from ._scope import File, Scope, Unreadable, unchecked
from ._secret_shapes import (
    PASSWORD_HASH,
    PRIVATE_KEY,
    TOKENS,
    URL_PASSWORD,
    is_no_value,
    is_placeholder,
    reads_as_text,
    strength,
)
from ._settings_modules import is_unused_in_production

_PASSWORD = re.compile(r"(pass(w(or)?d|phrase)?|pwd)$", re.I)
# The app's own key. Any value works, so a made-up one goes unnoticed, and lets anyone forge a session.
_SIGNING_KEY = re.compile(
    r"(^|\.)((django|flask|app|jwt|session|cookie|csrf|wtf_csrf|auth|default)_)*"
    r"((secret|signing|encryption)_key|(jwt|session|cookie)_secret)$",
    re.I,
)
_LOCK_FILE = re.compile(r"(\.lock|-lock\.(json|yaml))$")
# `reset_password` names a page, a limit or a switch.
_ACTION = re.compile(
    r"(?<![a-z])(change|reset|forgot|show|hide|require|invalid|wrong|ask|use|has)[_.-]?(pass|pwd|secret|token)\w*$",
    re.I,
)
_ALLOWED = re.compile(r"pragma: allowlist secret|gitleaks:allow|# *nosec\b|# *noqa:[\w, ]*\bS10[567]")
_LOCAL_HOST = re.compile(r"localhost|127\.[\d.]+|[\w-]+|(.*\.)?(example(\.\w+)?|test|invalid|local)", re.I)
_FIX = "Revoke it, remove it from the history, and read the new one from the environment."
_NO_DEFAULT = "Read it from the environment with no default, and replace it wherever this one was in use."
_FIXES = {"guessable": _NO_DEFAULT, "password-hash": "Make sure that no real account has this password."}


@dataclass(frozen=True)
class _Hit:
    line: int
    rule: str
    severity: Severity
    what: str
    is_default: bool = False

    def finding(self, file: File) -> Finding:
        fix = _FIXES.get(self.rule, _NO_DEFAULT if self.is_default else _FIX)
        return Finding(
            file=file.name,
            line=self.line,
            rule=f"secrets/{self.rule}",
            severity=self.severity,
            message=f"{self.what} is written in this file{' as a default' if self.is_default else ''}: ********",
            fix=fix if self.severity != "info" else f"Make sure that it is made up. If not: {fix.lower()}",
        )


class _Text:
    def __init__(self, file: File) -> None:
        self.file, self.text = file, file.text()
        self.is_real = file.role in ("code", "tool")

    def line(self, offset: int) -> int:
        return bisect.bisect_left(self._ends, offset) + 1

    def is_example(self, line: int) -> bool:
        return not self.is_real or line in self._docstring_lines

    @cached_property
    def tree(self) -> ast.Module:
        """Empty for what is not Python that can be parsed."""
        with suppress(Unreadable):
            if self.file.is_python:
                return self.file.tree()
        return ast.Module([], [])

    @cached_property
    def _ends(self) -> list[int]:
        return [match.start() for match in re.finditer("\n", self.text)]

    @cached_property
    def _docstring_lines(self) -> set[int]:
        nodes = ast.walk(self.tree)
        alone = (x.value for x in nodes if isinstance(x, ast.Expr))
        texts = (x for x in alone if isinstance(x, ast.Constant) and isinstance(x.value, str))
        return {line for x in texts for line in range(x.lineno, (x.end_lineno or 0) + 1)}


def find_secrets(scope: Scope) -> tuple[list[Finding], list[str], int]:
    """The findings, the gaps, and how many files were read."""
    found, causes, read = [], {}, 0
    for file in scope.files:
        try:
            if file.is_text:
                found += _findings(file)
                read += 1
        except Unreadable as cause:
            causes[file.name] = str(cause)
    return found, unchecked("secrets", causes), read


def secrets_in(file: File) -> list[Finding]:
    """What must not be passed on. A placeholder that is in use is a fault, but there is nothing to hide."""
    return [finding for finding in _findings(file) if finding.rule != "secrets/guessable"]


def _findings(file: File) -> list[Finding]:
    content = _Text(file)
    hits = [*_tokens(content), *_assignments(content), *_addresses(content)]
    if not hits:
        return []
    by_line: dict[int, _Hit] = {}
    for hit in sorted(hits, key=lambda hit: (hit.rule == "guessable", SEVERITIES.index(hit.severity))):
        by_line.setdefault(hit.line, hit)
    lines = content.text.split("\n")
    return [
        hit.finding(file) for line, hit in sorted(by_line.items()) if not _ALLOWED.search(lines[line - 1])
    ]


def _tokens(content: _Text) -> Iterator[_Hit]:
    text = content.text
    for what, pattern in TOKENS:
        for match in pattern.finditer(text):
            inside_word = text[match.start() - 1 : match.start()].isalnum()
            if not inside_word and not re.search(r"(?i:example)|(.)\1{7}", match[0]):
                yield _Hit(content.line(match.start()), "token", "critical", what)
    for match in PRIVATE_KEY.finditer(text):
        # Tests of TLS and signing need keys of their own.
        yield _Hit(
            content.line(match.start()),
            "private-key",
            "critical" if content.is_real else "info",
            "A private key",
        )


def _assignments(content: _Text) -> Iterator[_Hit]:
    if _LOCK_FILE.search(name := content.file.path.name) or not SECRET_NAME.search(content.text):
        return
    parsed = list(in_python(content.tree))
    known = {(x.line, x.value) for x in parsed}
    # The text also has comments, and code that is within a string or too new to parse.
    found = (replace(x, line=content.line(x.offset)) for x in in_text(content.text, name))
    for named in (*parsed, *(x for x in found if (x.line, x.value) not in known)):
        if not is_no_value(named.value) and (hit := _judge(named, content)):
            yield hit


def _judge(named: NamedValue, content: _Text) -> _Hit | None:
    name, value, is_example = named.name, named.value, content.is_example(named.line)
    is_password = bool(_PASSWORD.search(name))
    is_signing_key = named.is_setting and bool(_SIGNING_KEY.search(name))
    rule, what = ("password", "A password") if is_password else ("key", "A key or token")
    severity: Severity | None
    if value.lower() == name.lower() or (_ACTION.search(name) and strength(value) != "random"):
        return None
    if PASSWORD_HASH.match(value):
        rule, what, severity = "password-hash", "A password's hash", "info" if is_example else "low"
    elif is_signing_key and not is_example:
        rule, what = "guessable" if is_placeholder(value) else "key", "The app's signing key"
        severity = "medium" if is_placeholder(value) and not content.file.is_python else "high"
    elif is_placeholder(value):
        rule, severity = (
            "guessable",
            "medium" if named.is_default and is_password and not is_example else None,
        )
    elif reads_as_text(value):
        severity = "medium" if named.is_default and not is_example else None
    else:
        severity = _weigh(value, is_weak_too=is_password or named.is_default, is_example=is_example)
    # Another service's key is as much of a leak in a developer's settings as anywhere.
    matters_in_production_only = severity == "medium" or (severity == "high" and is_signing_key)
    if matters_in_production_only and (named.for_development or is_unused_in_production(content.file, name)):
        severity = "low"
    return _Hit(named.line, rule, severity, what, named.is_default) if severity else None


def _addresses(content: _Text) -> Iterator[_Hit]:
    for match in URL_PASSWORD.finditer(content.text):
        user, password, host = map(unquote, match.groups())
        if password != user and not (
            is_no_value(password) or is_placeholder(password) or reads_as_text(password)
        ):
            line = content.line(match.start())
            is_example = content.is_example(line) or bool(
                _LOCAL_HOST.fullmatch(host) and strength(password) == "word"
            )
            if severity := _weigh(password, is_weak_too=True, is_example=is_example):
                yield _Hit(line, "url-password", severity, "An address with a password")


def _weigh(value: str, *, is_weak_too: bool, is_example: bool) -> Severity | None:
    """`is_weak_too`: the name is one that people give weak values to, so a plain word counts."""
    match strength(value):
        case "random":
            return "info" if is_example else "high"
        case _ if is_example:
            return None
        case "mixed":
            return "high" if is_weak_too else "medium"
    return "medium" if is_weak_too else None
