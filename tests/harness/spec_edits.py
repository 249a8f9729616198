"""Random specs, random edits of them, and rows that fit. A `label` follows each part through its renames."""

import copy
import datetime as dt
import json
import uuid
from decimal import Decimal

from crewline.agents.shared.spec import parse_spec
from crewline.protocol.errors import FileInvalid

ENTITIES = ["boat", "order", "group", "Заказ клиента", "person", "select", "tag", "it's {x}"]
FIELDS = ["name", "index", "class", "Цена", "from", "a b", "size", "code", "when", "owner", "kind", "100%"]
TYPES = [
    {"type": "string"},
    {"type": "string", "max_length": 4, "default": "o'k:"},
    {"type": "text"},
    {"type": "email"},
    {"type": "integer", "default": 7},
    {"type": "integer"},
    {"type": "float"},
    {"type": "decimal", "default": 1.5},
    {"type": "decimal", "digits": 6, "places": 1},
    {"type": "boolean"},
    {"type": "date", "default": "today"},
    {"type": "datetime", "default": "now"},
    {"type": "choice", "choices": ["a", "b", "c"], "default": "a"},
    {"type": "choice", "choices": ["b", "c", "d"]},
    {"type": "choice", "choices": ["a", "b", "it's"], "sql_enum": "Mood"},
    {"type": "datetime", "timezone": False},
    {"type": "time", "default": "09:30:00"},
    {"type": "uuid", "default": "random"},
    {"type": "json", "default": "[]"},
    {"type": "binary"},
]
KEPT_THROUGH_A_NEW_TYPE = ("label", "was", "required", "column")


def parsed(data):
    return parse_spec(json.dumps(data), "spec.yaml")


def random_spec(random):
    data = {"name": "Test", "entities": {}}
    for _ in range(3):
        add_entity(random, data)
    return edited(random, data, 14, [add_field, add_field, add_reference, add_many, require, unique, index])


def edited(random, data, count, kinds=None):
    while count:
        attempt = copy.deepcopy(data)
        try:
            random.choice(kinds or EDITS)(random, attempt)
            parsed(attempt)
        except (FileInvalid, IndexError, ValueError):
            continue
        if attempt != data:
            data, count = attempt, count - 1
    return data


def reuses_a_name(old, new):
    """Whether a part has the name, or the `was`, of another. No spec can tell that from an edit of the other."""

    def confused(before, after):
        return any(
            before.get(x.get("was", name), {"label": None if "was" in x else x["label"]})["label"]
            != x["label"]
            for name, x in after.items()
        )

    had = {x["label"]: x["fields"] for x in old["entities"].values()}
    return confused(old["entities"], new["entities"]) or any(
        confused(had[x["label"]], x["fields"]) for x in new["entities"].values() if x["label"] in had
    )


def value(field, n):
    """The value in row `n`, from 1 to 3. Each row has its own, so that any field can become unique."""
    return {
        "string": lambda: f"{n}ё':"[: field.length],
        "text": lambda: f"{n}0",
        "email": lambda: f"{n}@example.com",
        "integer": lambda: n,
        "float": lambda: n + 0.5,
        "decimal": lambda: Decimal(f"{n}.5"),
        "boolean": lambda: n == 1,
        "date": lambda: dt.date(2030, 1, n),
        "datetime": lambda: dt.datetime(2030, 1, n, 9, n, tzinfo=dt.UTC if field.timezone else None),
        "time": lambda: dt.time(9, n),
        "uuid": lambda: str(uuid.UUID(int=n)),
        "json": lambda: {"n": n},
        "binary": lambda: bytes([n]),
        "choice": lambda: field.choices[n % len(field.choices)],
    }[field.type]()


def _label(random):
    return f"L{random.getrandbits(40)}"


def _entity(random, data):
    return random.choice(list(data["entities"].values()))


def _field(random, data, has=lambda field: True):
    return random.choice([x for x in _entity(random, data)["fields"].values() if has(x)])


def _unused(random, pool, *taken):
    return random.choice([x for x in pool if not any(x in names for names in taken)])


def add_entity(random, data):
    fields = {"name": {"label": _label(random), "required": True}}
    data["entities"][_unused(random, ENTITIES, data["entities"])] = {
        "label": _label(random),
        "fields": fields,
    }


def add_field(random, data, kind=None):
    fields = _entity(random, data)["fields"]
    field = {"label": _label(random), **copy.deepcopy(kind or random.choice(TYPES))}
    if "default" in field and random.random() < 0.5:
        field["required"] = True
    fields[_unused(random, FIELDS, fields)] = field


def add_reference(random, data):
    target = random.choice(list(data["entities"]))
    kind = {"to": target, "on_delete": random.choice(["restrict", "cascade", "cascade", "set_null"])}
    add_field(random, data, kind)


def add_many(random, data):
    add_field(random, data, {"many": random.choice(list(data["entities"]))})


def remove_entity(random, data):
    del data["entities"][key := random.choice(list(data["entities"]))]
    for entity in data["entities"].values():
        entity["fields"] = {
            name: x for name, x in entity["fields"].items() if key not in (x.get("to"), x.get("many"))
        }


def remove_field(random, data):
    entity = _entity(random, data)
    del entity["fields"][name := random.choice(list(entity["fields"]))]
    entity["rules"] = [x for x in entity.get("rules", ()) if name not in next(iter(x.values()))]


def _rename(random, parts, pool):
    """Renames one part, or swaps two. Returns the new name of each old one."""
    old = random.choice(list(parts))
    new = random.choice([x for x in pool if x != old])
    names = {old: new} | ({new: old} if new in parts else {})
    moved = {
        after: parts.pop(before) | {"was": before}
        for before, after in names.items()
        if "was" not in parts[before]
    }
    if len(moved) < len(names):
        raise ValueError("renamed already")
    parts |= moved
    return names


def rename_entity(random, data):
    names = _rename(random, data["entities"], ENTITIES)
    for field in (x for entity in data["entities"].values() for x in entity["fields"].values()):
        field |= {key: names[field[key]] for key in ("to", "many") if field.get(key) in names}


def rename_field(random, data):
    entity = _entity(random, data)
    names = _rename(random, entity["fields"], FIELDS)
    entity["rules"] = [
        {kind: [names.get(x, x) for x in group] for kind, group in rule.items()}
        for rule in entity.get("rules", ())
    ]


def retype(random, data):
    field = _field(random, data, lambda x: "to" not in x and "many" not in x)
    kept = {key: field[key] for key in KEPT_THROUGH_A_NEW_TYPE if key in field}
    field.clear()
    field |= kept | copy.deepcopy(random.choice(TYPES))


def require(random, data):
    field = _field(random, data, lambda x: "many" not in x)
    field["required"] = not field.get("required")


def unique(random, data):
    field = _field(random, data, lambda x: x.get("type") not in ("boolean", "choice") and "many" not in x)
    field["unique"] = not field.get("unique")


def index(random, data):
    entity = _entity(random, data)
    plain = [name for name, x in entity["fields"].items() if x.get("type") not in ("boolean", "choice")]
    rules = entity.setdefault("rules", [])
    rules.pop() if rules else rules.append({random.choice(["index", "unique"]): random.sample(plain, 2)})


def on_delete(random, data):
    _field(random, data, lambda x: "to" in x)["on_delete"] = random.choice(
        ["restrict", "cascade", "set_null"]
    )


def choices(random, data):
    values = _field(random, data, lambda x: "choices" in x)["choices"]
    values.pop() if random.random() < 0.5 else values.append("e")


EDITS = [
    *(add_entity, add_field, add_reference, remove_entity, remove_field, rename_entity, rename_field),
    *(retype, retype, require, unique, index, on_delete, choices, add_many),
]
