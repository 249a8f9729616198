import pytest

from harness.schemas import read, settings

PG, MY, LITE = "PostgreSQL", "MySQL", "SQLite"


def column(dialect, definition):
    spec, report = read(f"CREATE TABLE t (id int PRIMARY KEY, {definition});", dialect)
    return spec, report.not_built


@pytest.mark.parametrize(
    ("dialect", "definition", "expected"),
    [
        (PG, "smallint", {"type": "integer", "min": -32768, "max": 32767}),
        (PG, "bigint DEFAULT '-5'::integer", {"type": "integer", "default": -5}),
        (PG, "character varying", {"type": "string", "max_length": 100_000}),
        (PG, "varchar(5000) DEFAULT NULL::character varying", {"type": "text", "max_length": 5000}),
        (PG, "timestamp(6) without time zone", {"type": "datetime", "timezone": False}),
        (PG, "timestamptz DEFAULT timezone('utc'::text, now())", {"type": "datetime", "default": "now"}),
        (
            PG,
            "timestamptz DEFAULT '2020-01-02 03:04:05+00'",
            {"type": "datetime", "default": "2020-01-02T03:04:05"},
        ),
        (
            PG,
            "date DEFAULT ('now'::text)::date NOT NULL",
            {"type": "date", "default": "today", "required": True},
        ),
        (PG, "time DEFAULT '09:00'", {"type": "time", "default": "09:00:00"}),
        (PG, "bool DEFAULT 'f'", {"type": "boolean", "nullable": True, "default": False}),
        (PG, "numeric(5) CHECK (c >= (1)::numeric)", {"type": "decimal", "digits": 5, "places": 0, "min": 1}),
        (PG, "real CHECK (c IS NULL OR (0 <= c AND c <= 0.5))", {"type": "float", "min": 0, "max": 0.5}),
        (PG, "int8 CHECK (c BETWEEN -3 AND 3 AND c < 3)", {"type": "integer", "min": -3, "max": 2}),
        (PG, "int8 CHECK (c > 0.5)", {"type": "integer", "min": 1}),
        (PG, "int8 CHECK (c = ANY (ARRAY[1, 2, 3]))", {"type": "integer", "min": 1, "max": 3}),
        (PG, "text CHECK (c = 'a' OR c = 'c')", {"type": "choice", "choices": ["a", "c"]}),
        (MY, "char(1) CHECK (`c` in (_utf8mb4'M',_utf8mb4'F'))", {"type": "choice", "choices": ["M", "F"]}),
        (MY, "longtext COLLATE utf8mb4_bin CHECK (json_valid(`c`))", {"type": "json"}),
        (MY, "mediumint(8) unsigned zerofill", {"type": "integer", "min": 0, "max": 2**24 - 1}),
        (MY, 'varchar(9) BINARY DEFAULT "a\\"b"', {"type": "string", "max_length": 9, "default": 'a"b'}),
        (MY, "decimal", {"type": "decimal", "digits": 10, "places": 0}),
        (MY, "int AS ((`id` + 1) * 2) VIRTUAL", {"type": "integer", "compute": "( id + 1 ) * 2"}),
        (MY, "char", {"type": "string", "max_length": 1}),
        (MY, "char(36) DEFAULT (uuid())", {"type": "uuid", "default": "random"}),
        (LITE, "tinyint(1) NOT NULL", {"type": "boolean", "required": True}),
        (PG, "inet", {"type": "string", "max_length": 50}),
        (MY, "binary(16)", {"type": "binary"}),
        (LITE, "", {"type": "string", "max_length": 100_000}),
        (LITE, "UNSIGNED BIG INT", {"type": "integer", "min": 0}),
        (LITE, "BLOB SUB_TYPE TEXT", {"type": "string", "max_length": 100_000}),
        (
            LITE,
            'text CHECK (c IN ("a", "b")) DEFAULT "a"',
            {"type": "choice", "choices": ["a", "b"], "default": "a"},
        ),
        (LITE, "text CHECK ((JSON_VALID(c) OR c IS NULL))", {"type": "json"}),
        (LITE, "text DEFAULT CURRENT_TIMESTAMP", {"type": "datetime", "timezone": False, "default": "now"}),
    ],
)
def test_a_column_keeps_its_type_and_rules(dialect, definition, expected):
    spec, lost = column(dialect, f"c {definition}")
    assert (settings(spec, "t", "c"), lost) == (expected, [])


@pytest.mark.parametrize(
    ("definition", "said", "expected"),
    [
        ("text[]", "cannot hold: t.c (text[])", None),
        ("interval day to second", "cannot hold: t.c (interval day to second)", None),
        ("public.geometry(Point,4326)", "cannot hold: t.c (geometry)", None),
        ("int GENERATED ALWAYS AS (d + 1) STORED, d int", "generated columns: t.c", None),
        ("int GENERATED ALWAYS AS (id / 2) STORED", "generated columns: t.c", None),
        ("date DEFAULT now() + interval '1 day' NOT NULL", "defaults", {"type": "date", "required": True}),
        ("int8 DEFAULT 1 + 2", "defaults", {"type": "integer"}),
        ("int8 DEFAULT 0 CHECK (c > 0)", "defaults", {"type": "integer", "min": 1}),
        ("int8 CHECK (c > 5 OR c < 0)", "t (line 2)", {"type": "integer"}),
        ("int8 CHECK (c > 5 OR id IS NULL)", "t (line 2)", {"type": "integer"}),
        ("int8 CHECK (NOT (c > 5))", "t (line 2)", {"type": "integer"}),
        ("int8 CHECK (c - 1 > 5)", "t (line 2)", {"type": "integer"}),
        ("int8 CHECK (c NOT BETWEEN 1 AND 5)", "t (line 2)", {"type": "integer"}),
        ("int8 CHECK (c % 2 = 0 AND c >= 2)", "t (line 2)", {"type": "integer", "min": 2}),
        ("int8 CHECK (c IN (1, 5))", "t (line 2)", {"type": "integer", "min": 1, "max": 5}),
        ("float8 CHECK (c > 0)", "t (line 2)", {"type": "float", "min": 0}),
        ("bigserial", "numbering", {"type": "integer", "required": True}),
        ("numeric(65, 30)", "fewer digits", {"type": "decimal", "digits": 38, "places": 18}),
    ],
)
def test_what_cannot_be_said_is_listed_and_never_guessed(definition, said, expected):
    spec, lost = column("PostgreSQL", f"c {definition}")
    assert len(lost) == 1 and said in lost[0]
    assert (settings(spec, "t", "c") if "c" in spec.entities["t"].fields else None) == expected


def test_a_required_timestamp_that_a_framework_fills_starts_as_now():
    spec, _ = column(LITE, "created_at datetime NOT NULL, due_at datetime NOT NULL, updated_at datetime")
    assert [x.default for x in spec.entities["t"].fields.values()] == [None, "now", None, None]


@pytest.mark.parametrize(
    ("definition", "allowed", "gaps"),
    [
        ("c text NOT NULL", True, 0),
        ("c varchar(9) NOT NULL DEFAULT ''", True, 0),
        ("c text NOT NULL CHECK (length(c) < 9)", True, 0),
        ("c text", False, 0),
        ("c inet NOT NULL", False, 0),
        ("password text NOT NULL", False, 0),
        ("c text NOT NULL CHECK (c <> ''::text)", False, 0),
        ("c text NOT NULL CHECK (length(btrim(c)) > 0)", False, 0),
        ("c text NOT NULL CHECK (c <> 'x' AND length(c) > 2)", False, 1),
    ],
)
def test_required_text_may_be_empty_where_the_database_allows_it(definition, allowed, gaps):
    spec, lost = column(PG, definition)
    assert (spec.entities["t"].fields[definition.split()[0]].allow_empty, len(lost)) == (allowed, gaps)
