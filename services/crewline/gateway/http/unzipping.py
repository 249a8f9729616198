"""Reads an uploaded zip as a snapshot's files. Nothing is unpacked onto the disk."""

from __future__ import annotations

import posixpath
import stat
import unicodedata
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import IO, Any, cast

from crewline.files import folders
from crewline.gateway.http.zipping import OWN_COMMENT
from crewline.protocol import limits, snapshots
from crewline.protocol.errors import ParameterInvalid
from crewline.protocol.snapshots import Entry
from crewline.v1.values_pb2 import FileChunk

_FINDER_FOLDER = "__MACOSX"
_LEFT_OUT = {*snapshots.NEVER_UPLOADED, _FINDER_FOLDER, ".DS_Store"}
_MADE_ON_UNIX = 3
_ENCRYPTED = 1
_MAX_LINK_BYTES = 4096
_MAX_INDEX_BYTES = 64 * limits.MIB
# Besides its files, a zip lists folders and what is left out.
_MAX_ENTRIES = 3 * limits.SNAPSHOT_FILES.value
_ENTRY_MARK = b"PK\x01\x02"
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, OverflowError, ValueError, NotImplementedError)


class _IndexGuard:
    """A file that refuses a huge index. zipfile reads the index at once, and makes an object of each entry."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self.is_reading_index = True

    def __getattr__(self, name: str) -> Any:
        return getattr(self._file, name)

    def read(self, size: int = -1) -> bytes:
        data = self._file.read(min(size, _MAX_INDEX_BYTES))
        if self.is_reading_index and (size > _MAX_INDEX_BYTES or data.count(_ENTRY_MARK) > _MAX_ENTRIES):
            raise limits.SNAPSHOT_FILES.exceeded("the zip")
        return data


class UploadedZip:
    """Making one checks the names and sizes in the index. zipfile never reads past a size that is given there.

    If all is in one folder, as when a folder is compressed, the files are taken from inside it.
    """

    def __init__(self, file: IO[bytes], *, keep_folder: bool = False) -> None:
        guard = _IndexGuard(file)
        with _naming_damage():
            # Finder and Info-ZIP write names in UTF-8 without saying so.
            self._zip = zipfile.ZipFile(cast(IO[bytes], guard), metadata_encoding="utf-8")
        guard.is_reading_index = False
        members = _by_path(self._zip.infolist())
        if self._zip.comment != OWN_COMMENT:
            members = _without_clutter(members)
            members = members if keep_folder else _inside_only_folder(members)
        self._private_folders = {
            path for path, x in members.items() if path.endswith("/") and _lacks(x, stat.S_IXOTH)
        }
        self._files = {path: x for path, x in members.items() if not path.endswith("/")}
        if not self._files:
            raise ParameterInvalid("the zip has no files")
        for path, member in self._files.items():
            _check_member(path, member)
        snapshots.check_totals(len(self._files), sum(x.file_size for x in self._files.values()))

    def chunks(self) -> Iterator[FileChunk]:
        for path, member in self._files.items():
            with _naming_damage(), self._zip.open(member) as content:
                if stat.S_ISLNK(_mode(member)):
                    target = posixpath.normpath(content.read(_MAX_LINK_BYTES).decode())
                    yield FileChunk(path=path, link_target=target)
                else:
                    yield from chunks_of(path, self._entry(path, member), content)

    def _entry(self, path: str, member: zipfile.ZipInfo) -> Entry:
        entry = Entry(executable=bool(_mode(member) & stat.S_IXUSR), private=_lacks(member, stat.S_IROTH))
        if not self._private_folders:
            return entry
        above = enumerate(_folders_above(path), 1)
        return replace(entry, private_folders=tuple(n for n, x in above if x in self._private_folders))


def chunks_of(path: str, entry: Entry, content: IO[bytes]) -> Iterator[FileChunk]:
    offset, data = 0, content.read(limits.CHUNK_BYTES)
    while following := content.read(limits.CHUNK_BYTES):
        yield folders.chunk_of(path, entry, data, offset, more=True)
        offset, data = offset + len(data), following
    yield folders.chunk_of(path, entry, data, offset, more=False)


@contextmanager
def _naming_damage() -> Iterator[None]:
    try:
        yield
    except UnicodeDecodeError as error:
        raise ParameterInvalid(
            f"the name {error.object[:200].decode(errors='replace')!r} in the zip is not UTF-8, and the zip "
            "does not say which code page it is in",
            suggested_fix="Rename the file, or make the zip with `git archive` or another tool that writes UTF-8.",
        ) from None
    except _DAMAGE as error:
        raise ParameterInvalid(f"this is not a zip, or it is damaged or cut short: {error}") from None


def _by_path(members: list[zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    """A folder's path ends in a slash."""
    is_from_finder = any(x.filename.startswith(f"{_FINDER_FOLDER}/") for x in members)
    found = {}
    for member in members:
        path = member.filename
        if member.create_system != _MADE_ON_UNIX:
            # PowerShell 5 separates folders with backslashes.
            path = path.replace("\\", "/")
        if is_from_finder:
            # Finder writes "é" as "e" and an accent, which on Linux is another name.
            path = unicodedata.normalize("NFC", path)
        if (path := path.removeprefix("./")) in ("", "/"):
            continue
        snapshots.check_path(path.removesuffix("/"))
        if path in found and not path.endswith("/"):
            raise ParameterInvalid(f"the zip has two files named {path!r}")
        found[path] = member
    return found


def _without_clutter(members: dict[str, zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    environments = {x.removesuffix("pyvenv.cfg") for x in members if x.endswith("/pyvenv.cfg")}
    return {
        path: member
        for path, member in members.items()
        if _LEFT_OUT.isdisjoint(path.split("/"))
        and not (environments and environments.intersection(_folders_above(path)))
    }


def _inside_only_folder(members: dict[str, zipfile.ZipInfo]) -> dict[str, zipfile.ZipInfo]:
    folder = f"{next(iter(members), '').partition('/')[0]}/"
    if not all(path.startswith(folder) for path in members):
        return members
    return {path.removeprefix(folder): x for path, x in members.items() if path != folder}


def _folders_above(path: str) -> Iterator[str]:
    end = 0
    while end := path.find("/", end) + 1:
        yield path[:end]


def _check_member(path: str, member: zipfile.ZipInfo) -> None:
    limits.FILE_SIZE.check(member.file_size, path)
    if member.flag_bits & _ENCRYPTED:
        raise ParameterInvalid(f"{path} is encrypted", suggested_fix="Make the zip without a password.")
    # zipfile puts no bound on the memory that its other methods take.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ParameterInvalid(
            f"{path} is compressed with another method than Deflate",
            suggested_fix="Make the zip with the standard method, Deflate.",
        )


def _mode(member: zipfile.ZipInfo) -> int:
    """0 if the zip does not record one."""
    return member.external_attr >> 16 if member.create_system == _MADE_ON_UNIX else 0


def _lacks(member: zipfile.ZipInfo, permission: int) -> bool:
    return bool(stat.S_IMODE(_mode(member))) and not _mode(member) & permission
