"""What a watcher is left with of the texts that an attempt streams."""

from __future__ import annotations

from crewline.v1.agent_pb2 import TextPiece


class StreamedTexts:
    def __init__(self) -> None:
        self._pieces: dict[str, list[str]] = {}
        self._ended: dict[str, str] = {}

    def add(self, piece: TextPiece) -> list[str]:
        """Returns the texts that have ended and have not been discarded."""
        if piece.first or piece.discarded:
            self._pieces.pop(piece.id, None)
            self._ended.pop(piece.id, None)
        self._pieces.setdefault(piece.id, []).append(piece.text)
        if piece.last:
            self._ended[piece.id] = "".join(self._pieces.pop(piece.id))
        return list(self._ended.values())
