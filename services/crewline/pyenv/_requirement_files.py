"""pip's requirements format. It is read here and never handed to uv, which would obey every option in it."""

from __future__ import annotations

import posixpath
import re

from crewline.protocol.errors import SkillError

from ._files import Files, broken, unsupported
from ._listings import Kind, Listing

PATTERNS = ("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in")
PATTERNS_BELOW = ("test*/*requirements*.txt", "docs/*requirements*.txt")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_ITSELF = re.compile(r"(?:file:)?\./?\s*(?:\[(.*)\])?")
_PLACE = re.compile(r"[./]|[\w+]+://|file:")
_HASH = re.compile(r"--hash[= ](\w+:\w+)")
_PINNED = re.compile(r"(\w[\w.-]*)(?:\[[\w,. -]*\])?\s*(==\s*\w[\w.!+]*)\s*(;[\w .,'\"()<>=!~*+-]+)?")
_INDEXES = {"-i": "UV_DEFAULT_INDEX", "--index-url": "UV_DEFAULT_INDEX", "--extra-index-url": "UV_INDEX"}
_ELSEWHERE = (*_INDEXES, "-f", "--find-links", "--no-index")


def read_file(files: Files, name: str, kind: Kind = "file") -> Listing:
    reader = _Reader(files, Listing(kind, "", name))
    reader.include(name, constraints=False)
    return reader.listing


def read_lines(files: Files, listing: Listing, text: str) -> Listing:
    """Fill `listing` from lines of this format that stand in another file, such as tox's `deps`."""
    _Reader(files, listing).read(text, listing.file, constraints=False)
    return listing


class _Reader:
    def __init__(self, files: Files, listing: Listing) -> None:
        self.files = files
        self.listing = listing
        self.seen: set[tuple[str, bool]] = set()

    def include(self, name: str, constraints: bool) -> None:
        if (key := (posixpath.normpath(name), constraints)) not in self.seen:
            self.seen.add(key)
            try:
                self.read(self.files.text(key[0]), key[0], constraints)
            except SkillError as error:
                self.listing.faults.append(error)
            except RecursionError:
                self.listing.faults.append(broken(f"{name} is included too deeply."))

    def read(self, text: str, file: str, constraints: bool) -> None:
        lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
        for line in filter(None, "\n".join(lines).replace("\\\n", " ").splitlines()):
            if option := _OPTION.fullmatch(line):
                self._option(option[1], option[2].strip("\"'"), file, constraints)
            else:
                self._requirement(line, file, constraints)

    def _option(self, option: str, value: str, file: str, constraints: bool) -> None:
        if option in _ELSEWHERE:
            self.listing.places.append(value)
        if option in ("-r", "--requirement", "-c", "--constraint"):
            name = posixpath.join(posixpath.dirname(file), value)
            self.include(name, constraints or option in ("-c", "--constraint"))
        elif option in ("-e", "--editable"):
            self._requirement(value, file, constraints)
        elif option in _INDEXES and re.fullmatch(r"https?://[^\s$]+", value):
            before = self.listing.indexes.get("UV_INDEX", "") if option == "--extra-index-url" else ""
            self.listing.indexes[_INDEXES[option]] = f"{before} {value}".strip()
        elif option in _ELSEWHERE:
            # To go on would fetch its private names from a public index.
            self.listing.faults.append(unsupported(f"{file} takes packages from elsewhere with {option}"))

    def _requirement(self, line: str, file: str, constraints: bool) -> None:
        hashes, line = _HASH.findall(line), re.split(r"\s--", line)[0].strip()
        if itself := _ITSELF.fullmatch(line):
            self.listing.extras += re.findall(r"[\w.-]+", itself[1] or "")
        elif _PLACE.match(line):
            self.listing.faults.append(unsupported(f"{file} names a local path, an address or a repository"))
        elif constraints:
            self.listing.constraints.append(re.sub(r"\[.*?\]", "", line, count=1))
        else:
            self.listing.lines.append((file, line))
        if hashes and (pin := _PINNED.fullmatch(line)):
            self.listing.pins.append(" --hash=".join([f"{pin[1]}{pin[2]} {pin[3] or ''}".strip(), *hashes]))
