import re
from decimal import Decimal
from pathlib import Path

import pytest

from crewline.agents.shared.spec import dump_spec, formulas, parse_spec, tables_of
from crewline.agents.shared.spec.formulas import Operation, Own, Total
from crewline.agents.shared.spec.tables import creation_order
from crewline.protocol.errors import FileInvalid


def tables(*entities):
    spec = parse_spec("name: Test\nentities:\n" + "".join(f"  {line}\n" for line in entities), "my.yaml")
    assert parse_spec(dump_spec(spec), "again.yaml") == spec
    return {table.name: table for table in tables_of(spec)}


def test_lines_links_copies_and_totals_of_the_manuals_example():
    manual = (Path(__file__).parents[2] / "docs/crew/spec.md").read_text(encoding="utf-8")
    found = tables(manual.partition("entities:\n  ")[2].partition("```")[0])
    assert [(x.name, x.table, x.link.columns) for x in found["rentals"].lines] == [
        ("rental_lines", "rental_lines", ("rental_id",))
    ]
    assert found["rentals"].column("total").formula == Total("rental_lines", "amount")
    assert found["rental_lines"].column("rate").copied == ("boat", "daily_rate")
    assert [x.name for x in found["boat_tags"].primary_key] == ["boat_id", "tag_id"]
    assert [(x.name, x.other.table) for side in ("boats", "tags") for x in found[side].many] == [
        ("tags", "tags"),
        ("boats", "boats"),
    ]


def test_keys_keep_their_names_in_the_database_and_references_take_their_type():
    found = tables(
        "Shelf: {table: The Shelves, primary_key: [Room, 'No'], fields: {Room: {column: Room}, 'No': integer}}",
        "Owner: {primary_key: [code], fields: {code: {max_length: 5}}}",
        "Box: {fields: {r: string, n: integer, owner: {to: Owner}}, rules: [{reference: [r, n], to: Shelf}]}",
    )
    assert (found["shelves"].sql_name, [x.sql_name for x in found["shelves"].primary_key]) == (
        "The Shelves",
        ["Room", "no"],
    )
    assert [(x.attribute, x.columns, x.targets) for x in found["boxes"].links] == [
        ("owner", ("owner_id",), ("code",)),
        ("shelf", ("r", "n"), ("room", "no")),
    ]
    assert found["boxes"].column("owner_id").value.length == 5


def test_only_the_required_references_within_a_cycle_are_deferred():
    found = tables(
        "store: {fields: {boss: {to: person, required: true}, town: {to: town, required: true}}}",
        "person: {fields: {store: {to: store, required: true}, friends: {many: person}}}",
        "town: {fields: {mayor: {to: person}}}",
    )
    assert [x.attribute for table in found.values() for x in table.links if x.deferred] == ["boss", "store"]
    order = [table.name for table in creation_order(list(found.values()))]
    assert order.index("towns") < order.index("stores")
    assert [x.name for x in found["people"].many] == ["friends", "people"]


def test_a_formula_takes_any_names_and_exact_numbers():
    assert formulas.parse("[Unit Price] * 0.10 - SUM(строка2.class)") == Operation(
        "-", Operation("*", Own("Unit Price"), Decimal("0.10")), Total("строка2", "class")
    )


@pytest.mark.parametrize(
    ("entity", "message"),
    [
        ("{fields: {x: {compute: x + 1}}}", "computed from itself (b.x -> b.x)"),
        ("{fields: {x: {compute: 4 / 2}}}", "division is not exact"),
        ("{fields: {x: {compute: 2 ** 9}}}", "a formula has"),
        ("{fields: {x: {compute: unit price}}}", "in [ ]"),
        ("{fields: {x: {compute: sum(a.price)}}}", "exactly one reference to b"),
        ("{fields: {y: float, x: {compute: y}}}", "is of type float"),
        ("{fields: {x: {compute: '1', required: true}}}", "does not go with"),
        ("{fields: {a: {to: a}, x: {copy_from: a.pin}}}", "never served"),
        ("{fields: {a: {to: a}, x: {copy_from: a.price}}}", "the same type"),
        ("{fields: {a: {to: a}, x: {type: money, copy_from: a.prise}}}", "did you mean 'price'"),
        ("{fields: {x: {choices: [p, q], transitions: {p: [r]}}}}", "not a choice"),
        ("{fields: {a: {to: a, to_field: price}}}", "unique there"),
        ("{fields: {a: {to: a, default: one}}}", "not a value of a.id"),
        ("{primary_key: [b], fields: {b: {to: b}}}", "never reach a field"),
        ("{primary_key: [], fields: {x: string}}", "only an `internal` table"),
        ("{fields: {x: {type: integer, auto: true}}}", "must be the whole key"),
        ("{fields: {x: string}, rules: [{reference: [x], to: a}]}", "x is of type string"),
        ("{part_of: a, fields: {a: {to: a}}}", "required reference"),
        ("{link: true, fields: {a: {to: a}}}", "two reference fields"),
        ("{table: AS_RECORDS, fields: {x: string}}", "in the database"),
        ("{fields: {x: string, y: {column: X}}}", "in the database"),
    ],
)
def test_a_rule_that_the_app_could_not_hold_is_refused_with_its_line(entity, message):
    with pytest.raises(FileInvalid, match=f"my.yaml:4: .*{re.escape(message)}"):
        tables("a: {fields: {price: money, pin: {secret: true}}}", f"b: {entity}")
