import gzip
import random
import re
from pathlib import Path

import pytest

from crewline.protocol import sqldump
from crewline.protocol.errors import FileInvalid, LimitExceeded
from crewline.protocol.sqldump import _window
from harness.schemas import read

DUMPS = sorted(Path(__file__).with_name("dumps").glob("*.sql"))
TRAPS = [
    *"';\"`\\\n\t$[]()#é",
    *("--", "/*", "*/", "$$", "\\.", "\n\\.\n", "/*!50001", "ROW", "x" * 700),
    *("\nCREATE TABLE ghost (a int);\n", "\nDELIMITER //\n", " END; "),
]


def rows(dialect, chance):
    values = [
        "ROW" + "".join(chance.choices(TRAPS, k=chance.randrange(8))) for _ in range(chance.randrange(1, 6))
    ]
    escaped = [x.replace("\\", "\\\\") for x in values]
    if dialect == "PostgreSQL" and chance.random() < 0.4:
        return "COPY t (a) FROM stdin;\n" + "".join(x.replace("\n", "\\n") + "\n" for x in escaped) + "\\.\n"
    if dialect == "MySQL" or (dialect == "PostgreSQL" and chance.random() < 0.3):
        prefix = "E" if dialect == "PostgreSQL" else chance.choice(["", "_binary "])
        quoted = [prefix + "'" + x.replace("'", chance.choice(["\\'", "''"])) + "'" for x in escaped]
    else:
        quoted = ["'" + x.replace("'", "''") + "'" for x in values]
    return (
        "INSERT INTO t VALUES " + chance.choice([",", ",\n"]).join(f"(-1.5,{x},NULL)" for x in quoted) + ";\n"
    )


@pytest.mark.parametrize("dialect", ["SQLite", "PostgreSQL", "MySQL"])
def test_no_row_hides_or_invents_a_table_wherever_a_read_ends(dialect, monkeypatch):
    for seed in range(150):
        chance, text, expected = random.Random(seed), f"-- dialect: {dialect}\n", []
        for n in range(8):
            expected.append((f"t{n}", text.count("\n") + 1))
            text += f"CREATE TABLE t{n} (a text DEFAULT ';');{chance.choice(' ' + chr(10))}{rows(dialect, chance)}"
        monkeypatch.setattr(_window, "CHUNK", chance.randrange(30, 3000))
        outline = sqldump.outline(sqldump.parse(text, "my.sql"))
        assert "ROW" not in outline, seed
        assert [(x[2].value, x[2].line) for x in sqldump.parse(outline, "").statements] == expected, seed


@pytest.mark.parametrize("file", DUMPS, ids=lambda x: x.stem)
def test_a_damaged_file_gives_a_checked_spec_or_a_refusal_and_never_a_row(file):
    pieces, outcomes = re.findall(r"\w+|\s+|.", file.read_text(encoding="utf-8")), set()
    for seed in range(20):
        chance, damaged = random.Random(seed), list(pieces)
        damaged[chance.randrange(len(pieces))] = chance.choice(["", "", chance.choice(pieces)])
        try:
            outline = sqldump.outline(sqldump.parse("".join(damaged), "my.sql"))
            assert "ROW-" not in outline, seed
            said, outcome = str(read(outline)), "read"
        except FileInvalid as error:
            said, outcome = str(error), "refused"
            assert said.startswith("my.sql"), seed
        assert "ROW" not in said, seed
        outcomes.add(outcome)
    assert outcomes == {"read", "refused"}


@pytest.mark.parametrize("file", DUMPS, ids=lambda x: x.stem)
def test_a_file_saved_on_windows_with_rows_in_another_encoding_reads_the_same(file, tmp_path):
    saved = file.read_bytes().replace(b"\n", b"\r\n").replace(b"ROW-TEXT", b"\xe9\xff\0")
    (tmp_path / "saved.sql").write_bytes(b"\xef\xbb\xbf" + saved)
    dump = sqldump.read(tmp_path / "saved.sql")
    assert dump.dialect.lower() == file.stem
    assert (
        dump.statements
        == sqldump.read(file).statements
        == sqldump.parse(sqldump.outline(dump), "").statements
    )


@pytest.mark.parametrize(
    ("dialect", "routine"),
    [
        (
            "SQLite",
            "CREATE TRIGGER r AFTER INSERT ON t BEGIN SELECT CASE WHEN new.begin THEN 1 END; SELECT 1; END;",
        ),
        ("MySQL", "CREATE PROCEDURE r() BEGIN IF 1 THEN BEGIN CREATE TABLE g (a int); END; END IF; END;"),
        ("MySQL", "USE shop\nCREATE TRIGGER r BEFORE INSERT ON t FOR EACH ROW SET new.a = 1;"),
        ("PostgreSQL", "CREATE RULE r AS ON INSERT TO t DO (DELETE FROM t; NOTIFY t);"),
        ("PostgreSQL", "COMMENT ON CONSTRAINT c ON t IS 'x'; CREATE OR REPLACE VIEW s.r AS SELECT ';';"),
    ],
)
def test_a_routine_is_cut_to_its_name(dialect, routine):
    dump = sqldump.parse(f"-- dialect: {dialect}\n{routine} CREATE TABLE t (a int)", "")
    assert [x[2].value for x in dump.statements if x[0].key == "CREATE"] == ["r", "t"]
    assert len(dump.statements[-2]) == 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PGDMP\x01\x0e", "pg_restore"),
        (gzip.compress(b"CREATE TABLE t (a);", mtime=0), "gunzip"),
        (b"SQLite format 3\0", "sqlite3 FILE .schema"),
        ("CREATE TABLE t (a);".encode("utf-16"), "Save it as UTF-8"),
        (b"CREATE TABLE [dbo].[t] (a int)\nGO\n", "SQL Server"),
        (b"\nCREATE TABLE caf\xe9 (a);", "my.sql:2: this is not UTF-8"),
        (b"\nCREATE TABEL user (a);", "my.sql:2: cannot tell"),
        (b"\nROW,1,2", "my.sql:2: this is not the start"),
        (b"\nINSERT INTO t VALUES ('ROW", "my.sql:2: a quote that opens here is never closed"),
        (b"\nINSERT INTO t VALUES ('ROW\\'s'), ('ROW\\'s');", "-- dialect: MySQL"),
        (b"\nCOPY t FROM stdin;\nROW\n", "my.sql:2: the rows of this COPY have no end"),
        (b"CREATE TABLE t (a DEFAULT 'x);\nINSERT INTO t VALUES (\"ROW\"); -- it's", "my.sql:1: a quote"),
        (b"\n/* CREATE TABLE t (a);", "my.sql:2: this comment is never closed"),
        (b"INSERT INTO t VALUES ('ROW') CREATE TABLE b (a);", "my.sql:1: the statement from line 1 has no ;"),
        (
            b"CREATE TABLE t (a)\nINSERT INTO t VALUES ('ROW');",
            "my.sql:2: the statement from line 1 has no ;",
        ),
        (
            b"CREATE TRIGGER r AFTER INSERT ON t BEGIN SELECT 1;\nCREATE TABLE b (a);",
            "this trigger has no end",
        ),
    ],
)
def test_a_refusal_says_where_or_what_to_do_and_quotes_no_row(tmp_path, content, message):
    (tmp_path / "my.sql").write_bytes(content)
    with pytest.raises(FileInvalid) as caught:
        sqldump.read(tmp_path / "my.sql")
    said = f"{caught.value} {caught.value.suggested_fix}".replace(str(tmp_path), "")
    assert message in said and "ROW" not in said


def test_rows_have_no_limit_and_the_rest_has_one():
    text = "'" + "x" * 3_000_000 + "'"
    assert len(sqldump.parse(f"INSERT INTO t VALUES ({text}); CREATE TABLE t (a);", "").statements) == 1
    with pytest.raises(LimitExceeded, match="SQL schema size"):
        sqldump.parse(f"CREATE TABLE t (a DEFAULT {text});", "")


def test_the_password_of_a_federated_table_is_not_kept():
    table = "CREATE TABLE `t` (`connection` int) ENGINE=FEDERATED CONNECTION='mysql://ada:hunter2@db/shop/t';"
    outline = sqldump.outline(sqldump.parse(table, "shop.sql"))
    assert "`connection` int" in outline and "hunter2" not in outline
