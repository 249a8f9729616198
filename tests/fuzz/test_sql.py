import sqlite3
from contextlib import closing
from unittest.mock import patch

from hypothesis import strategies as st

from crewline.protocol import sqldump
from crewline.protocol.errors import FileInvalid
from crewline.protocol.sqldump import _window
from harness.fuzzing import fuzz, soup

SIGNS = [*"';\"`[]()\\$#-*/. \n", "--", "/*", "*/", "$$", "''", "é", " END", " BEGIN "]
WORDS = [
    *(
        "CREATE TABLE t ",
        "CREATE TABLE t (a ",
        "INSERT INTO t VALUES (",
        "CREATE VIEW ",
        "CREATE TRIGGER r ",
        ");\n",
    ),
    *(
        "COPY t FROM stdin;\n",
        "\n\\.\n",
        "DELIMITER ",
        "USE ",
        "SET search_path ",
        "DO ",
        "AS ",
        "E'",
        "/*!50001 ",
    ),
    *(
        "SET standard_conforming_strings = off;",
        "DROP EVENT ",
        "1e",
        "1.",
        "-- @line 7\n",
        "--@line 7\n",
        "\\i ",
    ),
    *("x" * 399, " " * 1020, "'" + "y" * 1100 + "'", "-- " + "z" * 1100 + "\n", "/*" + "*" * 1021, "$q$"),
]
INSIDE = soup(SIGNS, 5).map(lambda text: text.replace("\0", "").replace("\r", ""))
STRINGS = INSIDE.map(lambda text: "'" + text.replace("'", "''") + "'")
NAMES = st.builds(
    lambda quotes, text: (
        quotes[0] + text.replace("\n", "").replace(quotes[1], quotes[2:]) + "{n}" + quotes[1]
    ),
    st.sampled_from(['""""', "````", "[]"]),
    INSIDE,
)
GAPS = st.one_of(
    st.sampled_from([" ", "\n", " " * 1020]),
    INSIDE.map(lambda text: "--" + text.replace("\n", "") + "\n"),
    INSIDE.map(lambda text: "/*" + text.replace("*/", "* /") + "*/"),
)
STATEMENTS = st.builds(
    lambda form, name, text, gap: form.replace("~", "{gap}").format(name=name, text=text, gap=gap),
    st.sampled_from(
        [
            "~CREATE~TABLE~{name}~(a DEFAULT~{text})~;",
            "CREATE TABLE {name} (a CHECK (a <> {text}));~",
            "INSERT INTO t VALUES ({text});",
            "INSERT INTO t VALUES (-1),~({text}~)~;~",
            "CREATE VIEW {name} AS SELECT~{text};",
            "CREATE TRIGGER {name} AFTER DELETE ON t BEGIN~SELECT CASE WHEN 1 THEN {text} END;~END~;",
        ]
    ),
    NAMES,
    STRINGS,
    GAPS,
)


def split(text, chunk=_window.CHUNK):
    with patch.object(_window, "CHUNK", chunk):
        try:
            return sqldump.parse(text, "my.sql")
        except FileInvalid as error:
            return error.message


@fuzz(40, st.lists(STATEMENTS, max_size=5), st.integers(30, 1500))
def test_a_script_defines_what_sqlite_itself_makes_of_it(statements, chunk):
    script = "-- dialect: SQLite\nCREATE TABLE t (a);"
    script += "".join(text.replace("{n}", str(n)) for n, text in enumerate(statements))
    with closing(sqlite3.connect(":memory:")) as database:
        database.executescript(script)
        made = database.execute("SELECT upper(type), name FROM sqlite_master ORDER BY rowid").fetchall()
    dump = split(script, chunk)
    assert not isinstance(dump, str), dump
    assert split(sqldump.outline(dump)) == dump
    assert [(tokens[1].key, tokens[2].value) for tokens in dump.statements] == made


@fuzz(
    100,
    st.sampled_from(["SQLite", "PostgreSQL", "MySQL"]),
    st.sampled_from(WORDS[:11]),
    soup(SIGNS + WORDS),
    st.integers(30, 1500),
)
def test_any_text_reads_the_same_in_chunks_of_any_size_and_from_its_outline(dialect, start, rest, chunk):
    text = f"-- dialect: {dialect}\n{start}{rest}"
    dump = split(text)
    assert split(text, chunk) == dump
    if not isinstance(dump, str):
        assert split(sqldump.outline(dump)) == dump
