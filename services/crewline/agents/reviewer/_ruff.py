"""Runs ruff on a copy of the code: once for faults, whatever the project's settings say, and once with them."""

from __future__ import annotations

import asyncio
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from pydantic import BaseModel
from ruff import find_ruff_bin

from crewline.files.scratch import Scratch
from crewline.findings import File, Finding, Scope, TooLarge, copy_sources, unchecked
from crewline.sdk import SkillContext, SkillError

from ._rules import COMPLEXITY, DEFAULTS, FAULTS, SYNTAX, Judge
from ._settings import Settings, copy_settings

_NEWEST_PYTHON = "py315"
# Some messages quote code, and a literal in it may be a secret.
_LITERAL = re.compile(r"""(?<!\w)([bfru]{0,2})("[^"]{6,}"|'[^']{6,}')""")
# Security reports these, with less noise.
_BANDITS = re.compile(r"S\d{3}")


class _Place(BaseModel):
    row: int


class _Fix(BaseModel):
    message: str | None = None


class _Diagnostic(BaseModel):
    code: str | None
    filename: str
    location: _Place
    message: str
    fix: _Fix | None = None
    url: str | None = None


class _Refused(SkillError):
    pass


async def run_ruff(scope: Scope, files: Sequence[File], ctx: SkillContext) -> list[Finding]:
    """Check `files`. The rest of the scope may still define builtins for them."""
    async with Scratch() as scratch:
        (tree := scratch / "tree").mkdir()
        copies, failures = await asyncio.to_thread(copy_sources, files, tree)
        settings = await asyncio.to_thread(copy_settings, scope, tree)
        ruff, found = _Ruff(ctx, tree), []
        diagnostics = await ruff.check(_isolated([*FAULTS, COMPLEXITY, *DEFAULTS], settings))
        own: list[_Diagnostic] | None = None
        if settings.files:
            try:
                own = await ruff.check([])
            except _Refused as error:
                found.append(_unusable(settings, error.message))
    chosen = await asyncio.to_thread(lambda: _choose(diagnostics, own, settings, copies))
    large = {file.name: str(cause) for file, cause in failures.items() if isinstance(cause, TooLarge)}
    for gap in unchecked("faults", large):
        ctx.report_gap(gap)
    return [*(_undecodable(file) for file in failures if file.name not in large), *chosen, *found]


@dataclass(frozen=True)
class _Ruff:
    ctx: SkillContext
    tree: Path

    async def check(self, options: Sequence[str]) -> list[_Diagnostic]:
        program, output = Path(find_ruff_bin()), self.tree.with_name("ruff.jsonl")
        fixed = ["--no-fix", "--no-fix-only", "--no-cache", "--no-respect-gitignore", "--exit-zero"]
        result = await self.ctx.run(
            [program, "check", *fixed, *options, "--output-format=json-lines", f"--output-file={output}"],
            cwd=self.tree,
            read=[program],
            write=[self.tree.parent],
            trusted=True,
        )
        if result.exit_code:
            cause = result.stderr.replace(f"{self.tree}/", "")
            # The lines with a bar quote the settings file.
            lines = (x for x in cause.splitlines() if not re.match(r"\s*\d*\s*\||warning:|\s+- '", x))
            raise _Refused("TOOL_FAILED", " ".join(" ".join(lines).split())[-1000:] or "ruff failed")
        return await asyncio.to_thread(
            lambda: [_Diagnostic.model_validate_json(line) for line in output.read_bytes().splitlines()]
        )


def _isolated(codes: Sequence[str], settings: Settings) -> list[str]:
    return [
        "--isolated",
        f"--select={','.join(codes)}",
        f"--target-version={_NEWEST_PYTHON}",
        "--config=exclude=[]",
        f"--config=builtins={json.dumps(sorted(filter(str.isidentifier, settings.builtins)), ensure_ascii=False)}",
        f"--config=lint.mccabe.max-complexity={settings.max_complexity}",
        # An import there is usually meant for the package's users.
        '--config=lint.per-file-ignores={"__init__.py"=["F401"],"*compat*.py"=["F401"]}',
    ]


def _choose(
    ours: list[_Diagnostic], own: list[_Diagnostic] | None, settings: Settings, copies: dict[str, File]
) -> list[Finding]:
    """Faults and complexity come from our run. The rest comes from the project's, where its settings reach."""
    reach = tuple(name.rpartition("/")[0] + "/" * ("/" in name) for name in settings.files if own is not None)
    by_file: dict[File, list[_Diagnostic]] = {}
    for diagnostics, is_ours in ((ours, True), (own or [], False)):
        for item in diagnostics:
            if not (file := copies.get(item.filename)):
                continue
            code = item.code = item.code or SYNTAX
            if code in (SYNTAX, COMPLEXITY, *FAULTS):
                wanted = is_ours
            elif file.name.startswith(reach):
                wanted = not is_ours and not _BANDITS.fullmatch(code)
            else:
                wanted = is_ours and not code.startswith(settings.ignored)
            if wanted:
                by_file.setdefault(file, []).append(item)
    return [x for file in sorted(by_file, key=lambda x: x.name) for x in _findings(file, by_file[file])]


def _findings(file: File, diagnostics: list[_Diagnostic]) -> Iterator[Finding]:
    diagnostics.sort(key=lambda item: item.location.row)
    # After a syntax error, the parser is guessing.
    diagnostics = [item for item in diagnostics if item.code == SYNTAX][:1] or diagnostics
    judge = Judge(file)
    for item in diagnostics:
        code, line = item.code or SYNTAX, item.location.row
        if severity := judge.severity(code, line, item.message):
            yield Finding(
                file=file.name,
                line=line,
                rule=f"ruff/{code}",
                severity=severity,
                message=_shown(item.message),
                fix=_shown(_advice(item)),
            )


def _shown(text: str) -> str:
    """Without literals, and with a name for what cannot be seen, such as a pasted no-break space."""
    text = _LITERAL.sub(r'\1"..."', text)
    return "".join(x if x.isprintable() or x in "\n\t" else f"U+{ord(x):04X}" for x in text)


def _advice(item: _Diagnostic) -> str:
    known = {
        SYNTAX: "Correct the syntax: Python cannot load this file.",
        COMPLEXITY: "Split the function.",
        "F821": "Define or import the name, or correct its spelling.",
    }
    return known.get(item.code or "") or (item.fix and item.fix.message) or f"See {item.url}"


def _undecodable(file: File) -> Finding:
    return Finding(
        file=file.name,
        rule="reviewer/encoding",
        severity="info" if file.role == "data" else "critical",
        message="Python cannot load this file: it is not UTF-8, and no coding line names its encoding.",
        fix="Save it as UTF-8.",
    )


def _unusable(settings: Settings, cause: str) -> Finding:
    return Finding(
        file=max((x for x in settings.files if x in cause), key=len, default=settings.files[0]),
        rule="reviewer/ruff-settings",
        severity="low",
        message=f"The project's own ruff rules were not checked, and Crewline's were used instead: {cause}",
        fix="Bring the settings up to date.",
    )
