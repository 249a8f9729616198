"""Puts the pieces of streamed texts together, and gives them back as lines."""

from typing import TYPE_CHECKING

from crewline.cli.output.terminal import plain

if TYPE_CHECKING:
    from crewline.client import Event

TEXT_EVENTS = ("text_written", "text_discarded")
DISCARDED = "(the text above was discarded)"

_WIDTH = 100
_ENDS_OF_AN_ATTEMPT = ("skill_started", "skill_failed", "skill_cancelled", "skill_paused", "skill_completed")


class Texts:
    """Lines cannot be taken back once they are printed, so a text that no longer counts is followed by a note."""

    def __init__(self) -> None:
        self._rests: dict[str, dict[str, str]] = {}
        """For each step, the unfinished last line of each text that is being written."""
        self._ended: set[tuple[str, str]] = set()

    def lines(self, event: "Event") -> list[str]:
        """The lines of the event's step that can be printed now."""
        if event.type in _ENDS_OF_AN_ATTEMPT:
            return [x for rest in self._rests.pop(event.step_id, {}).values() for x in _discarding(rest)]
        if event.type not in TEXT_EVENTS:
            return []
        rests, text_id = self._rests.setdefault(event.step_id, {}), event.data["id"]
        was_shown = text_id in rests or (event.step_id, text_id) in self._ended
        self._ended.discard((event.step_id, text_id))
        starts_over = event.type == "text_discarded" or event.data["first"]
        notes = _discarding(rests.pop(text_id, "")) if starts_over and was_shown else []
        if event.type == "text_discarded":
            return notes
        *lines, rests[text_id] = _wrapped(rests.get(text_id, "") + event.data["text"])
        if event.data["last"]:
            lines += filter(None, [rests.pop(text_id)])
            self._ended.add((event.step_id, text_id))
        return notes + [_marked(line) for line in lines]

    def unfinished(self, step_id: str) -> list[str]:
        return [_marked(rest) for rest in self._rests.get(step_id, {}).values() if rest]


def _discarding(rest: str) -> list[str]:
    return [_marked(rest), DISCARDED] if rest else [DISCARDED]


def _marked(line: str) -> str:
    """The mark keeps a model's words from passing for a line of Crewline's."""
    return f"| {plain(line.rstrip())}".rstrip()


def _wrapped(text: str) -> list[str]:
    """Break long lines at a space. Unlike `textwrap`, this keeps the last line whole, so that it can go on."""
    lines = []
    for line in text.split("\n"):
        start = 0
        while len(line) - start > _WIDTH:
            end = line.rfind(" ", start + 1, start + _WIDTH) + 1 or start + _WIDTH
            lines.append(line[start:end])
            start = end
        lines.append(line[start:])
    return lines
