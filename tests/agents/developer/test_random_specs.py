"""Any spec that passes the checks gives an app that imports, migrates and takes records."""

import json
import random

import pytest

from crewline.agents.developer.project import write_project
from crewline.agents.shared.spec import parse_spec
from crewline.agents.shared.spec.fields import FIELD_TYPES
from crewline.protocol.errors import FileInvalid
from harness.apps import succeed

NAMES = [
    "class",
    "order",
    "from",
    "Заказ",
    "客户",
    "a b",
    "it's",
    "{{ x }}",
    "%s",
    "self",
    "list",
    "dict",
    "bytes",
    "type",
    "key",
    "values",
    "id",
    "count",
    "sum",
    "models",
    "base",
    "api",
    "user",
    "sort",
    "limit",
    "None",
    "date",
    "text",
    "os",
    "path",
    "rules",
    "lines",
    "schema",
    "field",
    "input",
    "summary",
    "json",
    "day",
    "line",
    "true",
    "9 lives",
]
TYPES = [kind for kind in FIELD_TYPES if kind not in ("choice", "reference", "many")]
PROOF = "import start; from backend.main import app; app.openapi(); start.migrate(); start.add_demo_data()"


def random_field(chance, entities):
    kind = chance.choice([*TYPES, "choice", "many", *["reference"] * 5])
    if kind == "many":
        return {"many": chance.choice(entities)}
    field = {"type": kind, "required": chance.random() < 0.4}
    if kind == "reference":
        field |= {
            "to": chance.choice(entities),
            "on_delete": chance.choice(["restrict", "cascade", "set_null"]),
        }
    if kind == "choice":
        field["choices"] = chance.sample(NAMES, 3)
    extras = {"unique": True, "secret": True, "column": chance.choice(NAMES) + chance.choice('."! ') + "c"}
    return field | {key: value for key, value in extras.items() if chance.random() < 0.15}


def random_edit(chance, entities, name):
    fields = entities[name]["fields"]
    some = chance.sample(list(fields), chance.randint(1, min(2, len(fields))))
    other = chance.choice(list(entities))
    term = chance.choice([f"count([{other}])", f"[{some[0]}] * 1.5"])
    edits = [
        {"primary_key": some},
        {"part_of": some[0]},
        {"table": f'{name}."t'},
        {"rules": [{chance.choice(["unique", "index", "ordered"]): some}]},
        {"fields": fields | {chance.choice(NAMES): {"compute": term}}},
        *[{"fields": fields | {chance.choice(NAMES): random_field(chance, list(entities))}}] * 5,
    ]
    return {"internal": True} if chance.random() < 0.02 else chance.choice(edits)


def random_spec(seed):
    """Grown by random edits, of which it keeps those that the checks accept."""
    chance = random.Random(seed)
    entities = {x: {"fields": {"first": "string"}} for x in chance.sample(NAMES, 6)}
    spec = None
    for _ in range(90):
        name = chance.choice(list(entities))
        edited = entities | {name: entities[name] | random_edit(chance, entities, name)}
        try:
            spec = parse_spec(json.dumps({"name": "Random", "entities": edited}), "spec.yaml")
        except FileInvalid:
            continue
        entities = edited
    return spec


@pytest.mark.wide
@pytest.mark.parametrize("seed", range(6))
def test_a_random_spec_gives_a_working_app(app_python, tmp_path, seed):
    write_project(random_spec(seed), tmp_path)
    assert "Added demo data" in succeed(app_python, tmp_path, "-c", PROOF)
