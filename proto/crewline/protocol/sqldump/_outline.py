"""From a file to its statements, and from those to a short text that reads back the same."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from crewline.protocol.errors import FileInvalid
from crewline.protocol.limits import SCHEMA_BYTES
from crewline.protocol.sqldump._dialects import Dialect, detect
from crewline.protocol.sqldump._statements import statements
from crewline.protocol.sqldump._tokens import Lexer, Token
from crewline.protocol.sqldump._window import Window

# Inside quotes, this means that one is missing, and that rows would be taken for part of a table.
_NEXT_STATEMENT = re.compile(r"(?i);\s+(INSERT INTO|COPY|CREATE TABLE) ")
_RESTORE = "Write its schema as SQL with: pg_restore --schema-only -f schema.sql FILE"
_UNPACK = "Unpack it, and give the .sql file."
_NOT_SQL = {
    (b"PGDMP",): ("a pg_dump archive", _RESTORE),
    (b"toc.dat\0",): ("a pg_dump tar archive", _RESTORE),
    (b"SQLite format 3\0",): (
        "a SQLite database",
        "Write its schema with: sqlite3 FILE .schema > schema.sql",
    ),
    (b"\x1f\x8b",): ("a gzip file", "Unpack it with: gunzip --keep FILE"),
    (b"PK\3\4", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd"): ("a compressed file", _UNPACK),
    (b"\xff\xfe", b"\xfe\xff"): ("UTF-16 text", "Save it as UTF-8."),
}


@dataclass(frozen=True)
class Dump:
    source: str
    dialect: Dialect
    statements: list[list[Token]]


def read(file: Path) -> Dump:
    """Reads once, in bounded memory. Rows may be in any encoding; the rest must be UTF-8."""
    try:
        with file.open("rb") as content:
            for starts, (what, fix) in _NOT_SQL.items():
                if content.peek().startswith(starts):
                    raise FileInvalid(f"{file} is {what}, not SQL in UTF-8", suggested_fix=fix)
            with io.TextIOWrapper(content, "utf-8-sig", "surrogateescape") as text:
                return _split(text, str(file))
    except OSError as error:
        raise FileInvalid(f"cannot read {file}: {error.strerror}") from None


def parse(text: str, source: str) -> Dump:
    """Raises FileInvalid, which names `source` and the line."""
    return _split(io.StringIO(text, newline=None), source)


def outline(dump: Dump) -> str:
    """SQL that `parse` reads as the same dump, line numbers included."""
    return "".join(
        [f"-- dialect: {dump.dialect}\n", *(x for tokens in dump.statements for x in _written(tokens))]
    )


def _written(tokens: list[Token]) -> Iterator[str]:
    line = -1
    for token in tokens:
        yield " " if token.line == line else "\n" if token.line == line + 1 else f"\n--@line {token.line}\n"
        yield token.written
        line = token.line + token.written.count("\n")
    yield " ;"


def _without_connection(tokens: list[Token]) -> Iterator[Token]:
    """A MySQL FEDERATED table has `CONNECTION='mysql://user:password@host/...'` after its columns."""
    depth, named = 0, False
    for token in tokens:
        depth += (token.key == "(") - (token.key == ")")
        yield token._replace(value="", written="''") if named and token.kind == "string" else token
        named = (token.key == "CONNECTION" and depth == 0) or (named and token.key == "=")


def _split(stream: TextIO, source: str) -> Dump:
    window = Window(stream, source)
    if "\0" in window.text[:16]:
        raise FileInvalid(
            f"{source} is not SQL in UTF-8", suggested_fix="Give a plain SQL dump, saved as UTF-8."
        )
    dialect = detect(window.text)
    if dialect is None:
        raise FileInvalid(
            f"{source} is written for SQL Server", suggested_fix="Give a SQLite, PostgreSQL or MySQL dump."
        )
    kept, size = [], 0
    for tokens in statements(Lexer(window, dialect)):
        for token in tokens:
            if "\n" in token.value and (token.kind == "name" or _NEXT_STATEMENT.search(token.value)):
                raise window.refuse(token.line, "a quote that opens here runs on into other lines")
            try:
                size += len(token.written.encode()) + 1
            except UnicodeEncodeError:
                raise window.refuse(token.line, "this is not UTF-8 text", "Save it as UTF-8.") from None
        SCHEMA_BYTES.check(size, f"{source}, without its rows,")
        kept.append(list(_without_connection(tokens)))
    return Dump(source, dialect, kept)
