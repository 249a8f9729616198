"""Python source for the values in generated code: defaults, limits, names and formulas."""

from collections.abc import Mapping
from decimal import Decimal

from crewline.agents.shared.spec import Column, FieldSpec, Table
from crewline.agents.shared.spec.fields import NUMBERS
from crewline.agents.shared.spec.formulas import Formula, Operation, Own, Total
from crewline.agents.shared.spec.rendering import quoted
from crewline.agents.shared.spec.tables import Link

Json = bool | int | float | str | None
TEXTS = ("string", "text", "email")


def literal(value: object) -> str:
    """A value as Python source."""
    match value:
        case str():
            return quoted(value)
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case tuple():
            return f"({', '.join(map(literal, value))})"
        case dict():
            return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    return repr(value)


def as_json(column: Column, value: Decimal | Json) -> Json:
    """A value as the API writes it."""
    match column.value.type:
        case "integer":
            return int(Decimal(str(value)))
        case "float":
            return float(Decimal(str(value)))
        case "decimal":
            return f"{Decimal(str(value)):.{column.value.scale}f}"
    return str(value) if isinstance(value, Decimal) else value


def assignment(column: Column) -> str:
    """What follows a field's type in its input model: the default and the limits."""
    default, limits = _default(column), _limits(column)
    # A secret is not in the output model, where the other fields have their labels.
    if column.field.secret and titled(column.label, column.name):
        limits["title"] = quoted(column.label)
    if not limits and "default_factory" not in default:
        return f" = {default['default']}" if default else ""
    return f" = Field({', '.join(f'{key}={value}' for key, value in (default | limits).items())})"


def titled(label: str, name: str) -> str:
    """What follows a field's type in its output model: its label, unless the name says the same."""
    return "" if label == name.replace("_", " ").strip().capitalize() else f" = Field(title={quoted(label)})"


def foreign_target(column: Column, table: Table) -> str:
    names = table.sql_name, column.sql_name
    return f"({', '.join(map(quoted, names))})" if "." in "".join(names) else quoted(".".join(names))


def link_back(child: Table, parent: Table) -> Link:
    """The link that `sum(child.field)` and `count(child)` follow."""
    links = [link for link in child.links if link.table == parent.name]
    return child.part_of if child.part_of in links and child.part_of else links[0]


def formula(node: Formula, table: Table, by_name: Mapping[str, Table]) -> str:
    """As the app's `backend/formulas.py` writes it."""
    match node:
        case Own(name):
            return f'Own("{name}")'
        case Total(name, summed):
            other, by = by_name[name].class_name, link_back(by_name[name], table).attribute
            return f'Sum("{other}.{summed}", by="{by}")' if summed else f'Count("{other}", by="{by}")'
        case Operation(operator, left, right):
            sides = [(formula(x, table, by_name), isinstance(x, Operation)) for x in (left, right)]
            return f" {operator} ".join(f"({text})" if nested else text for text, nested in sides)
    return f'Constant("{node:f}")'


def _number(column: Column, value: Decimal | Json) -> str:
    source = literal(as_json(column, value))
    return f"Decimal({source})" if column.value.type == "decimal" else source


def _default(column: Column) -> dict[str, str]:
    field, value = column.value, column.default
    if value is None:
        return {"default": "None"} if column.nullable or column.filled_in else {}
    if factory := _factory(field, value):
        return {"default_factory": factory}
    if field.type in ("date", "time", "datetime"):
        text = f"{value}Z" if field.type == "datetime" and field.timezone else value
        source = f"dt.{field.type}.fromisoformat({literal(text)})"
    elif field.type in NUMBERS:
        source = _number(column, value)
    else:
        source = str(value) if field.type == "json" else literal(value)
    # OpenAPI, which needs no login, shows a default and not what a factory gives.
    return {"default_factory": f"lambda: {source}"} if field.secret else {"default": source}


def _factory(field: FieldSpec, default: Json) -> str | None:
    return {
        ("date", "today"): "dt.date.today",
        ("datetime", "now"): "utc_now" if field.timezone else "local_now",
        ("uuid", "random"): "random_uuid",
    }.get((field.type, str(default)))


def _limits(column: Column) -> dict[str, str]:
    field = column.field
    if field.type in TEXTS:
        return {"max_length": str(field.length)}
    bounds = (("ge", field.min), ("le", field.max))
    limits = {key: _number(column, value) for key, value in bounds if value is not None}
    if field.type == "decimal":
        return limits | {"max_digits": str(field.precision), "decimal_places": str(field.scale)}
    return limits
