"""Merges newly generated files into a project, or refuses with every conflict."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from crewline.agents.developer.change.lines import Clash, Side
from crewline.agents.developer.change.texts import is_unedited, merge_file
from crewline.protocol.errors import FileConflict

_MAX_SHOWN_LINES = 12
_MAX_SHOWN_CONFLICTS = 20
_HOW_TO_RESOLVE = (
    "Edit those lines to match the new version or the last one, and run the command again. Or add "
    "--keep FILE to keep your lines where they conflict, or --take FILE to take the new ones there."
)


@dataclass
class Outcome:
    """What a merge would write, and what it has to report."""

    # None removes the file.
    contents: dict[str, bytes | None] = field(default_factory=dict)
    # The files in which hand edits were kept, and those that stay deleted though the change concerns them.
    merged: list[str] = field(default_factory=list)
    left_deleted: list[str] = field(default_factory=list)
    conflicts: list[tuple[str, str]] = field(default_factory=list)

    def write(self, folder: Path) -> None:
        for path, content in self.contents.items():
            if content is None:
                (folder / path).unlink()
            else:
                (folder / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / path).write_bytes(content)


@dataclass(frozen=True)
class Merge:
    """A three-way merge of a project: the files last generated (`base`), those in `folder`, and the new ones."""

    folder: Path
    base: Mapping[str, str]
    generated: Mapping[str, str]
    # The earlier path of each file that has a new one.
    moved: Mapping[str, str] = field(default_factory=dict)
    prefer: Mapping[str, Side] = field(default_factory=dict)
    style: tuple[str, ...] = ()

    def outcome(self) -> Outcome:
        """Writes nothing. Raises FileConflict."""
        outcome = Outcome()
        left = set(self.moved.values())
        for path in sorted(self.base.keys() - self.generated.keys() - left):
            self._remove(path, outcome)
        outcome.contents |= {path: None for path in left if self._read(path) is not None}
        for path in sorted(self.generated):
            origin = self.moved.get(path, None if path in left else path)
            is_taken = path not in self.base and self._read(path) is not None
            if is_taken:
                self._add_over(path, outcome)
            elif origin in self.base and origin is not None:
                self._update(origin, path, outcome)
            else:
                outcome.contents[path] = self.generated[path].encode()
        if outcome.conflicts:
            raise _refusal(outcome.conflicts)
        return outcome

    def _read(self, path: str) -> bytes | None:
        file = self.folder / path
        return file.read_bytes() if file.is_file() else None

    def _remove(self, path: str, outcome: Outcome) -> None:
        if (mine := self._read(path)) is None or self.prefer.get(path) == "mine":
            return
        if path in self.prefer or is_unedited(path, self.base[path], mine):
            outcome.contents[path] = None
        else:
            outcome.conflicts.append((path, f"{path}: you edited this file, and the change removes it"))

    def _add_over(self, path: str, outcome: Outcome) -> None:
        if self.prefer.get(path) == "generated":
            outcome.contents[path] = self.generated[path].encode()
        elif path not in self.prefer and not is_unedited(path, self.generated[path], self._read(path) or b""):
            outcome.conflicts.append((path, f"{path}: you added this file, and the change needs its name"))

    def _update(self, origin: str, path: str, outcome: Outcome) -> None:
        base, generated = self.base[origin], self.generated[path]
        if (mine := self._read(origin)) is None:
            if self.prefer.get(origin) == "generated":
                outcome.contents[path] = generated.encode()
            elif base != generated:
                outcome.left_deleted.append(path)
            return
        merged = merge_file(path, base, mine, generated, self.style, self.prefer.get(origin))
        outcome.conflicts += [(origin, "\n".join(_shown(origin, x))) for x in merged.clashes]
        if merged.content != mine or origin != path:
            outcome.contents[path] = merged.content
            if not is_unedited(path, base, mine):
                outcome.merged.append(path)


def _shown(path: str, clash: Clash) -> Iterator[str]:
    last = clash.line + len(clash.mine) - 1
    yield f"{path}:{clash.line}{f'-{last}' if last > clash.line else ''}"
    for title, lines in (("last generated", clash.base), ("yours", clash.mine), ("new", clash.generated)):
        yield f"  {title}:{'' if lines else ' nothing'}"
        yield from (f"    {x[:200].encode(errors='replace').decode()}" for x in lines[:_MAX_SHOWN_LINES])
        if len(lines) > _MAX_SHOWN_LINES:
            yield f"    and {len(lines) - _MAX_SHOWN_LINES} more lines"


def _refusal(conflicts: list[tuple[str, str]]) -> FileConflict:
    shown = [text for _, text in conflicts[:_MAX_SHOWN_CONFLICTS]]
    if others := list(dict.fromkeys(path for path, _ in conflicts[_MAX_SHOWN_CONFLICTS:])):
        shown.append(f"There are more in {', '.join(others)}.")
    return FileConflict(
        "\n\n".join(["the change conflicts with hand edits", *shown, ""]).removesuffix("\n"),
        details={"paths": list(dict.fromkeys(path for path, _ in conflicts))},
        suggested_fix=_HOW_TO_RESOLVE,
    )
