"""Charges sampled stacks and logged imports to the project's own lines."""

from __future__ import annotations

import ast
import functools
import json
import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

_MAX_ROWS = 20
_COMPREHENSION = re.compile(r"(^|\.<locals>\.|\.)<(listcomp|setcomp|dictcomp|genexpr)>")


class Sources:
    """Tells the project's files from all others."""

    def __init__(self, workspace: str, project: str) -> None:
        self._workspace, self._project = Path(workspace), Path(project)
        self.name = functools.cache(self._name)

    def _name(self, file: str) -> str | None:
        """From the workspace's root. Compiled code may claim any name, so the file must exist."""
        try:
            path = Path(file).resolve(strict=True)
            own = path.is_file() and "site-packages" not in path.relative_to(self._project).parts
        except (OSError, ValueError, RuntimeError):
            return None
        return path.relative_to(self._workspace).as_posix() if own else None


class Place(NamedTuple):
    file: str
    line: int
    function: str


def tally_imports(log: Path, sources: Sources) -> dict[str, Any]:
    seconds: defaultdict[tuple[str, str, int], float] = defaultdict(float)
    for entry in log.read_text().splitlines():
        module, file, line, took = ast.literal_eval(entry)
        seconds[module, sources.name(file) or "", line] += took
    own = sorted((key for key in seconds if key[1]), key=lambda key: -seconds[key])[:_MAX_ROWS]
    slowest = [{"module": x[0], "file": x[1], "line": x[2] or None, "seconds": seconds[x]} for x in own]
    return {"seconds": sum(seconds.values()), "slowest": slowest}


def tally_stacks(running: Path, everything: Path, sources: Sources, hook: str) -> dict[str, Any]:
    total = 0
    lines, seen = Counter[Place](), Counter[Place]()
    own, within = Counter[tuple[str, str]](), Counter[tuple[str, str]]()
    calls: defaultdict[Place, Counter[str | None]] = defaultdict(Counter)
    for places, called, count in _stacks(json.loads(running.read_bytes()), sources, hook):
        total += count
        if places:
            lines[last := places[-1]] += count
            calls[last][called] += count
            own[last.file, last.function] += count
            within.update(dict.fromkeys(((place.file, place.function) for place in places), count))
    document = json.loads(everything.read_bytes())
    for places, _, count in _stacks(document, sources, hook):
        if places:
            seen[places[-1]] += count
    waits = Counter(
        {place: count - lines[place] for place, count in seen.items() if _waits(count, lines[place])}
    )
    # The costliest by their own lines, and the callers that those add up in.
    functions = dict.fromkeys(key for tally in (own, within) for key, _ in tally.most_common(_MAX_ROWS))
    return {
        "rounds": max((len(thread["samples"]) for thread in document["profiles"]), default=0),
        "total": total,
        "own": lines.total(),
        "lines": [_row(x, n, calls=calls[x].most_common(1)[0][0]) for x, n in lines.most_common(_MAX_ROWS)],
        "waits": [_row(place, count) for place, count in waits.most_common(_MAX_ROWS)],
        "functions": [
            {"file": x[0], "function": x[1], "samples": own[x], "within": within[x]} for x in functions
        ],
    }


def _waits(seen: int, running: int) -> bool:
    """The two samplers look at different random moments, so a small difference between them is chance."""
    return seen - running > max(4 * math.sqrt(seen + running), seen / 3)


def _row(place: Place, samples: int, **more: Any) -> dict[str, Any]:
    return {**place._asdict(), "line": place.line or None, "samples": samples, **more}


def _stacks(speedscope: Any, sources: Sources, hook: str) -> Iterator[tuple[list[Place], str | None, int]]:
    """For each stack: the project's frames, outermost first; what the last one called; and its count."""
    frames = speedscope["shared"]["frames"]
    counts = Counter(tuple(stack) for thread in speedscope["profiles"] for stack in thread["samples"])
    for stack, count in counts.items():
        places: list[Place] = []
        called = None
        for frame in (frames[index] for index in stack):
            if file := sources.name(frame["file"] or ""):
                places.append(Place(file, max(frame["line"] or 0, 0), _function(frame["name"], file, places)))
                called = None
            elif called is None:
                path = Path(frame["file"] or "")
                module = "/".join(path.parts[-2:] if path.stem == "__init__" else path.parts[-1:])
                importing = path.stem == hook or path.name.startswith("<frozen importlib._bootstrap")
                called = "import" if importing else f"{frame['name']} ({module})"
        yield places, called, count


def _function(name: str, file: str, callers: list[Place]) -> str:
    """A comprehension belongs to the function that holds it, which its name gives from Python 3.11."""
    holder = callers[-1].function if callers and callers[-1].file == file else "<module>"
    return _COMPREHENSION.sub("", name) or holder
