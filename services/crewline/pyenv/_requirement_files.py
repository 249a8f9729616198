"""pip's requirements format. It is read here and never handed to uv, which would obey every option in it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from crewline.protocol.errors import SkillError

from . import _origins
from ._files import Files, broken, unsupported
from ._listings import Kind, Listing
from ._tables import INDEX_ADDRESS

PATTERNS = ("*requirements*.txt", "*requirements*.in", "requirements/*.txt", "requirements/*.in")
PATTERNS_BELOW = ("test*/*requirements*.txt", "docs/*requirements*.txt")
_OPTION = re.compile(r"(--[\w-]+|-\w)[\s=]*(.*)")
_ITSELF = re.compile(r"(?:file:)?\./?\s*(?:\[(.*)\])?")
_PLACE = re.compile(r"[./]|[\w+]+://|file:|git[@+]|\{root:uri|[\w.-]+/|[\w.+-]+\.whl\b")
_PLACE_PARTS = re.compile(r"(.*?)(\[[\w,. -]*\])?(\s*;.*)?")
_EGG = re.compile(r"[#&]egg=(\w[\w.-]*)[^&]*")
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
    _Reader(files, listing, holder=listing.file).read(text, listing.file, constraints=False)
    return listing


def read_setup_cfg(files: Files) -> Iterator[Listing]:
    sections = files.ini("setup.cfg")
    options = {key.replace("-", "_"): value for key, value in sections.get("options", {}).items()}
    yield _cfg_listing(files, Listing("runtime", "", "setup.cfg"), options.get("install_requires", ""))
    for name, text in sections.get("options.extras_require", {}).items():
        yield _cfg_listing(files, Listing("extra", name, "setup.cfg"), text)


def _cfg_listing(files: Files, listing: Listing, text: str) -> Listing:
    if not text.startswith("file:"):
        return read_lines(files, listing, text)
    for name in text.removeprefix("file:").split(","):
        part = read_file(files, name.strip())
        listing.lines += part.lines
        listing.faults += part.faults
    return listing


class _Reader:
    """Fills a listing from lines in pip's format, following `-r` and `-c`. `holder` is the file that embeds them."""

    def __init__(self, files: Files, listing: Listing, holder: str = "") -> None:
        self.files = files
        self.listing = listing
        self.holder = holder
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

    def _beside(self, file: str, path: str) -> str:
        """Paths in a requirements file start at its folder. Those in other files start at the project's."""
        return posixpath.join(posixpath.dirname(file), path) if file != self.holder else path

    def _option(self, option: str, value: str, file: str, constraints: bool) -> None:
        if option in _ELSEWHERE:
            self.listing.places.append(value)
        if option in ("-r", "--requirement", "-c", "--constraint"):
            self.include(self._beside(file, value), constraints or option in ("-c", "--constraint"))
        elif option in ("-e", "--editable"):
            is_folder = "@" not in value and not _PLACE.match(value)
            self._requirement(f"./{value}" if is_folder else value, file, constraints)
        elif option in _INDEXES and re.fullmatch(INDEX_ADDRESS, value):
            before = self.listing.indexes.get("UV_INDEX", "") if option == "--extra-index-url" else ""
            self.listing.indexes[_INDEXES[option]] = f"{before} {value}".strip()
        elif option in _ELSEWHERE:
            # To go on would fetch its private names from a public index.
            self.listing.faults.append(unsupported(f"{file} takes packages from elsewhere with {option}"))

    def _requirement(self, line: str, file: str, constraints: bool) -> None:
        hashes, line = _HASH.findall(line), re.split(r"\s--", line)[0].strip()
        if itself := _ITSELF.fullmatch(line):
            self.listing.extras += re.findall(r"[\w.-]+", itself[1] or "")
            self.listing.has_project = True
        elif _PLACE.match(line):
            if not constraints:
                self._place(line, file)
        elif constraints:
            self.listing.constraints.append(re.sub(r"\[.*?\]", "", line, count=1))
        else:
            self.listing.lines.append((file, line))
        if hashes and (pin := _PINNED.fullmatch(line)):
            self.listing.pins.append(" --hash=".join([f"{pin[1]}{pin[2]} {pin[3] or ''}".strip(), *hashes]))

    def _is_project(self, folder: str) -> bool:
        return self.files.has(f"{folder}/pyproject.toml") or self.files.has(f"{folder}/setup.py")

    def _place(self, line: str, file: str) -> None:
        """A path or an address with no name before it."""
        parts = _PLACE_PARTS.fullmatch(line)
        assert parts
        address, extras, marker = parts.groups("")
        egg = _EGG.search(address)
        address = re.sub(r"^([^#]*)&(?=subdirectory=)", r"\1#", _EGG.sub("", address))
        if (path := _origins.path_in(address)) is not None:
            # pip reads a path from where it is run, which for a list in a subfolder may be that folder.
            beside = posixpath.normpath(self._beside(file, path))
            if not self._is_project(path) and self._is_project(beside):
                path = beside
            name, address = _origins.name_at(self.files, path), _origins.folder_address(path)
            self.listing.lines.append(
                (file, f"{egg[1] if egg else name}{extras} @ {address} {marker}".strip())
            )
        elif egg:
            self.listing.lines.append((file, f"{egg[1]}{extras} @ {address} {marker}".strip()))
        else:
            self.listing.addresses.append(address)
